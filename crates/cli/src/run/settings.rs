//! What is the same for every trace and every case of a run.

use std::time::Duration;

use assay_engine::{Policy, json::Json};
use assay_runtime::replay::ToolSchemas;

use crate::{Error, arguments::Replaying, context, tools};

/// How all calls of a run are judged, and what is kept of them.
pub(super) struct Settings {
    /// How long one assertion may take over one trace, or over one case.
    pub(super) timeout: Duration,
    pub(super) now: Option<jiff::Timestamp>,
    /// That of `--context`, with its values as text.
    pub(super) context: Option<Json>,
    /// Those of `--tools`.
    pub(super) server_tools: Option<ToolSchemas>,
    /// Whether global limits are judged over all traces.
    pub(super) is_global: bool,
    pub(super) keeps_timeline: bool,
    pub(super) needs_fingerprints: bool,
}

impl Settings {
    /// Settings that judge calls just as they were recorded, and keep the findings alone.
    pub(super) fn plain(timeout: Duration) -> Settings {
        Settings {
            timeout,
            now: None,
            context: None,
            server_tools: None,
            is_global: false,
            keeps_timeline: false,
            needs_fingerprints: false,
        }
    }

    /// The settings that a command line asks for.
    pub(super) fn new(flags: &Replaying, timeout: Duration) -> Result<Settings, Error> {
        Ok(Settings {
            now: flags.now,
            context: context::fixed(&flags.context)?,
            server_tools: tools::schemas(&flags.tools)?,
            is_global: flags.global,
            ..Settings::plain(timeout)
        })
    }

    /// The context of calls that have none, with the types that `policy` declares.
    pub(super) fn context_for(&self, policy: &Policy) -> Option<Json> {
        let given = self.context.as_ref()?;
        Some(policy.context_from_text(given))
    }
}
