//! From the policy's decision to what happens to the call: which fix is applied, and whether the
//! call runs, waits, is refused or needs a person. Nothing here changes any state.

use assay_engine::{
    Call, Decision, Fix, Halt, Hold, StoredSession, ToolSchema, Verdict,
    json::{Json, Text},
};

use super::request::{Approval, Request, Settings};

/// What is to happen to a call.
pub(super) enum Action {
    Run,
    Refuse,
    Ask(Text),
    Wait(Vec<Hold>),
}

pub(super) struct Ruling {
    pub(super) decision: Decision,
    /// On `call`.
    pub(super) verdict: Verdict,
    /// With the fix, if one is applied.
    pub(super) call: Call,
    pub(super) action: Action,
}

/// `call` is the request as the tool's own `schema` has repaired it. `queued` is what earlier
/// calls are waiting for, or `None` if this one may not wait.
pub(super) fn rule_on(
    session: &StoredSession,
    settings: &Settings,
    request: &Request,
    call: &Call,
    schema: Option<&ToolSchema>,
    queued: Option<&[Hold]>,
) -> Result<Ruling, Halt> {
    let mut decision = match request.bar {
        Some(bar) => Decision::barring(bar.rule, bar.message),
        None => session.decide(call, schema, queued.unwrap_or_default())?,
    };
    let mut verdict = decision.verdict();
    let mut call = call.clone();

    if queued.is_some()
        && let Some(wait) = decision.wait.take()
        && (!wait.needs_fix || settings.applies_fix(&wait.lossy_rules))
    {
        return Ok(Ruling {
            decision,
            verdict,
            call,
            action: Action::Wait(wait.holds),
        });
    }

    if let Some(fix) = &decision.fix
        && settings.applies_fix(&fix.lossy_rules)
    {
        let args = with_defaults(fix, request);
        // What to ask depends on the arguments that would run, and a default is not part of the
        // fix that was checked.
        let must_decide_again = fix.needs_approval || args != fix.args;
        call.args = Some(args);
        verdict = Verdict::Allow;
        if must_decide_again {
            decision = session.decide(&call, schema, &[])?;
            verdict = decision.verdict();
        }
    }

    let action = match (verdict, &request.approval) {
        _ if settings.observe => Action::Run,
        (Verdict::Deny, _) | (_, Approval::Denied) => Action::Refuse,
        (_, Approval::Granted(approved)) if call.args.as_ref() == Some(approved) => Action::Run,
        (_, Approval::Granted(_)) => Action::Refuse,
        (Verdict::Allow, _) | (Verdict::Ask, Approval::LeftToAgent) => Action::Run,
        (Verdict::Ask, Approval::Unavailable) => Action::Refuse,
        (Verdict::Ask, Approval::NotAsked) => Action::Ask(decision.reason().unwrap_or_default()),
    };
    Ok(Ruling {
        decision,
        verdict,
        call,
        action,
    })
}

/// The fixed arguments as the tool will see them, with its default for each that the fix left out.
fn with_defaults(fix: &Fix, request: &Request) -> Json {
    let mut args = fix.args.clone();
    for (key, default) in request.defaults.members() {
        if request.args.get(key).is_some() && fix.args.get(key).is_none() {
            args = args.with(key, default.clone());
        }
    }
    args
}
