//! Following `next_calls` gets a call allowed.
//!
//! The policies are random, since the ways in which prerequisites can undo each other are too many
//! to list.
#![allow(
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test fails by panicking"
)]

mod common;

use assay_engine::{Call, NextCall, Outcome, Policy, State, Verdict, json::Json, object};
use common::{call, decide, in_session, json, load, pick};
use fastrand::Rng;

const TOOLS: usize = 7;

/// Tool `tN` takes `idN`, and depends only on tools of a higher number, so a plan exists. A tangled
/// policy also has resets, bans and limits, which may leave none.
fn random_policy(rng: &mut Rng, is_tangled: bool) -> String {
    let mut facts = String::new();
    let mut tools = String::new();
    let mut rules = Vec::new();
    for tool in 0..TOOLS {
        let mut prerequisites = Vec::new();
        let mut checks = Vec::new();
        for other in tool + 1..TOOLS {
            let any = rng.usize(..TOOLS);
            let mut options = format!("same: {{id{tool}: id{other}}}");
            if is_tangled && rng.bool() {
                options += &format!(", reset_by: t{any}");
            }
            match rng.usize(..9) {
                0 => prerequisites.push(format!("{{tool: t{other}, {options}}}")),
                1 => prerequisites.push(format!(
                    "{{tool: [blocked, t{other}], returned: result.ok, {options}}}"
                )),
                2 => checks.push(format!("{{assert: f{other}(args.id{tool}).ok}}")),
                3 if is_tangled => rules.push(format!(
                    "{{type: never_after, trigger: t{other}, forbidden: t{any}}}"
                )),
                4 if is_tangled => {
                    rules.push(format!("{{type: max_calls, tool: t{other}, max: 2}}"));
                }
                _ => {}
            }
        }
        let prerequisites = prerequisites.join(", ");
        let checks = checks.join(", ");
        facts += &format!("  f{tool}: {{from: t{tool}, key: id{tool}}}\n");
        tools +=
            &format!("  t{tool}: {{requires_before: [{prerequisites}], checks: [{checks}]}}\n");
    }
    let rules = rules.join(", ");
    format!("blocklist: [blocked]\nfacts:\n{facts}tools:\n{tools}rules: [{rules}]")
}

/// The state after a few successful calls to tools other than `t0`.
fn random_history(rng: &mut Rng, policy: &Policy) -> State {
    let mut state = State::default();
    for _ in 0..rng.usize(..4) {
        let tool = rng.usize(1..TOOLS);
        let id = pick(rng, &["x", "y"]);
        let args = Json::Null.with(&format!("id{tool}"), id.into());
        succeed(policy, &call(&format!("t{tool}"), &args), &mut state);
    }
    state
}

/// Records that `call` returned what every rule wants.
fn succeed(policy: &Policy, call: &Call, state: &mut State) {
    in_session(policy, state, |session| {
        let open = session.begin(call)?;
        session.end(open, &Outcome::Returned(Some(json(r#"{"ok": true}"#))))
    });
}

fn repeats_a_step(plan: &[NextCall]) -> bool {
    (0..plan.len()).any(|position| plan[..position].contains(&plan[position]))
}

#[test]
fn a_plan_clears_every_missing_prerequisite() {
    let mut long_plans = 0;
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let is_tangled = seed % 2 == 1;
        let text = random_policy(rng, is_tangled);
        let policy = load(&text);
        let mut state = random_history(rng, &policy);

        let goal = call("t0", &object! { "id0" => "x" });
        let plan = decide(&policy, &goal, &state).next_calls;
        if is_tangled && plan.is_empty() {
            continue;
        }
        assert!(
            is_tangled || !repeats_a_step(&plan),
            "seed {seed}: a step stands twice\n{text}"
        );
        for step in &plan {
            let step = call(&step.tool, &step.args);
            let verdict = decide(&policy, &step, &state).verdict();
            assert_eq!(verdict, Verdict::Allow, "seed {seed}: {step:?}\n{text}");
            succeed(&policy, &step, &mut state);
        }
        let verdict = decide(&policy, &goal, &state).verdict();
        assert_eq!(verdict, Verdict::Allow, "seed {seed}: {plan:?}\n{text}");
        if plan.len() > 2 {
            long_plans += 1;
        }
    }
    assert!(
        long_plans > 100,
        "only {long_plans} plans had several steps"
    );
}
