//! Any text loads, or gives errors that can be shown.
#![no_main]

use assay_engine::{Call, Meter, Policy, Scope, State, object, yaml::Source};

libfuzzer_sys::fuzz_target!(|text: &str| {
    match Policy::load(&[Source::new("p", "p", text)], &Default::default()) {
        Err(problems) => assert!(problems.render(false).contains("error")),
        Ok(policy) => {
            let call = Call {
                tool: "t".into(),
                args: Some(object! { "n" => "1" }),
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
                .unwrap();
        }
    }
});
