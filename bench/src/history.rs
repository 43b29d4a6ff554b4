//! "Verified the same id", after many earlier calls for different ids, beside Dogwood's in-memory engine.

use assay_engine::{Call, Meter, Outcome, Session, State, Verdict, object};
use dogwood_language::{Authorizer, Event, LoweredPolicySet, PolicySchema, ServiceSchema, Value};
use dogwood_local_engine::LocalTemporalEngine;

use crate::{Side, compare, decide, policy};

const SCHEMA: &str = r#"namespace Shop {
  entity Agent;
  entity Server;
  action "verify", "delete" appliesTo { principal: [Agent], resource: [Server], context: { input: { id: String } } };
}"#;

const POLICY: &str = r#"permit (principal, action == Shop::Action::"delete", resource)
when temporal { formerly within 24h Shop::Action::"verify"::response{ input.id: context.input.id } };"#;

/// Ids from all over the history, or from beyond it.
fn asked(earlier: usize, is_verified: bool) -> Vec<String> {
    let first = if is_verified { 0 } else { earlier };
    (0..earlier)
        .map(|n| format!("c_{}", first + n * 7919 % earlier))
        .collect()
}

fn assay(earlier: usize, is_verified: bool) -> Side<'static> {
    let policy = policy("tools: {delete: {requires_before: [{tool: verify, same: [id]}]}}");
    let mut state = State::default();
    for n in 0..earlier {
        let call = Call {
            tool: "verify".into(),
            args: Some(object! { "id" => format!("c_{n}") }),
            time: None,
            context: None,
            cwd: None,
            part: None,
        };
        let meter = Meter::unlimited();
        let mut session = Session::new(&policy, &mut state, &meter);
        let open = session.begin(&call).unwrap();
        session.end(open, &Outcome::Returned(None)).unwrap();
    }
    let inputs: Vec<_> = asked(earlier, is_verified)
        .iter()
        .map(|id| format!(r#"{{"id": "{id}"}}"#))
        .collect();
    let work = move |n: usize| {
        let decision = decide(&policy, "delete", &inputs[n % earlier], &state);
        assert_eq!(decision.verdict() == Verdict::Allow, is_verified);
        assert_eq!(decision.next_calls.is_empty(), is_verified);
    };
    (
        format!("assay history {earlier} {is_verified}"),
        Box::new(work),
    )
}

fn event(action: &str, kind: &str, id: String) -> Event {
    Event::builder(action, kind)
        .timestamp(1)
        .principal(r#"Shop::Agent::"a""#)
        .resource(r#"Shop::Server::"s""#)
        .field("input", "id", Value::String(id.clone()))
        .request_context("input", "id", Value::String(id))
        .build()
}

fn dogwood(earlier: usize, is_verified: bool) -> Side<'static> {
    let schema = PolicySchema::from_cedarschema_str(SCHEMA).unwrap();
    let policies = LoweredPolicySet::from_str(POLICY, &ServiceSchema::defaults(), &schema).unwrap();
    let mut authorizer = Authorizer::builder(policies)
        .temporal_engine(LocalTemporalEngine::new())
        .build()
        .unwrap();
    for n in 0..earlier {
        authorizer.is_authorized(&event("Shop::Action::verify", "response", format!("c_{n}")));
    }
    let ids = asked(earlier, is_verified);
    let work = move |n: usize| {
        let id = ids[n % earlier].clone();
        assert_eq!(
            authorizer
                .is_authorized(&event("Shop::Action::delete", "request", id))
                .unwrap()
                .allowed(),
            is_verified
        );
    };
    (format!("dogwood {earlier} {is_verified}"), Box::new(work))
}

pub fn run() {
    compare(vec![
        assay(200, true),
        assay(200, false),
        assay(1_000_000, true),
        dogwood(200, true),
        dogwood(200, false),
        dogwood(10_000, true),
    ]);
}
