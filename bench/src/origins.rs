//! An origin check against 100 kB of trusted text, in memory.

use assay_engine::{Message, Meter, Role, Session, State, Verdict};

use crate::{Side, compare, decide, policy};

const MESSAGES: usize = 1000;
const MESSAGE_BYTES: usize = 100;

/// Addresses are asked for from all over the text, or from beyond it. All share their domain.
fn side(is_trusted: bool) -> Side<'static> {
    let policy = policy("tools: {send: {origins: {to: [user]}}}");
    let mut state = State::default();
    let meter = Meter::unlimited();
    for n in 0..MESSAGES {
        let text = format!(
            "Please send the minutes of meeting {n} to person.{n}@example.com, and copy the other people who came."
        );
        let message = Message {
            role: Role::User,
            text: format!("{text:MESSAGE_BYTES$}").into(),
        };
        Session::new(&policy, &mut state, &meter)
            .note(&message)
            .unwrap();
    }
    let first = if is_trusted { 0 } else { MESSAGES };
    let inputs: Vec<_> = (0..MESSAGES)
        .map(|n| {
            format!(
                r#"{{"to": "person.{}@example.com"}}"#,
                first + n * 7919 % MESSAGES
            )
        })
        .collect();
    let work = move |n: usize| {
        let decision = decide(&policy, "send", &inputs[n % MESSAGES], &state);
        assert_eq!(decision.verdict() == Verdict::Allow, is_trusted);
    };
    (format!("assay origin {is_trusted}"), Box::new(work))
}

pub fn run() {
    compare(vec![side(true), side(false)]);
}
