//! Helpers that the tests share. Each panics where the engine gives an error.
#![allow(
    dead_code,
    unreachable_pub,
    reason = "each test file uses its own part"
)]

use assay_engine::{
    Call, Cells, Decision, Halt, Meter, Policy, Scope, Session, State, json::Json, yaml::Source,
};
use fastrand::Rng;

/// The policy that `text` is.
pub fn load(text: &str) -> Policy {
    Policy::load(
        &[Source::new("policy.yaml", "policy.yaml", text)],
        &Default::default(),
    )
    .unwrap_or_else(|errors| panic!("{errors}\n{text}"))
}

/// The value that `text` is.
pub fn json(text: &str) -> Json {
    Json::parse(text.as_bytes()).unwrap()
}

/// A call that has no time.
pub fn call(tool: &str, args: &Json) -> Call {
    Call {
        tool: tool.into(),
        args: Some(args.clone()),
        time: None,
        context: None,
        cwd: None,
        part: None,
    }
}

/// The decision on `call` by every rule, without a deadline.
pub fn decide(policy: &Policy, call: &Call, cells: &dyn Cells) -> Decision {
    policy
        .decide(call, Scope::Everything, cells, &Meter::unlimited())
        .unwrap()
}

/// One of `options`, at random.
pub fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

/// Runs `work` in a session over `state`.
pub fn in_session<T>(
    policy: &Policy,
    state: &mut State,
    work: impl FnOnce(&mut Session) -> Result<T, Halt>,
) -> T {
    work(&mut Session::new(policy, state, &Meter::unlimited())).unwrap()
}
