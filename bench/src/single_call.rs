//! One call with a range and a prefix, from JSON text, beside Cedar.

use assay_engine::{NoHistory, Verdict};
use cedar_policy::{Authorizer, Context, Decision, Entities, EntityUid, PolicySet, Request};

use crate::{Side, compare, decide, policy};

const INPUTS: usize = 1000;

fn inputs(lowest: usize) -> Vec<String> {
    (0..INPUTS)
        .map(|n| {
            format!(
                r#"{{"percent": {}, "order_id": "ord_{}"}}"#,
                lowest + n % 31,
                n * 7919
            )
        })
        .collect()
}

fn assay(tools: usize, refuses: bool) -> Side<'static> {
    let fields = "percent: {type: integer, min: 0, max: 30, required: true, on_violation: suggest_clamp}, \
                  order_id: {type: string, pattern: '^ord_', required: true}";
    let names: Vec<_> = (0..tools).map(|n| format!("tool_{n}")).collect();
    let entries: String = names
        .iter()
        .map(|name| format!("  {name}: {{arguments: {{{fields}}}}}\n"))
        .collect();
    let policy = policy(&format!("unlisted_tools: deny\ntools:\n{entries}"));
    let inputs = inputs(if refuses { 31 } else { 0 });
    let expected = if refuses {
        Verdict::Deny
    } else {
        Verdict::Allow
    };
    let work = move |n: usize| {
        let decision = decide(&policy, &names[n % tools], &inputs[n % INPUTS], &NoHistory);
        assert_eq!(decision.verdict(), expected);
        assert_eq!(decision.fix.is_some(), refuses);
    };
    (
        format!("assay {} {tools}", if refuses { "fix" } else { "allow" }),
        Box::new(work),
    )
}

fn cedar(tools: usize) -> Side<'static> {
    let condition =
        r#"context.percent >= 0 && context.percent <= 30 && context.order_id like "ord_*""#;
    let permit = |n| {
        format!(
            r#"permit(principal, action == Action::"tool_{n}", resource) when {{ {condition} }};"#
        )
    };
    let policies: PolicySet = (0..tools).map(permit).collect::<String>().parse().unwrap();
    let uid = |text: &str| text.parse::<EntityUid>().unwrap();
    let actions: Vec<_> = (0..tools)
        .map(|n| uid(&format!(r#"Action::"tool_{n}""#)))
        .collect();
    let (agent, server) = (uid(r#"Agent::"a""#), uid(r#"Server::"s""#));
    let (authorizer, entities, inputs) = (Authorizer::new(), Entities::empty(), inputs(0));
    let work = move |n: usize| {
        let context = Context::from_json_str(&inputs[n % INPUTS], None).unwrap();
        let request = Request::new(
            agent.clone(),
            actions[n % tools].clone(),
            server.clone(),
            context,
            None,
        )
        .unwrap();
        assert_eq!(
            authorizer
                .is_authorized(&request, &policies, &entities)
                .decision(),
            Decision::Allow
        );
    };
    (format!("cedar {tools}"), Box::new(work))
}

pub fn run() {
    compare(vec![
        assay(1, false),
        assay(100, false),
        assay(1, true),
        cedar(1),
        cedar(100),
    ]);
}
