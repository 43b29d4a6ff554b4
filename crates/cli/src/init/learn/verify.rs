//! Replaying a draft over the runs that it was learnt from, and dropping what they contradict.

use std::{collections::HashMap, time::Instant};

use assay_engine::{Decision, Parameters, Policy, Scope, json::Text, yaml::Source};
use assay_runtime::{
    fail_closed,
    replay::{Listener, Replay, ResultVerdict},
};
use assay_traces::Recorded;
use rayon::prelude::*;

use super::{
    draft::Draft,
    rule::{Kind, Rule},
    runs::{Conversation, Runs, is_plain_name},
};
use crate::{Error, run::DEFAULT_TIMEOUT, trace_inputs};

/// What a rule of the draft holds against a recorded call.
#[derive(PartialEq, Eq, Hash)]
struct Objection {
    tool: Text,
    rule: Text,
    /// The argument, without any path into it.
    argument: Option<Text>,
    has_succeeded: bool,
}

impl Objection {
    fn is_by(&self, rule: &Rule) -> bool {
        let is_its_field = match &rule.kind {
            Kind::Argument { field, .. } => self.argument.as_ref() == Some(field),
            _ => true,
        };
        is_its_field && self.rule == rule.id()
    }
}

/// Drops rules until the draft refuses no call that succeeded, and counts what the others catch.
pub(super) fn prune(draft: &mut Draft, runs: &Runs) -> Result<(), Error> {
    let pool = trace_inputs::thread_pool()?;
    while !draft.rules.is_empty() {
        let policy = load(draft)?;
        let conversations = runs.conversations.par_iter();
        let found: Result<Vec<_>, _> =
            pool.install(|| conversations.map(|each| replay(&policy, each)).collect());
        let mut counts: HashMap<Objection, usize> = HashMap::new();
        for objection in found?.into_iter().flatten() {
            *counts.entry(objection).or_default() += 1;
        }
        let against_successes =
            Vec::from_iter(counts.keys().filter(|objection| objection.has_succeeded));
        if against_successes.is_empty() {
            for rule in &mut draft.rules {
                let own = counts.iter().filter(|(objection, _)| objection.is_by(rule));
                rule.catches = own.map(|(_, count)| count).sum();
            }
            return Ok(());
        }
        loosen(draft, &against_successes)?;
    }
    Ok(())
}

fn load(draft: &Draft) -> Result<Policy, String> {
    let source = Source::new("draft.yaml", "draft.yaml", &draft.render());
    Policy::load(&[source], &Parameters::default()).map_err(|problems| {
        format!("the draft does not load, which is a fault of Assay's:\n{problems}")
    })
}

/// Changes the draft by the least that may lift these objections.
fn loosen(draft: &mut Draft, against_successes: &[&Objection]) -> Result<(), String> {
    let count = draft.rules.len();
    draft.rules.retain(|rule| {
        !against_successes
            .iter()
            .any(|objection| objection.is_by(rule))
    });
    if draft.rules.len() < count {
        return Ok(());
    }
    // The objection is to the arguments as a whole, or to a field that looks like a misspelling.
    draft.rules.retain(|rule| {
        !against_successes
            .iter()
            .any(|objection| objection.rule == rule.id())
    });
    if draft.rules.len() < count {
        return Ok(());
    }
    // Only the spelling of a tool's name is left to object to.
    let count = draft.other_tools.len();
    let tools = against_successes
        .iter()
        .map(|objection| objection.tool.clone());
    draft
        .other_tools
        .extend(tools.filter(|tool| is_plain_name(tool)));
    match against_successes.first() {
        Some(objection) if draft.other_tools.len() == count => Err(format!(
            "no draft was found that allows the recorded calls to `{}`: `{}` refuses them",
            objection.tool, objection.rule
        )),
        _ => Ok(()),
    }
}

fn replay(policy: &Policy, conversation: &Conversation) -> Result<Vec<Objection>, String> {
    let mut collector = Collector {
        conversation,
        objections: Vec::new(),
    };
    let replayed = fail_closed(Instant::now() + DEFAULT_TIMEOUT, |meter| {
        let mut replay = Replay::new(policy, Scope::Everything, None);
        for event in &conversation.events {
            replay.feed(event, meter, &mut collector)?;
        }
        replay.close(meter, &mut collector)
    });
    match replayed {
        Ok(_) => Ok(collector.objections),
        Err(failure) => Err(format!(
            "the draft could not be replayed: {}",
            failure.payload()
        )),
    }
}

/// Collects the objections in one conversation.
struct Collector<'a> {
    conversation: &'a Conversation,
    objections: Vec<Objection>,
}

impl Listener for Collector<'_> {
    fn wants(&self, _: &str) -> bool {
        true
    }

    fn hear(&mut self, position: usize, recorded: &Recorded, decision: Decision) {
        let successes = &self.conversation.successes;
        let has_succeeded = successes
            .binary_search_by_key(&position, |call| call.position)
            .is_ok();
        let mut reasons = Vec::from_iter(decision.lacks_args.map(|rule| (rule, None)));
        for violation in decision.violations {
            let field = violation.field.as_ref();
            let argument = field.and_then(|field| field.split(['.', '[']).next());
            reasons.push((violation.rule, argument.map(Text::from)));
        }
        reasons.dedup();
        self.objections
            .extend(reasons.into_iter().map(|(rule, argument)| Objection {
                tool: recorded.call.tool.clone(),
                rule,
                argument,
                has_succeeded,
            }));
    }

    /// A draft has no rules for results.
    fn hear_of_result(&mut self, _: usize, _: &Recorded, _: ResultVerdict) {}
}
