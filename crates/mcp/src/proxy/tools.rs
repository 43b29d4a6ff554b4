//! Lists of tools on their way to a client: what is learnt from them, what is hidden, and when a
//! client must list again.

use std::{fmt::Display, sync::Arc, time::Duration};

use assay_engine::{
    Policy,
    json::{Json, Text},
    object,
};
use assay_runtime::log;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::{
    Proxy,
    catalog::{MAX_TOOLS, Tool},
    link::Link,
};
use crate::frame::{self, SUBSCRIPTION_KEY};

/// Starts the ids of the requests by which the proxy lists tools for itself.
pub(super) const OWN_LISTING_PREFIX: &str = "assay-listing-";
/// How long the server gets for such a listing.
pub(super) const OWN_LISTING_TIME: Duration = Duration::from_secs(30);
pub(super) const LIST_CHANGED: &str = "notifications/tools/list_changed";

/// The latest tool of each name that any client was given. Clients that get the same one share it,
/// so that its schema is kept and compiled once.
#[derive(Default)]
pub(super) struct KnownTools(Mutex<HashMap<Text, Arc<Tool>>>);

impl Proxy {
    /// Notes tools that the client of `link` asked for when its catalog had `version`.
    pub(super) fn learn_tools(&self, link: &Link, version: usize, listed: &[Json]) {
        let mut tools: Vec<_> = listed
            .iter()
            .filter_map(|tool| self.known_tool(tool))
            .collect();
        // Of two with one name, the last stays, and that must be the one which breaks its pin.
        tools.sort_by_key(|tool| tool.breaks_pin);
        if link.catalog.add(version, &tools) {
            self.share_tools(link, &tools);
        }
    }

    /// Forgets the tools of the client of `link`, since the server's list has changed.
    pub(super) fn forget_tools(&self, link: &Link) {
        link.catalog.clear();
        self.unshare_tools(link);
    }

    fn known_tool(&self, listed: &Json) -> Option<Arc<Tool>> {
        let name = listed.text("name")?;
        let written = listed.get("inputSchema").unwrap_or(&Json::Null);
        let objection = self
            .options
            .pins
            .as_ref()
            .and_then(|pins| pins.objection(name, listed));
        let mut known = self.known_tools.0.lock();
        if let Some(tool) = known.get(name)
            && tool.written == *written
            && tool.breaks_pin == objection.is_some()
        {
            return Some(tool.clone());
        }
        if let Some(objection) = &objection {
            log::warn(&format!(
                "the tool `{name}` {objection}; to accept it, review what `assay tools` writes now"
            ));
        }
        let tool = Arc::new(Tool::new(name, written, objection.is_some()));
        if known.len() < MAX_TOOLS || known.contains_key(name) {
            known.insert(name.clone(), tool.clone());
        }
        Some(tool)
    }

    /// The page without its hidden tools, and without the `outputSchema` of any whose results may
    /// be changed. `None` if it stays as it is.
    pub(super) fn as_listed_to_client(&self, page: &Json) -> Option<Json> {
        if self.enforcer.settings.observe {
            return None;
        }
        let policy = self.policy.get();
        let is_shown = |tool: &&Json| match (tool.str("name"), &self.options.pins) {
            (Some(name), Some(pins)) => {
                pins.objection(name, tool).is_none() && !policy.never_allows(name)
            }
            (Some(name), None) => !policy.never_allows(name),
            (None, pins) => pins.is_none(),
        };
        let listed = page.get("tools").and_then(Json::as_array);
        let as_shown = |tool: &Json| match tool.str("name").and_then(|name| policy.screen_for(name))
        {
            Some(_) => tool.without("outputSchema"),
            None => tool.clone(),
        };
        let shown: Vec<_> = listed
            .unwrap_or_default()
            .iter()
            .filter(is_shown)
            .map(as_shown)
            .collect();
        let is_unchanged = match listed {
            Some(listed) => shown == listed,
            // A client may find tools in what we cannot read.
            None => !self.enforces_pins(),
        };
        if is_unchanged {
            return None;
        }
        Some(page.with("tools", Json::list(shown)))
    }

    pub(super) fn enforces_pins(&self) -> bool {
        self.options.pins.is_some() && !self.enforcer.settings.observe
    }

    /// Whether clients would be shown other tools under `new` than under `old`.
    pub(super) fn changes_visible_tools(&self, old: &Policy, new: &Policy) -> bool {
        let known = self.known_tools.0.lock();
        let is_changed = |(name, tool): (&Text, &Arc<Tool>)| {
            let treatment =
                |policy: &Policy| (policy.never_allows(name), policy.screen_for(name).is_some());
            !tool.breaks_pin && treatment(old) != treatment(new)
        };
        !self.enforcer.settings.observe && known.iter().any(is_changed)
    }
}

/// The notification that has a client list the tools again. A modern client gets it on a
/// `subscription`.
pub(super) fn list_changed(subscription: Option<&Json>) -> Json {
    let params = subscription.map(|id| object! { "_meta" => object! { SUBSCRIPTION_KEY => id } });
    object! { "jsonrpc" => "2.0", "method" => LIST_CHANGED, "params" => params }
}

/// The `_meta` with which to list the tools as the client that sent `call` would.
pub(super) fn meta_for_listing(call: &Json) -> Option<Json> {
    let meta = frame::params(call).get("_meta")?;
    Some(meta.without("progressToken"))
}

pub(super) fn log_failed_listing(cause: impl Display) {
    log::error(&format!(
        "the server's tools cannot be held to `--pin`, so calls to them are refused: {cause}"
    ));
}
