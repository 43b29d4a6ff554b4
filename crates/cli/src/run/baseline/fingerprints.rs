//! Naming each violation by its rule, its conversation and its call.
//!
//! Lines move, files are renamed and rules are reordered, so none of those goes into a fingerprint.
//! Arguments go in only as a hash, since a baseline is committed and traces may not be.

use std::collections::HashMap;

use assay_engine::{
    Call, Role, Violation,
    json::{Json, Text},
    object, sha256,
};
use assay_traces::Event;

use crate::run::{
    findings::{File, Finding, Standing},
    schedule::Schedule,
};

/// Half of a SHA-256, which is ample against chance and keeps a baseline's lines short.
const HASH_CHARS: usize = 32;

/// A hash that two values share exactly when they are equal.
fn hash(value: &Json) -> Text {
    let mut text = Vec::new();
    value.write_canonical(&mut text);
    let hash = sha256(&String::from_utf8_lossy(&text));
    hash.chars().take(HASH_CHARS).collect()
}

/// What stands for a call in a fingerprint.
pub(in crate::run) fn hash_of_call(call: &Call) -> Text {
    hash(&object! { "tool" => &call.tool, "args" => call.args.as_ref() })
}

/// What stands for a result, and for what the rules leave of it.
pub(in crate::run) fn hash_of_result(recorded: Option<&Json>, delivered: Option<&Json>) -> Text {
    hash(&object! { "recorded" => recorded, "delivered" => delivered })
}

/// What stands for a conversation that has no name: its first call, or its user's first message.
pub(in crate::run) fn hash_of_opening(event: &Event) -> Option<Text> {
    match event {
        Event::Said(message) if message.role == Role::User => {
            Some(hash(&Json::from(&message.text)))
        }
        Event::Began(recorded) => Some(hash_of_call(&recorded.call)),
        _ => None,
    }
}

/// Gives each violation that would fail a test its fingerprint: a hash, and its number among the
/// violations with that hash. So one more of the same kind is new.
pub(in crate::run) fn assign(files: &mut [File], schedule: &Schedule) {
    let mut namer = Namer::new(schedule);
    let mut counts: HashMap<Text, usize> = HashMap::new();
    for trace in files.iter_mut().flat_map(|file| &mut file.traces) {
        // Several tests may find one violation. It has the same fingerprint in each.
        let mut found: HashMap<(Text, Option<usize>, usize), Text> = HashMap::new();
        for finding in &mut trace.findings {
            if finding.standing != Standing::Violation || namer.is_expected(finding) {
                continue;
            }
            let position = finding.call.as_ref().map(|call| call.position);
            let mut repeats: HashMap<Text, usize> = HashMap::new();
            let mut fingerprints = Vec::new();
            for violation in &finding.violations {
                let hash = namer.hash(trace.identity.as_ref(), finding, violation);
                let repeat = next_number(&mut repeats, &hash);
                let fingerprint = found
                    .entry((hash.clone(), position, repeat))
                    .or_insert_with(|| {
                        format!("{hash}:{}", next_number(&mut counts, &hash)).into()
                    });
                fingerprints.push(fingerprint.clone());
            }
            finding.fingerprints = fingerprints.into();
        }
    }
}

fn next_number(counts: &mut HashMap<Text, usize>, hash: &Text) -> usize {
    let count = counts.entry(hash.clone()).or_default();
    *count += 1;
    *count
}

struct Namer<'a> {
    schedule: &'a Schedule<'a>,
    /// By the number of an assertion and a rule's id.
    lasting_names: HashMap<(usize, Text), Text>,
}

impl<'a> Namer<'a> {
    fn new(schedule: &'a Schedule) -> Self {
        Namer {
            schedule,
            lasting_names: HashMap::new(),
        }
    }

    fn is_expected(&self, finding: &Finding) -> bool {
        self.schedule.tests.iter().any(|scheduled| {
            scheduled.test.expects_failure && scheduled.assertions.contains(&finding.assertion)
        })
    }

    fn hash(
        &mut self,
        conversation: Option<&Text>,
        finding: &Finding,
        violation: &Violation,
    ) -> Text {
        let rule = self
            .lasting_names
            .entry((finding.assertion, violation.rule.clone()))
            .or_insert_with(|| {
                self.schedule
                    .lasting_name(finding.assertion, &violation.rule)
            });
        hash(&object! {
            "rule" => &*rule,
            "field" => violation.field.as_ref(),
            "extent" => finding.extent.as_ref(),
            "conversation" => conversation,
            "call" => finding.call.as_ref().and_then(|call| call.hash.as_ref()),
        })
    }
}
