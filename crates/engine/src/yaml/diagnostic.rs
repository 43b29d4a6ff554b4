//! Errors and warnings about a file, collected in one go and shown as a compiler shows them.

use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::Span;
use crate::names::{brief, closest};

const MAX_SHOWN: usize = 100;

#[derive(Clone, Debug)]
pub struct Diagnostic {
    is_error: bool,
    span: Span,
    message: String,
    help: Option<String>,
}

impl Diagnostic {
    pub fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(help.into());
        self
    }

    /// Names the one of `known` that `name` was probably meant to be, if there is one.
    pub(crate) fn suggest<'a>(
        &mut self,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> &mut Self {
        match closest(name, known) {
            Some(meant) => self.help(format!("did you mean `{meant}`?")),
            None => self,
        }
    }

    fn render(&self, renderer: &Renderer) -> String {
        let source = &self.span.source;
        let level = if self.is_error {
            Level::ERROR
        } else {
            Level::WARNING
        };
        let snippet = Snippet::source(&source.text)
            .path(&source.path)
            .annotation(AnnotationKind::Primary.span(self.span.range.clone()));
        // Unlike titles, help lines are printed as they come.
        let help = self
            .help
            .as_ref()
            .map(|help| Level::HELP.message(help.replace(char::is_control, " ")));
        renderer.render(&[level
            .primary_title(brief(&self.message))
            .element(snippet)
            .elements(help)])
    }
}

#[derive(Clone, Debug, Default)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub fn error(&mut self, span: &Span, message: impl Into<String>) -> &mut Diagnostic {
        self.0.push_mut(Diagnostic {
            is_error: true,
            span: span.clone(),
            message: message.into(),
            help: None,
        })
    }

    pub fn warning(&mut self, span: &Span, message: impl Into<String>) -> &mut Diagnostic {
        self.0.push_mut(Diagnostic {
            is_error: false,
            span: span.clone(),
            message: message.into(),
            help: None,
        })
    }

    /// Reports an error in place of a value.
    pub fn fail<T>(&mut self, span: &Span, message: impl Into<String>) -> Option<T> {
        self.error(span, message);
        None
    }

    pub fn errors(&self) -> usize {
        self.0.iter().filter(|it| it.is_error).count()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn has_errors_since(&self, len: usize) -> bool {
        self.0.iter().skip(len).any(|it| it.is_error)
    }

    pub fn render(&self, styled: bool) -> String {
        let renderer = if styled {
            Renderer::styled()
        } else {
            Renderer::plain()
        };
        let mut all: Vec<_> = self.0.iter().collect();
        all.sort_by_key(|it| {
            (
                !it.is_error,
                &it.span.source.path,
                it.span.range.start,
                &it.message,
            )
        });
        all.dedup_by_key(|it| (&it.span.source.path, it.span.range.start, &it.message));
        let mut shown: Vec<_> = all
            .iter()
            .take(MAX_SHOWN)
            .map(|it| it.render(&renderer))
            .collect();
        if all.len() > MAX_SHOWN {
            shown.push(format!("… and {} more", all.len() - MAX_SHOWN));
        }
        shown.join("\n\n")
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}
