//! Repair's guarantees, for `[entry, arguments]`.
#![no_main]

use assay_engine::{Call, Meter, Policy, Scope, State, Verdict, json::Json, object, yaml::Source};

/// The keys of a value, at any depth.
fn keys(value: &Json) -> Vec<&str> {
    let items = value.as_array().unwrap_or_default();
    let mut found = Vec::from_iter(items.iter().flat_map(keys));
    for (key, member) in value.members() {
        found.push(key);
        found.extend(keys(member));
    }
    found
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(Json::Array(pair)) = Json::parse(input) else {
        return;
    };
    let [entry, sent] = &*pair else { return };
    let text = object! { "tools" => object! { "t" => entry } }.to_text();
    let Ok(policy) = Policy::load(&[Source::new("p", "p", &text)], &Default::default()) else {
        return;
    };
    let judge = |args: &Json| {
        let call = Call {
            tool: "t".into(),
            args: Some(args.clone()),
            time: None,
            context: None,
            cwd: None,
            part: None,
        };
        policy
            .decide(
                &call,
                Scope::Everything,
                &State::default(),
                &Meter::unlimited(),
            )
            .unwrap()
    };
    let decision = judge(sent);
    let Some(fix) = &decision.fix else { return };
    assert_eq!(decision.verdict(), Verdict::Deny);
    // Without consent, only a key that is renamed or unwrapped may be offered as a change of meaning.
    let has_consent = text.contains("suggest_") || text.contains("\"fix\"");
    assert!(fix.is_lossless() || has_consent || keys(sent) != keys(&fix.args));
    let again = judge(&fix.args);
    assert!(again.violations.is_empty() && again.fix.is_none());
    if let Some(suggested) = decision
        .payload(Scope::Args, Some(sent))
        .get("suggested_fix")
    {
        assert_eq!(
            suggested
                .members()
                .iter()
                .fold(sent.clone(), |args, (key, value)| args
                    .with(key, value.clone())),
            fix.args
        );
    }
});
