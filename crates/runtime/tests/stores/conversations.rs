//! What the enforcer keeps of a conversation, between processes and between policies.

use assay_engine::Outcome;
use assay_runtime::enforcer::Next;

use crate::{
    agent::{Agent, json},
    on_each_store,
};

const PURSE: &str = r#"
tools: {pay: {checks: [{assert: 'sum(calls("pay").map(c, c.args.n)) + args.n <= 10'}]}}"#;

#[test]
fn any_process_finishes_a_call_by_its_id() {
    const POLICY: &str = "
      facts: {order: {from: get, key: id}}
      tools: {ship: {checks: [{assert: order(args.id).paid}]}}";
    on_each_store(|store| {
        let first = Agent::new(store, POLICY);
        let id = first.start("get", r#"{"id": 1}"#);
        drop(first);
        let second = Agent::new(store, POLICY);
        assert!(!second.runs("ship", r#"{"id": 1}"#));
        second.finish(id, Outcome::Returned(Some(json(r#"{"paid": true}"#))));
        assert!(second.runs("ship", r#"{"id": 1}"#));
    });
}

#[test]
fn finishing_twice_gives_back_one_charge() {
    const POLICY: &str = "rules: [{type: max_calls, tool: pay, max: 2, release_on_failure: true}]";
    on_each_store(|store| {
        let agent = Agent::new(store, POLICY);
        let first = agent.start("pay", "{}");
        agent.start("pay", "{}");
        agent.finish(first.clone(), Outcome::Failed);
        agent.finish(first, Outcome::Failed);
        assert!(agent.runs("pay", "{}"));
        assert!(!agent.runs("pay", "{}"));
    });
}

#[test]
fn a_newcomer_does_not_take_the_turn_of_a_call_that_waits() {
    on_each_store(|store| {
        let agent = Agent::new(store, PURSE);
        let first = agent.start("pay", r#"{"n": 4}"#);
        let Ok(Next::Wait(second)) = agent.admit("pay", r#"{"n": 5}"#, None) else {
            panic!("the second payment does not wait");
        };
        agent.finish(first, Outcome::Returned(None));
        let Ok(Next::Wait(third)) = agent.admit("pay", r#"{"n": 6}"#, None) else {
            panic!("the third payment overtakes the second");
        };
        let Ok(Next::Run(second)) = agent.admit("pay", r#"{"n": 5}"#, Some(second)) else {
            panic!("the second payment does not run");
        };
        agent.finish(second.id, Outcome::Returned(None));
        let third = agent.admit("pay", r#"{"n": 6}"#, Some(third));
        assert!(matches!(third, Ok(Next::Refuse)));
    });
}

#[test]
fn state_follows_a_rules_meaning_and_a_new_rule_knows_earlier_calls_by_name() {
    const OLD: &str = "rules: [{id: a, type: budget, tool: pay, sum: args.n, max: 10}]";
    const NEW: &str = "rules:
      - {type: never_after, trigger: read, forbidden: post}
      - {type: before, first: verify, then: close}
      - {type: before, first: verify, then: delete, same: [id]}
      - {type: before, first: verify, then: ship, reset_by: pay}
      - {type: max_calls, tool: read, max: 2}
      - {id: b, message: Spent, type: budget, tool: pay, sum: args . n, max: 15}";
    on_each_store(|store| {
        let old = Agent::new(store, OLD);
        assert!(old.runs("verify", r#"{"id": 1}"#));
        assert!(old.runs("pay", r#"{"n": 10}"#));
        assert!(old.runs("read", "{}"));
        let new = Agent::new(store, NEW);
        for (tool, args, runs) in [
            ("post", "{}", false),
            ("close", "{}", true),
            ("delete", r#"{"id": 1}"#, false),
            ("ship", "{}", false),
            ("read", "{}", true),
            ("read", "{}", false),
            ("pay", r#"{"n": 6}"#, false),
            ("pay", r#"{"n": 5}"#, true),
        ] {
            assert_eq!(new.runs(tool, args), runs, "{tool} {args}");
        }
    });
}

#[test]
fn two_policies_on_one_conversation_do_not_disturb_each_other() {
    const FILES: &str = "tools: {edit: {requires_before: [{tool: read, same: [path]}]}}";
    const MAIL: &str = "rules:
      - {type: never_after, trigger: read, forbidden: send, same: [path]}
      - {type: budget, tool: pay, sum: args.n, max: 10}";
    on_each_store(|store| {
        let files = Agent::new(store, FILES);
        let mail = Agent::new(store, MAIL);
        files.join();
        mail.join();
        assert!(mail.runs("pay", r#"{"n": 4}"#));
        assert!(files.runs("read", r#"{"path": "/a"}"#));
        assert!(!mail.runs("send", r#"{"path": "/a"}"#));
        assert!(mail.runs("send", r#"{"path": "/b"}"#));
        assert!(files.runs("edit", r#"{"path": "/a"}"#));
        assert!(files.runs("pay", r#"{"n": 3}"#));
        assert!(!mail.runs("pay", r#"{"n": 4}"#));
        assert!(mail.runs("pay", r#"{"n": 3}"#));
    });
}

#[test]
fn a_call_that_another_policy_began_counts_while_it_runs() {
    const TESTED: &str = "tools: {push: {requires_before: [{tool: test, reset_by: edit}]}}";
    on_each_store(|store| {
        let files = Agent::new(store, "blocklist: [drop]");
        let git = Agent::new(store, TESTED);
        let edit = files.start("edit", "{}");
        assert!(git.runs("test", "{}"));
        assert!(!git.runs("push", "{}"));
        files.finish(edit, Outcome::Returned(None));
        assert!(!git.runs("push", "{}"));
        assert!(git.runs("test", "{}"));
        assert!(git.runs("push", "{}"));
    });
}

const NO_RULES: &str = "blocklist: [drop]";
const JUDGES_RESULTS: &str = "blocklist: [drop]\nfailed_when: '!result.ok'";

#[test]
fn each_policy_tells_a_failure_by_its_own_failed_when() {
    const ONCE: &str = "rules: [{type: max_calls, tool: pay, max: 1, release_on_failure: true}]";
    on_each_store(|store| {
        let counting = Agent::new(store, ONCE);
        counting.join();
        assert!(Agent::new(store, JUDGES_RESULTS).runs("pay", r#"{"ok": false}"#));
        assert!(!counting.runs("pay", "{}"));
    });
}

#[test]
fn a_new_rule_trusts_an_earlier_success_only_under_the_same_failed_when() {
    let verified = format!("{JUDGES_RESULTS}\ntools: {{pay: {{requires_before: [verify]}}}}");
    for (earlier_policy, is_trusted) in [(NO_RULES, false), (JUDGES_RESULTS, true)] {
        on_each_store(|store| {
            assert!(Agent::new(store, earlier_policy).runs("verify", r#"{"ok": true}"#));
            assert_eq!(Agent::new(store, &verified).runs("pay", "{}"), is_trusted);
        });
    }
}

#[test]
fn large_results_are_not_kept_for_another_policy_and_their_arguments_are() {
    const MAIL: &str = "
      facts: {file: {from: read, key: path}}
      tools: {quote: {checks: [{assert: size(file(args.path)) > 0}]}}
      rules: [{type: never_after, trigger: read, forbidden: send, same: [path]}]";
    let path = |number: usize| format!(r#"{{"path": {number}}}"#);
    on_each_store(|store| {
        let files = Agent::new(store, NO_RULES);
        let mail = Agent::new(store, MAIL);
        mail.join();
        for number in 0..3 {
            let read = files.start("read", &path(number));
            files.finish(read, Outcome::Returned(Some("x".repeat(3 << 20).into())));
        }
        assert!(mail.runs("quote", &path(0)));
        assert!(!mail.runs("quote", &path(2)));
        assert!(!mail.runs("send", &path(2)));
        assert!(mail.runs("send", &path(3)));
    });
}

#[test]
fn a_reset_that_was_given_up_voids_again_for_every_policy_when_it_ends() {
    const TESTED: &str = "
      tools: {push: {requires_before: [{tool: test, reset_by: edit}]}}
      rules: [{type: max_calls, tool: edit, max: 2}]";
    on_each_store(|store| {
        let files = Agent::new(store, NO_RULES);
        let git = Agent::new(store, TESTED);
        let edit = files.start("edit", "{}");
        git.finish(edit.clone(), Outcome::Unknown);
        assert!(git.runs("test", "{}"));
        files.finish(edit, Outcome::Returned(None));
        assert!(!git.runs("push", "{}"));
        assert!(git.runs("edit", "{}"), "the reset is counted once");
    });
}
