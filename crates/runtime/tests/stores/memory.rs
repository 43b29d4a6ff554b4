//! The bounds of the store in memory.

use std::{
    sync::Arc,
    thread::sleep,
    time::{Duration, Instant},
};

use assay_runtime::{
    Failure,
    enforcer::Next,
    store::{Memory, Store},
};

use crate::{LONG, agent::Agent, cells::Counter};

#[test]
fn a_full_store_refuses_new_conversations_and_evicts_none() {
    let store = Memory::holding(2, usize::MAX);
    let counts = ["a", "b", "c", "a"].map(|name| Counter::of(&store, name).add().ok());
    assert_eq!(counts, [Some(1), Some(1), None, Some(2)]);
}

/// Pays one new recipient after another, and gives the first failure.
fn fill(agent: &Agent) -> Failure {
    for recipient in 0..100_000 {
        match agent.admit("pay", &format!(r#"{{"to": {recipient}}}"#), None) {
            Ok(Next::Run(running)) => agent.finish(running.id, assay_engine::Outcome::Failed),
            Ok(_) => panic!("a new recipient is refused"),
            Err(failure) => return failure,
        }
    }
    panic!("the store has no end");
}

#[test]
fn a_store_that_is_out_of_bytes_refuses_and_forgets_nothing() {
    let store: Arc<dyn Store> = Arc::new(Memory::holding(10, 20_000));
    let agent = Agent::new(
        &store,
        "rules: [{type: max_calls, tool: pay, max: 1, per: [to], scope: global}]",
    );
    assert!(matches!(fill(&agent), Failure::Limit(_)));
    assert!(!agent.runs("pay", r#"{"to": 0}"#));
}

#[test]
fn cells_whose_window_has_passed_give_their_room_back() {
    let store: Arc<dyn Store> = Arc::new(Memory::holding(10, 20_000));
    let agent = Agent::new(
        &store,
        "rules: [{type: max_calls, tool: pay, max: 1, per: [to], window: 2s, scope: global}]",
    );
    assert!(matches!(fill(&agent), Failure::Limit(_)));
    let deadline = Instant::now() + LONG;
    while agent.admit("pay", r#"{"to": "new"}"#, None).is_err() {
        assert!(Instant::now() < deadline, "the store stays full");
        sleep(Duration::from_millis(100));
    }
}
