//! An expression and its negation never both let a call through.
#![no_main]

use assay_engine::{Call, Meter, Policy, Scope, State, Verdict, json::Json, object, yaml::Source};

libfuzzer_sys::fuzz_target!(|expression: &str| {
    let args = Json::parse(
        br#"{"n": 10, "s": "a,\u00e9", "l": [1, 0.5, [null]], "m": {"k": true}, "big": 1e40}"#,
    )
    .ok();
    let call = Call {
        tool: "t".into(),
        args,
        time: None,
        context: None,
        cwd: None,
        part: None,
    };
    let allows = |assert: &str| {
        let check = object! { "assert" => assert, "message" => "{{ e }}" };
        let entry = object! { "let" => object! { "e" => expression }, "checks" => check };
        let facts = object! { "f" => object! { "from" => "g" } };
        let text = object! { "facts" => facts, "tools" => object! { "t" => entry } }.to_text();
        let policy = Policy::load(&[Source::new("p", "p", &text)], &Default::default())
            .map_err(|problems| problems.render(false))
            .ok()?;
        let state = State::default();
        let decision = policy.decide(&call, Scope::Everything, &state, &Meter::unlimited());
        Some(decision.unwrap().verdict() == Verdict::Allow)
    };
    assert!(allows("e") != Some(true) || allows("!e") != Some(true));
});
