//! The engine's cells against a naive evaluator that rescans the whole history for every call.
//!
//! Cells sum a conversation up, so a mistake in them shows only for some order of overlapping
//! calls. Random conversations find such orders.
#![allow(
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test fails by panicking"
)]

#[path = "../common/mod.rs"]
mod common;
mod past;
mod rescan;
mod rule;

use std::collections::BTreeSet;

use assay_engine::{Call, OpenCall, Outcome, Policy, State, json::Json, object};
use common::{decide, in_session, json, load, pick};
use fastrand::Rng;
use jiff::Timestamp;
use past::{PastCall, Status};
use rule::{Rule, RuleKind, TOOLS};

/// Each kind of rule with each answer that it gave, to show that the test is not idle.
type Answers = BTreeSet<(RuleKind, bool)>;

/// A random conversation under one rule, as the engine and the naive evaluator each keep it.
struct Conversation {
    seed: u64,
    rng: Rng,
    /// How often, in percent, each detail of a call is left out.
    omission_rate: usize,
    rule: Rule,
    policy_text: String,
    policy: Policy,
    state: State,
    history: Vec<PastCall>,
    /// Each running call, with its position in `history`.
    running: Vec<(usize, OpenCall)>,
    clock_seconds: i64,
}

impl Conversation {
    fn new(seed: u64) -> Conversation {
        let mut rng = Rng::with_seed(seed);
        let rule = Rule::random(&mut rng);
        let omission_rate = pick(&mut rng, &[0, 0, 2, 10]);
        let policy_text = format!("failed_when: result.bad\n{}", rule.yaml());
        Conversation {
            seed,
            rng,
            omission_rate,
            rule,
            policy: load(&policy_text),
            policy_text,
            state: State::default(),
            history: Vec::new(),
            running: Vec::new(),
            clock_seconds: 0,
        }
    }

    /// Begins or ends one call, and compares the two evaluators.
    fn advance(&mut self, moment: usize, answers: &mut Answers) {
        if self.running.is_empty() || self.rng.usize(..5) < 2 {
            self.clock_seconds += self.rng.i64(0..3);
            let call = self.random_call();
            self.compare_decisions(&call, moment, answers);
            // A refused call begins too, as it would in a recorded trace.
            self.begin(call, moment);
        } else {
            self.end_random_call(moment);
        }
        self.compare_obligations(moment, answers);
    }

    fn now(&self) -> Timestamp {
        Timestamp::from_second(self.clock_seconds).unwrap()
    }

    fn omits_detail(&mut self) -> bool {
        self.rng.usize(..100) < self.omission_rate
    }

    fn random_argument(&mut self, options: &[&str]) -> Option<Json> {
        if self.omits_detail() {
            return None;
        }
        Some(json(pick(&mut self.rng, options)))
    }

    fn random_call(&mut self) -> Call {
        let args = object! {
            "k" => self.random_argument(&["1", "1", r#""1""#, r#""x""#, r#""x""#, r#"" X""#]),
            "n" => self.random_argument(&["1", "1", "2", "0", "-1"]),
            "f" => self.random_argument(&["true", "true", "false"]),
        };
        let time = if self.omits_detail() {
            None
        } else {
            Some(self.now())
        };
        let tool = pick(&mut self.rng, &TOOLS).into();
        let args = if self.omits_detail() {
            None
        } else {
            Some(args)
        };
        Call {
            tool,
            args,
            time,
            context: None,
            cwd: None,
            part: None,
        }
    }

    /// An outcome to tell the engine, and the status that it amounts to.
    fn random_outcome(&mut self) -> (Outcome, Status) {
        let returned = |text: &str| Outcome::Returned(Some(json(text)));
        // The last two leave something unknown, so they come only where details are omitted.
        let choices = if self.omission_rate == 0 { 8 } else { 10 };
        match self.rng.usize(..choices) {
            0 => (Outcome::Failed, Status::Failed),
            1 => (returned(r#"{"bad": true}"#), Status::Failed),
            2 => (
                returned(r#"{"bad": false, "ok": false}"#),
                Status::Succeeded { ok: Some(false) },
            ),
            3..=7 => (
                returned(r#""{\"bad\": false, \"ok\": true}""#),
                Status::Succeeded { ok: Some(true) },
            ),
            8 => (returned("{}"), Status::Unknown),
            _ => (Outcome::Returned(None), Status::Succeeded { ok: None }),
        }
    }

    fn begin(&mut self, call: Call, moment: usize) {
        let open = in_session(&self.policy, &mut self.state, |session| {
            session.begin(&call)
        });
        self.running.push((self.history.len(), open));
        self.history.push(PastCall::running(call, moment));
    }

    fn end_random_call(&mut self, moment: usize) {
        let chosen = self.rng.usize(..self.running.len());
        let (position, open) = self.running.swap_remove(chosen);
        let (outcome, status) = self.random_outcome();
        in_session(&self.policy, &mut self.state, |session| {
            session.end(open, &outcome)
        });
        let past = &mut self.history[position];
        past.ended_at = moment;
        past.status = Some(status);
    }

    fn compare_decisions(&self, recorded: &Call, moment: usize, answers: &mut Answers) {
        // History may lack a call's arguments or time, but the call to decide always has both.
        let call = Call {
            tool: recorded.tool.clone(),
            args: recorded.args.clone().or(Some(object! {})),
            time: Some(self.now()),
            context: None,
            cwd: None,
            part: None,
        };
        let is_allowed = decide(&self.policy, &call, &self.state)
            .violations
            .is_empty();
        assert_eq!(
            is_allowed,
            self.rule.allows(&call, &self.history),
            "seed {}, moment {moment}: {call:?} under\n{}",
            self.seed,
            self.policy_text
        );
        if call.tool == self.rule.later.tool && !self.rule.kind.is_obligation() {
            answers.insert((self.rule.kind, is_allowed));
        }
    }

    fn compare_obligations(&mut self, moment: usize, answers: &mut Answers) {
        let obligations = in_session(&self.policy, &mut self.state, |session| {
            session.obligations()
        });
        let is_met = obligations
            .iter()
            .all(|obligation| obligation.violation.is_none());
        assert_eq!(
            is_met,
            self.rule.is_met(&self.history),
            "seed {}, moment {moment} under\n{}",
            self.seed,
            self.policy_text
        );
        if self.rule.kind.is_obligation() {
            answers.insert((self.rule.kind, is_met));
        }
    }
}

#[test]
fn cells_agree_with_rescanning() {
    let mut answers = Answers::new();
    for seed in 0..1500 {
        let mut conversation = Conversation::new(seed);
        for moment in 0..60 {
            conversation.advance(moment, &mut answers);
        }
    }
    assert_eq!(
        answers.len(),
        2 * RuleKind::ALL.len(),
        "each kind of rule both held and failed: {answers:?}"
    );
}
