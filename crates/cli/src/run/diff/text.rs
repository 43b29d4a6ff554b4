//! The differences for the terminal: by kind of change, and then by rule.

use std::collections::BTreeMap;

use anstyle::Style;
use assay_engine::json::Text;

use super::changes::{Change, Direction, Side};
use crate::{
    check::remedy,
    run::{
        findings::{About, File},
        report::{describe_call, first_few},
    },
    terminal::{BAD, DOUBTFUL, FAINT, GOOD, STRONG, counted, paint, safe},
};

/// The whole list, with colours. `changes` are sorted by their direction.
pub(super) fn render(changes: &[Change], files: &[File]) -> String {
    let mut text = String::new();
    for section in changes.chunk_by(|a, b| a.direction() == b.direction()) {
        if let Some(first) = section.first() {
            let (style, title) = heading(first.direction());
            text += &format!("{}: {}\n", paint(style, title), section.len());
            text += &grouped_by_rule(section);
        }
    }
    let traces = Vec::from_iter(files.iter().flat_map(|file| &file.traces));
    let calls = traces.iter().map(|trace| trace.calls).sum();
    let total = match changes.len() {
        0 => paint(GOOD, "no difference"),
        count => counted(count, "difference"),
    };
    let (traces, calls) = (counted(traces.len(), "trace"), counted(calls, "call"));
    text + &format!("{total} ({traces}, {calls})\n")
}

fn heading(direction: Direction) -> (Style, &'static str) {
    match direction {
        Direction::NewlyAllowed => (BAD, "Newly allowed"),
        Direction::NoLongerRefused => (BAD, "No longer refused, if a person approves"),
        Direction::HiddenOtherwise => (BAD, "Results of which something else is hidden"),
        Direction::NewlyRefused => (DOUBTFUL, "Newly refused"),
        Direction::NewlyAsked => (DOUBTFUL, "Newly in need of approval"),
        Direction::StillRefused => (STRONG, "Still refused, but not as before"),
    }
}

fn grouped_by_rule(changes: &[Change]) -> String {
    let mut by_rules: BTreeMap<Vec<&Text>, Vec<&Change>> = BTreeMap::new();
    for change in changes {
        let rules = Vec::from_iter(change.rules());
        by_rules.entry(rules).or_default().push(change);
    }
    let mut text = String::new();
    for (rules, group) in by_rules {
        let rules = Vec::from_iter(rules.into_iter().map(Text::as_str)).join(", ");
        text += &format!(
            "\n  {}  {}\n",
            paint(STRONG, rules),
            counted(group.len(), "change")
        );
        text += &first_few(group.into_iter().map(entry), "    ");
    }
    text + "\n"
}

fn entry(change: &Change) -> String {
    let finding = change.located.finding;
    let subject = match (&finding.call, finding.about) {
        (Some(call), About::Result) => format!("the result of {}", describe_call(call)),
        (Some(call), _) => describe_call(call),
        (None, _) => "at the end of the trace".into(),
    };
    let mut text = format!("    {}  {subject}\n", safe(change.located.place()));
    for (label, side) in [("was", &change.old), ("now", &change.new)] {
        text += &format!(
            "      {} {}\n",
            paint(FAINT, label),
            safe(describe_side(side))
        );
    }
    text
}

fn describe_side(side: &Side) -> String {
    let mut line = side.verdict().as_str().to_owned();
    let reasons = Vec::from_iter(side.reasons().map(|reason| reason.describe()));
    if !reasons.is_empty() {
        line += &format!(": {}", reasons.join("; "));
    }
    if let Some((label, args)) = remedy(side.fix(), &[]) {
        line += &format!("; {label} {args}");
    }
    line
}
