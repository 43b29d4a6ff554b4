//! The audit lines of the proxy.

use std::time::Instant;

use assay_engine::{
    Policy,
    json::{Json, Text},
    sha256,
};
use assay_runtime::{
    Failure,
    audit::{Audit, Conclusion, Enforcement},
    enforcer::{Admission, Request},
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
        let fixed_fields = admitted.map(|admission| admission.fixed_fields(&call.request.args));
        let conclusion = admitted.map(|admission| Conclusion::of(admission, is_observed));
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
                fixed_fields: fixed_fields.unwrap_or_default(),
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
