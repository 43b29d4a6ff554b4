//! The audit lines of the proxy.

use std::time::Instant;

use assay_engine::{
    Policy, Verdict,
    json::{Json, Text},
    sha256,
};
use assay_runtime::{
    Failure,
    audit::{Audit, Conclusion, Enforcement},
    enforcer::{Admission, Next, Request},
};

use super::{ConversationSource, Proxy, elicitation::Answer, link::Link, route::Undecided};
use crate::http::headers;

/// Whoever knows the value of one of these can act as its client.
const SECRET_HEADERS: [&str; 4] = [headers::SESSION, "authorization", "cookie", "x-api-key"];
const DIGEST_CHARS: usize = 16;

/// One try at deciding a call.
pub(super) struct Attempt<'a> {
    pub(super) link: &'a Link,
    pub(super) policy: &'a Policy,
    pub(super) started: Instant,
}

impl Proxy {
    /// Writes the line of a call that is run, refused or asked about, or that could not be decided.
    pub(super) fn audit(
        &self,
        attempt: &Attempt,
        call: &Undecided,
        admitted: Result<&Admission, Failure>,
    ) {
        let is_observed = self.enforcer.settings.observe;
        let conversation = self.public_name(attempt.link, &call.request);
        let mut fixed_fields = Vec::new();
        let conclusion = admitted.map(|admission| {
            let runs = matches!(admission.next, Next::Run(_));
            if runs && admission.is_fixed {
                fixed_fields = changed_keys(&call.request.args, &admission.args);
            }
            let verdict = match (&admission.next, admission.verdict) {
                (Next::Run(_), _) if !is_observed => Verdict::Allow,
                // A person said no, or said yes to other arguments.
                (Next::Refuse, Verdict::Allow) => Verdict::Deny,
                (_, verdict) => verdict,
            };
            Conclusion {
                verdict,
                decisions: std::slice::from_ref(&admission.decision),
                unmet: &[],
                fix_applied: runs && admission.is_fixed,
            }
        });
        let audit = Audit {
            started: attempt.started,
            request_id: Some(&call.id),
            tool: "proxy",
            target_tool: Some(&call.request.tool),
            policy: attempt.policy,
            enforcement: Enforcement {
                conversation: conversation.as_deref(),
                is_observed,
                approval: call.answer.map(Answer::as_str),
                fixed_fields,
            },
        };
        audit.write(conclusion);
    }

    /// Writes the line of a call of which little more than the id is known.
    pub(super) fn audit_unread(
        &self,
        id: &Json,
        tool: Option<&str>,
        failure: Failure,
        started: Instant,
    ) {
        let audit = Audit {
            started,
            request_id: Some(id),
            tool: "proxy",
            target_tool: tool,
            policy: &self.policy.get(),
            enforcement: Enforcement::default(),
        };
        audit.write(Err(failure));
    }

    /// The name of a call's conversation as others may see it: only a digest, if it is a secret.
    pub(super) fn public_name(&self, link: &Link, request: &Request) -> Option<Text> {
        let name = request.conversation.as_ref()?;
        let is_secret = match &self.options.conversation_source {
            ConversationSource::Header(header) if SECRET_HEADERS.contains(&header.as_str()) => true,
            _ => *name == link.name,
        };
        if is_secret {
            Some(sha256(name).chars().take(DIGEST_CHARS).collect())
        } else {
            Some(name.clone())
        }
    }
}

/// The keys whose values differ, or that only one side has.
fn changed_keys(sent: &Json, fixed: &Json) -> Vec<Text> {
    let keys = sent
        .members()
        .iter()
        .chain(fixed.members())
        .map(|(key, _)| key);
    keys.filter(|key| sent.get(key) != fixed.get(key))
        .cloned()
        .collect()
}
