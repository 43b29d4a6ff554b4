//! Errors and warnings about a file, collected in one go and shown as a compiler shows them.

use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::Span;
use crate::names::{brief, closest};

/// Diagnostics beyond this many are only counted.
const MAX_SHOWN: usize = 100;

/// Errors come first in this order, as they do in a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Severity {
    Error,
    Warning,
}

/// One error or warning, with its place in a file.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    severity: Severity,
    span: Span,
    message: String,
    help: Option<String>,
}

impl Diagnostic {
    /// Sets the line of advice, in place of any earlier one.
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

    fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The file, offset and message, by which diagnostics are sorted and repeats are found.
    fn identity(&self) -> (&str, usize, &str) {
        (&self.span.source.path, self.span.range.start, &self.message)
    }

    fn render(&self, renderer: &Renderer) -> String {
        let source = &self.span.source;
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let snippet = Snippet::source(&source.text)
            .path(&source.path)
            .annotation(AnnotationKind::Primary.span(self.span.range.clone()));
        let mut report = level.primary_title(brief(&self.message)).element(snippet);
        if let Some(help) = &self.help {
            // The renderer takes control characters out of titles, but not out of help lines.
            report = report.element(Level::HELP.message(help.replace(char::is_control, " ")));
        }
        renderer.render(&[report])
    }
}

/// The errors and warnings about some files.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    /// Reports a mistake that makes the file unusable.
    pub fn error(&mut self, span: &Span, message: impl Into<String>) -> &mut Diagnostic {
        self.report(Severity::Error, span, message.into())
    }

    /// Reports something that is allowed, but is probably not what was meant.
    pub fn warning(&mut self, span: &Span, message: impl Into<String>) -> &mut Diagnostic {
        self.report(Severity::Warning, span, message.into())
    }

    fn report(&mut self, severity: Severity, span: &Span, message: String) -> &mut Diagnostic {
        self.0.push_mut(Diagnostic {
            severity,
            span: span.clone(),
            message,
            help: None,
        })
    }

    /// Reports an error in place of a value.
    pub fn fail<T>(&mut self, span: &Span, message: impl Into<String>) -> Option<T> {
        self.error(span, message);
        None
    }

    /// The number of errors, not counting warnings.
    pub fn errors(&self) -> usize {
        self.0.iter().filter(|problem| problem.is_error()).count()
    }

    /// Whether there is neither an error nor a warning.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The number of errors and warnings.
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether an error was reported since [`Diagnostics::len`] gave `len`.
    pub(crate) fn has_errors_since(&self, len: usize) -> bool {
        self.0.iter().skip(len).any(Diagnostic::is_error)
    }

    /// The report, with errors first and repeats left out. It has colours if `styled`.
    pub fn render(&self, styled: bool) -> String {
        let renderer = if styled {
            Renderer::styled()
        } else {
            Renderer::plain()
        };
        let mut all: Vec<_> = self.0.iter().collect();
        all.sort_by_key(|problem| (problem.severity, problem.identity()));
        all.dedup_by_key(|problem| problem.identity());
        let mut shown: Vec<_> = all
            .iter()
            .take(MAX_SHOWN)
            .map(|problem| problem.render(&renderer))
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
