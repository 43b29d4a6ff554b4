//! Messages and trusted text, between processes and between policies.

use assay_engine::Outcome;

use crate::{agent::Agent, on_each_store};

const CONFIRMED: &str =
    r#"tools: {cancel: {checks: [{assert: 'messages("user").last() == "yes"'}]}}"#;

#[test]
fn a_policy_that_reads_no_message_keeps_them_for_one_that_does() {
    on_each_store(|store| {
        let (reader, other) = (
            Agent::new(store, CONFIRMED),
            Agent::new(store, "blocklist: [rm]"),
        );
        other.hear("yes");
        assert!(!reader.runs("cancel", "{}"), "nobody read messages then");
        other.hear("yes");
        assert!(reader.runs("cancel", "{}"));
        other.hear("no");
        assert!(!reader.runs("cancel", "{}"));
    });
}

#[test]
fn trusted_text_is_found_in_any_of_its_cells() {
    const POLICY: &str = "
      sources: {found: {tool: find}}
      tools: {send: {origins: {to: [user, found]}}}";
    on_each_store(|store| {
        let first = Agent::new(store, POLICY);
        for n in 0..50 {
            first.hear(&format!("user{n} {}", "and so on ".repeat(n * 20)));
        }
        let id = first.start("find", "{}");
        first.finish(id, Outcome::Returned(Some("bob".into())));
        let second = Agent::new(store, POLICY);
        assert!(second.runs("send", r#"{"to": ["user0", "user49", "user20", "bob"]}"#));
        assert!(!second.runs("send", r#"{"to": ["user0", "user50"]}"#));
    });
}
