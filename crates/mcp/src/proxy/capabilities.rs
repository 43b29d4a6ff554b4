//! Where the proxy offers a client other things than its server does: fewer under `--tools-only`,
//! and news of changed tools, which a reload of the policy can cause.

use assay_engine::json::Json;

use super::Proxy;
use crate::frame::{self, METHOD_NOT_FOUND, Reply};

/// What `--tools-only` shuts out. Completion is for the arguments of prompts and resources.
const OTHER_CAPABILITIES: [&str; 3] = ["resources", "prompts", "completions"];
const OTHER_METHODS: [&str; 3] = ["resources/", "prompts/", "completion/"];

impl Proxy {
    /// Whether `--tools-only` shuts out a request or notification, from either side.
    pub(super) fn shuts_out(&self, method: &str) -> bool {
        if !self.options.tools_only {
            return false;
        }
        // Some servers overlook letter case, and take `ſ` for `s`.
        let folded = method.trim().to_uppercase().to_lowercase();
        let subject = folded.strip_prefix("notifications/").unwrap_or(&folded);
        OTHER_METHODS
            .iter()
            .any(|prefix| subject.starts_with(prefix))
    }

    /// The result of a handshake as the client is to get it, if that differs.
    pub(super) fn advertised(&self, result: &Json, is_legacy: bool) -> Option<Json> {
        let offered = result.get("capabilities")?;
        let mut capabilities = offered.clone();
        if self.options.tools_only {
            for name in OTHER_CAPABILITIES {
                capabilities = capabilities.without(name);
            }
        }
        // A modern client would need a subscription for it, which the server may not offer.
        if is_legacy
            && self.policy.can_change()
            && !self.enforcer.settings.observe
            && let Some(tools) = offered.given("tools")
        {
            capabilities = capabilities.with("tools", tools.with("listChanged", true.into()));
        }
        if capabilities == *offered {
            return None;
        }
        Some(result.with("capabilities", capabilities))
    }

    /// The acknowledgement of a subscription as the client is to get it, if that differs.
    pub(super) fn acknowledged(&self, message: &Json, wants_tools: bool) -> Option<Json> {
        let params = frame::params(message);
        let agreed = params.get("notifications")?;
        let mut honoured = agreed.clone();
        if self.options.tools_only {
            for name in [
                "promptsListChanged",
                "resourcesListChanged",
                "resourceSubscriptions",
            ] {
                honoured = honoured.without(name);
            }
        }
        if wants_tools && self.policy.can_change() {
            honoured = honoured.with("toolsListChanged", true.into());
        }
        if honoured == *agreed {
            return None;
        }
        Some(message.with("params", params.with("notifications", honoured)))
    }
}

/// The answer to a request that `--tools-only` shuts out.
pub(super) fn not_offered(id: &Json, request: &Json) -> Reply {
    let cause = "only tools are offered here, and no resources or prompts";
    Reply {
        // A legacy client takes 404 for the end of its session.
        status: if frame::is_modern(request) { 404 } else { 200 },
        ..Reply::error(Some(id), METHOD_NOT_FOUND, cause)
    }
}
