//! Writing for people. Colours go only to a terminal, and users' text never gets to control it.

use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
};

use anstyle::{AnsiColor, Style};
use assay_engine::yaml::Diagnostics;

use crate::Error;

/// The style of what passed or is allowed.
pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
/// The style of what failed or is refused.
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
/// The style of what needs a second look.
pub(crate) const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
/// The style of the label of a remedy.
pub(crate) const ADVICE: Style = AnsiColor::Cyan.on_default();
/// The style of the name of a test or a rule.
pub(crate) const STRONG: Style = Style::new().bold();
/// The style of detail that a reader may skip.
pub(crate) const FAINT: Style = Style::new().dimmed();

/// One line of text, with control and direction characters written as escapes.
pub(crate) fn safe(text: impl Display) -> String {
    let mut line = String::new();
    for c in text.to_string().chars() {
        if needs_escape(c) {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}

fn needs_escape(c: char) -> bool {
    let breaks_or_reorders_line = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_invalid_in_xml = matches!(c, '\u{fffe}' | '\u{ffff}');
    c.is_control() || breaks_or_reorders_line || is_invalid_in_xml
}

/// The lines of `text`, each made [`safe`], with `separator` between them.
pub(crate) fn safe_lines(text: &str, separator: &str) -> String {
    text.lines().map(safe).collect::<Vec<_>>().join(separator)
}

/// `text`, made [`safe`], in a style.
pub(crate) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", safe(text))
}

/// A count with its noun, such as "1 rule" or "2 rules".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}

/// Ignores a closed pipe, since a reader that stops early, as `head` does, changes no verdict.
pub(crate) fn unless_closed(written: io::Result<()>) -> Result<(), Error> {
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Writes `text` to stdout as it is.
pub(crate) fn print(text: &str) -> Result<(), Error> {
    unless_closed(io::stdout().write_all(text.as_bytes()))
}

/// Writes `text` to stdout, without its styles unless colours are wanted there.
pub(crate) fn print_styled(text: &str) -> Result<(), Error> {
    unless_closed(anstream::stdout().write_all(text.as_bytes()))
}

/// Writes an error to stderr.
pub(crate) fn error(message: &str) {
    let _ = writeln!(
        anstream::stderr(),
        "{}: {}",
        paint(BAD, "error"),
        safe_lines(message, "\n")
    );
}

/// Writes a warning to stderr.
pub(crate) fn warning(message: &str) {
    let _ = writeln!(
        anstream::stderr(),
        "{}: {}",
        paint(DOUBTFUL, "warning"),
        safe(message)
    );
}

/// Writes the errors and warnings about a file to stderr, if there are any.
pub(crate) fn diagnose(problems: &Diagnostics) {
    if !problems.is_empty() {
        let _ = writeln!(anstream::stderr(), "{}\n", problems.render(true));
    }
}
