//! Comparing what the two policies found. Where one has no finding, it allows the call.

use std::collections::{BTreeMap, BTreeSet};

use assay_engine::{
    Fix, Verdict, Violation,
    json::{Json, Text},
    object,
};

use crate::run::{
    findings::{About, File, Finding, Located, findings_in},
    schedule::Schedule,
};

/// The number of the assertion that stands for the old policy.
const OLD: usize = 0;

/// A kind of change. Those that let more through come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Direction {
    NewlyAllowed,
    /// From `deny` to `ask`.
    NoLongerRefused,
    /// A part of a result is hidden under both, so more of it may be shown now.
    HiddenOtherwise,
    NewlyRefused,
    /// From `allow` to `ask`.
    NewlyAsked,
    /// It is refused as before, with another fix or for other obligations.
    StillRefused,
}

/// A call, a result or an end of a conversation that the policies treat differently.
pub(super) struct Change<'a> {
    /// Either policy's finding, for its place and its call.
    pub(super) located: Located<'a>,
    pub(super) old: Side<'a>,
    pub(super) new: Side<'a>,
}

/// What one policy says. An end of a conversation has a finding for each obligation.
#[derive(Default)]
pub(super) struct Side<'a>(Vec<&'a Finding>);

impl<'a> Side<'a> {
    pub(super) fn verdict(&self) -> Verdict {
        self.0
            .first()
            .map_or(Verdict::Allow, |finding| finding.verdict)
    }

    pub(super) fn fix(&self) -> Option<&'a Fix> {
        self.0.first()?.fix.as_ref()
    }

    /// The reasons for its verdict. The approvals that a refused call would need too are none.
    pub(super) fn reasons(&self) -> impl Iterator<Item = &'a Violation> {
        self.0.iter().flat_map(|finding| finding.reasons())
    }

    /// For a result, what is left of it.
    fn extent(&self) -> Option<&'a Text> {
        self.0.first()?.extent.as_ref()
    }

    /// For an end, each unmet obligation with the number of calls that it lacks.
    fn obligations(&self, schedule: &Schedule) -> BTreeSet<(Text, Option<&'a Text>)> {
        let mut unmet = BTreeSet::new();
        for finding in &self.0 {
            for reason in finding.reasons() {
                let name = schedule.lasting_name(finding.assertion, &reason.rule);
                unmet.insert((name, finding.extent.as_ref()));
            }
        }
        unmet
    }
}

/// The changes in all files: the newly allowed first, and each kind in the order of the traces.
pub(super) fn between<'a>(files: &'a [File], schedule: &Schedule) -> Vec<Change<'a>> {
    let mut changes = Vec::new();
    for file in files {
        let findings = Vec::from_iter(findings_in(file));
        for of_trace in findings.chunk_by(|a, b| std::ptr::eq(a.trace, b.trace)) {
            changes.extend(paired(of_trace).filter(|change| change.is_real(schedule)));
        }
    }
    changes.sort_by_key(Change::direction);
    changes
}

/// Puts the two policies' findings about each call of a trace side by side.
fn paired<'a>(findings: &[Located<'a>]) -> impl Iterator<Item = Change<'a>> {
    let mut pairs = BTreeMap::new();
    for &located in findings {
        let finding = located.finding;
        if finding.verdict == Verdict::Allow {
            continue;
        }
        let position = finding
            .call
            .as_ref()
            .map_or(usize::MAX, |call| call.position);
        let pair = pairs.entry((position, finding.about)).or_insert(Change {
            located,
            old: Side::default(),
            new: Side::default(),
        });
        if finding.assertion == OLD {
            pair.old.0.push(finding);
        } else {
            pair.new.0.push(finding);
        }
    }
    pairs.into_values()
}

impl<'a> Change<'a> {
    fn is_real(&self, schedule: &Schedule) -> bool {
        if self.old.verdict() != self.new.verdict() {
            return true;
        }
        match self.located.finding.about {
            About::Call => {
                // A host applies a fix, or offers it, or asks about it.
                let effect = |fix: &'a Fix| (&fix.args, fix.is_lossless(), fix.needs_approval);
                self.old.fix().map(effect) != self.new.fix().map(effect)
            }
            About::Result => self.old.extent() != self.new.extent(),
            About::End => self.old.obligations(schedule) != self.new.obligations(schedule),
        }
    }

    pub(super) fn direction(&self) -> Direction {
        match (self.old.verdict(), self.new.verdict()) {
            (_, Verdict::Allow) => Direction::NewlyAllowed,
            (Verdict::Deny, Verdict::Ask) => Direction::NoLongerRefused,
            (Verdict::Deny, Verdict::Deny) if self.located.finding.about == About::Result => {
                Direction::HiddenOtherwise
            }
            (Verdict::Deny, Verdict::Deny) => Direction::StillRefused,
            (_, Verdict::Deny) => Direction::NewlyRefused,
            (_, Verdict::Ask) => Direction::NewlyAsked,
        }
    }

    /// The rules that object under either policy.
    pub(super) fn rules(&self) -> BTreeSet<&'a Text> {
        let reasons = self.old.reasons().chain(self.new.reasons());
        reasons.map(|reason| &reason.rule).collect()
    }

    /// The change as `--format json` lists it.
    pub(super) fn to_json(&self) -> Json {
        let Located {
            file,
            trace,
            finding,
        } = self.located;
        let about = match finding.about {
            About::Call => "call",
            About::Result => "result",
            About::End => "end",
        };
        object! {
            "file" => file,
            "line" => finding.line,
            "trace" => &trace.name,
            "call" => finding.call.as_ref().map(|call| call.position),
            "tool" => finding.call.as_ref().map(|call| &call.tool),
            "from" => self.old.verdict().as_str(),
            "to" => self.new.verdict().as_str(),
            "rules" => Json::list(self.rules()),
            "about" => about,
            "from_fixed_args" => self.old.fix().map(|fix| &fix.args),
            "to_fixed_args" => self.new.fix().map(|fix| &fix.args),
        }
    }
}
