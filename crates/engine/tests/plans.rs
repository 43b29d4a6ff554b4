//! Following `next_calls` gets a call allowed.
#![allow(
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test fails by panicking"
)]

mod common;

use assay_engine::{Call, Outcome, Policy, State, Verdict, json::Json, object};
use common::{call, decide, in_session, json, load, pick};
use fastrand::Rng;

const TOOLS: usize = 7;

/// Tool `tN` takes `idN`, and depends only on tools of a higher number. So a plan exists unless `is_tangled`.
fn policy(rng: &mut Rng, is_tangled: bool) -> String {
    let (mut facts, mut tools, mut rules) = (String::new(), String::new(), String::new());
    for tool in 0..TOOLS {
        let (mut prerequisites, mut checks) = (String::new(), String::new());
        facts += &format!("  f{tool}: {{from: t{tool}, key: id{tool}}}\n");
        for other in tool + 1..TOOLS {
            let any = rng.usize(..TOOLS);
            let (reset, same) = (
                if is_tangled && rng.bool() {
                    format!(", reset_by: t{any}")
                } else {
                    String::new()
                },
                format!("same: {{id{tool}: id{other}}}"),
            );
            match rng.usize(..9) {
                0 => prerequisites += &format!("{{tool: t{other}, {same}{reset}}}, "),
                1 => {
                    prerequisites += &format!(
                        "{{tool: [blocked, t{other}], {same}, returned: result.ok{reset}}}, "
                    )
                }
                2 => checks += &format!("{{assert: f{other}(args.id{tool}).ok}}, "),
                3 if is_tangled => {
                    rules +=
                        &format!("{{type: never_after, trigger: t{other}, forbidden: t{any}}}, ")
                }
                4 if is_tangled => {
                    rules += &format!("{{type: max_calls, tool: t{other}, max: 2}}, ")
                }
                _ => {}
            }
        }
        tools +=
            &format!("  t{tool}: {{requires_before: [{prerequisites}], checks: [{checks}]}}\n");
    }
    format!("blocklist: [blocked]\nfacts:\n{facts}tools:\n{tools}rules: [{rules}]")
}

fn run(policy: &Policy, call: Call, state: &mut State) {
    in_session(policy, state, |session| {
        let open = session.begin(&call)?;
        session.end(open, &Outcome::Returned(Some(json(r#"{"ok": true}"#))))
    });
}

#[test]
fn a_plan_clears_every_missing_prerequisite() {
    let mut long_plans = 0;
    for seed in 0..600 {
        let (rng, is_tangled) = (&mut Rng::with_seed(seed), seed % 2 == 1);
        let text = policy(rng, is_tangled);
        let (policy, mut state) = (load(&text), State::default());
        for _ in 0..rng.usize(..4) {
            let tool = rng.usize(1..TOOLS);
            run(
                &policy,
                call(
                    &format!("t{tool}"),
                    &Json::Null.with(&format!("id{tool}"), pick(rng, &["x", "y"]).into()),
                ),
                &mut state,
            );
        }
        let goal = call("t0", &object! { "id0" => "x" });
        let decision = decide(&policy, &goal, &state);
        if decision.next_calls.is_empty() && is_tangled {
            continue;
        }
        for (position, step) in decision.next_calls.iter().enumerate() {
            assert!(
                is_tangled || !decision.next_calls[..position].contains(step),
                "seed {seed}: a step stands twice\n{text}"
            );
            let step = call(&step.tool, &step.args);
            assert_eq!(
                decide(&policy, &step, &state).verdict(),
                Verdict::Allow,
                "seed {seed}: {step:?}\n{text}"
            );
            run(&policy, step, &mut state);
        }
        assert_eq!(
            decide(&policy, &goal, &state).verdict(),
            Verdict::Allow,
            "seed {seed}: {:?}\n{text}",
            decision.next_calls
        );
        long_plans += usize::from(decision.next_calls.len() > 2);
    }
    assert!(
        long_plans > 100,
        "only {long_plans} plans had several steps"
    );
}
