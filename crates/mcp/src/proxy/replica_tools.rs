//! Noticing that a client has been given other tools through another replica.
//!
//! Each replica keeps the schemas that passed through it. The store holds only a digest of the latest
//! one of each tool, and a replica looks there before it repairs by its own or holds a call to a pin.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use assay_engine::json::{Json, Text};
use assay_runtime::enforcer::Request;

use super::{
    Proxy,
    catalog::{MAX_TOOLS, Tool},
    link::Link,
    notes::NoteName,
};

impl Proxy {
    /// Tells the other replicas which tools the client of `link` has just been given.
    pub(super) fn share_tools(&self, link: &Link, tools: &[Arc<Tool>]) {
        let Some(name) = self.note_of_tools(link) else {
            return;
        };
        let add_tools = |note: Option<&Json>| {
            let earlier = note.map(Json::members).unwrap_or_default();
            let mut digests: BTreeMap<Text, Json> = earlier.iter().cloned().collect();
            for tool in tools {
                digests.insert(tool.name.clone(), tool.digest().into());
            }
            Some(digests.into_iter().take(MAX_TOOLS).collect())
        };
        // A store that is down has logged that.
        let _ = self.change_note(&name, self.enforcer.settings.time_to_live, add_tools);
    }

    /// Tells the other replicas that the list has changed.
    pub(super) fn unshare_tools(&self, link: &Link) {
        if let Some(name) = self.note_of_tools(link) {
            // A store that is down has logged that.
            let _ = self.take_note(&name);
        }
    }

    /// Whether `tool` would matter to the `request`, and may not be what the client was last given.
    pub(super) fn is_outdated(
        &self,
        link: &Link,
        tool: &Tool,
        request: &Request,
        started: Instant,
    ) -> bool {
        if !self.options.may_have_replicas {
            return false;
        }
        // Most calls are valid as they are, and are spared the round trip.
        let would_repair = |schema| {
            self.enforcer
                .would_repair(&self.policy.get(), request, schema, started)
        };
        if self.options.pins.is_none() && !tool.schema().is_some_and(would_repair) {
            return false;
        }
        let note = self
            .note_of_tools(link)
            .and_then(|name| self.read_note(&name).ok()?);
        note.is_none_or(|digests| digests.text(&tool.name) != Some(tool.digest()))
    }

    fn note_of_tools(&self, link: &Link) -> Option<NoteName> {
        if !self.options.may_have_replicas {
            return None;
        }
        Some(NoteName::about("tools", &(&link.catalog.client).into()))
    }
}
