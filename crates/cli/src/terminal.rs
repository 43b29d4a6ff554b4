//! Writing for people. Colours go only to a terminal, and users' text never gets to control it.

use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
};

use anstyle::{AnsiColor, Style};
use assay_engine::yaml::Diagnostics;

use crate::Error;

pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const ADVICE: Style = AnsiColor::Cyan.on_default();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();

/// One line of text, with control and direction characters written as escapes.
pub(crate) fn safe(text: impl Display) -> String {
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    let mut line = String::new();
    text.to_string().chars().for_each(|c| {
        if is_unsafe(c) {
            line.extend(c.escape_default())
        } else {
            line.push(c)
        }
    });
    line
}

pub(crate) fn safe_lines(text: &str, separator: &str) -> String {
    text.lines().map(safe).collect::<Vec<_>>().join(separator)
}

pub(crate) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", safe(text))
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A reader that stops early, as `head` does, changes no verdict.
pub(crate) fn unless_closed(written: io::Result<()>) -> Result<(), Error> {
    written.or_else(|error| {
        if error.kind() == ErrorKind::BrokenPipe {
            Ok(())
        } else {
            Err(error.into())
        }
    })
}

pub(crate) fn print(text: &str) -> Result<(), Error> {
    unless_closed(io::stdout().write_all(text.as_bytes()))
}

pub(crate) fn print_styled(text: &str) -> Result<(), Error> {
    unless_closed(anstream::stdout().write_all(text.as_bytes()))
}

pub(crate) fn error(message: &str) {
    let _ = writeln!(
        anstream::stderr(),
        "{}: {}",
        paint(BAD, "error"),
        safe_lines(message, "\n")
    );
}

pub(crate) fn diagnose(problems: &Diagnostics) {
    if !problems.is_empty() {
        let _ = writeln!(anstream::stderr(), "{}\n", problems.render(true));
    }
}
