//! Reading one case of a suite. A mistake in it makes the suite unusable, so that it cannot pass.

use assay_engine::{
    Call, Entry, NextCall, Verdict,
    json::Json,
    object,
    yaml::{Diagnostics, Key, Node},
};

use super::case::{Aspect, Case, rule_set};

const CALL_KEYS: [&str; 5] = ["tool", "args", "context", "cwd", "time"];
const OTHER_KEYS: [&str; 6] = [
    "description",
    "previous_calls",
    "expect",
    "rules",
    "fixed_args",
    "next_calls",
];
const VERDICTS: [(&str, Verdict); 3] = [
    ("allow", Verdict::Allow),
    ("deny", Verdict::Deny),
    ("ask", Verdict::Ask),
];

/// The case at `node`, unless it has a mistake.
pub(super) fn read_case(node: &Node, problems: &mut Diagnostics) -> Option<Case> {
    let keys = CALL_KEYS.into_iter().chain(OTHER_KEYS).map(Key::named);
    let fields = problems.fields(node, &Vec::from_iter(keys));
    let verdict = fields
        .require("expect", problems)
        .and_then(|expect| problems.choice(expect, &VERDICTS));
    let expected = expected_aspects(node, problems);
    let mut previous_calls = Vec::new();
    for item in items(node, "previous_calls") {
        previous_calls.extend(entry(item, &item.to_json(), problems));
    }
    fields.require("tool", problems)?;
    Some(Case {
        file: node.span.source.path.as_str().into(),
        line: node.span.line(),
        call: call(node, problems)?,
        previous_calls,
        verdict: verdict?,
        expected,
    })
}

fn items<'n>(owner: &'n Node, key: &str) -> &'n [Node] {
    owner.get(key).map(Node::one_or_many).unwrap_or_default()
}

fn entry(node: &Node, written: &Json, problems: &mut Diagnostics) -> Option<Entry> {
    if let Some(args) = written.given("args")
        && !matches!(args, Json::Object(_) | Json::String(_))
    {
        return problems.fail(&node.span, "`args` must be a map, or text");
    }
    match Entry::parse(written) {
        Ok(entry) => Some(entry),
        Err(cause) => problems.fail(&node.span, cause),
    }
}

fn call(case: &Node, problems: &mut Diagnostics) -> Option<Call> {
    // A call whose arguments are unknown is refused by any schema, which would meet `expect: deny`.
    let mut written = object! { "args" => object! {} };
    let whole = case.to_json();
    for key in CALL_KEYS {
        if let Some(value) = whole.given(key) {
            written = written.with(key, value.clone());
        }
    }
    match entry(case, &written, problems)? {
        Entry::Call(finished) => Some(finished.call),
        Entry::Message(_) => None,
    }
}

fn expected_aspects(case: &Node, problems: &mut Diagnostics) -> Vec<(Aspect, Json)> {
    let mut expected = Vec::new();
    if let Some(rules) = case.get("rules") {
        expected.push((Aspect::Rules, rule_set(problems.texts(rules))));
    }
    if let Some(node) = case.get("fixed_args") {
        let args = node.to_json();
        if !matches!(args, Json::Object(_) | Json::Null) {
            problems.error(&node.span, "expected the arguments, or null for no fix");
        }
        expected.push((Aspect::FixedArgs, args));
    }
    if let Some(plan) = case.get("next_calls") {
        let steps = plan.one_or_many().iter();
        let steps = steps.filter_map(|step| next_call(step, problems));
        expected.push((Aspect::NextCalls, Json::list(steps)));
    }
    expected
}

/// A step of a plan: a tool's name, or a map with `tool` and `args`.
fn next_call(node: &Node, problems: &mut Diagnostics) -> Option<Json> {
    let mut tool = node;
    if node.scalar().is_none() {
        let fields = problems.fields(node, &["tool", "args"].map(Key::named));
        tool = fields.require("tool", problems)?;
    }
    let args = node.get("args").map_or(object! {}, Node::to_json);
    if args.as_object().is_none() {
        return problems.fail(&node.span, "`args` must be a map");
    }
    let tool = problems.text(tool)?;
    Some(NextCall { tool, args }.to_json())
}
