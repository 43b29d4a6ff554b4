//! Noticing arguments that a producer has wrapped in a way that no reader knows.
//!
//! A rule for `amount` has nothing to say about `{"payload": {"amount": 90}}`, so the call would pass.
//! Only the policy can tell that from a tool that really takes an object called `payload`.

use assay_engine::{Call, Halt, Meter, NoHistory, Policy, Scope, Violation, json::Json};
use assay_traces::nested_objects;

/// The key of an object among the arguments that the policy does not know, and that has an argument
/// which the policy would refuse.
pub(super) fn unknown_envelope<'c>(
    policy: &Policy,
    call: &'c Call,
    meter: &Meter,
) -> Result<Option<&'c str>, Halt> {
    let Some(outer) = &call.args else {
        return Ok(None);
    };
    let violations_of = |args: Json| {
        let decision = policy.decide(&call.with_args(args), Scope::ArgsAlone, &NoHistory, meter);
        decision.map(|decision| decision.violations)
    };
    for (key, inner) in nested_objects(call) {
        let violations = violations_of(inner.clone())?;
        let is_hidden = |violation| hides(violation, outer, &inner);
        if !violations.iter().any(is_hidden) {
            continue;
        }
        // A policy that knows the key objects to another kind of value there.
        let with_other_value = violations_of(outer.with(key, false.into()))?;
        if !with_other_value
            .iter()
            .any(|violation| argument(violation) == Some(key))
        {
            return Ok(Some(key));
        }
    }
    Ok(None)
}

/// Whether the violation is about an argument that only `inner` has.
fn hides(violation: &Violation, outer: &Json, inner: &Json) -> bool {
    let Some(name) = argument(violation) else {
        return false;
    };
    // A rule for many tools says nothing of what this one takes.
    !violation.rule.contains('*') && inner.get(name).is_some() && outer.get(name).is_none()
}

/// The argument in which the field at fault lies.
fn argument(violation: &Violation) -> Option<&str> {
    violation.field.as_ref()?.split(['.', '[']).next()
}
