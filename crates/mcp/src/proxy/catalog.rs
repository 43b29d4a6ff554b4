//! The tools that a server has listed to one client.
//!
//! A server may list other tools to another user, or change them. So a schema is used only for the
//! client that it was listed to, and only until the server says that its list has changed.

use std::sync::{Arc, OnceLock};

use assay_engine::{
    ToolSchema,
    json::{Json, Text},
};
use assay_runtime::log;
use foldhash::HashMap;
use parking_lot::RwLock;

use crate::http::headers::Mirrored;

/// Tools beyond this many are passed on, and not remembered.
pub(super) const MAX_TOOLS: usize = 50_000;

pub(super) struct Tool {
    name: Text,
    /// Its `inputSchema`.
    pub(super) written: Json,
    /// Compiled at the first call, since most tools of a large server are never called.
    schema: OnceLock<Option<ToolSchema>>,
    pub(super) mirrored: Mirrored,
    /// Under `--pin`, it is not as the file has it.
    pub(super) breaks_pin: bool,
}

impl Tool {
    pub(super) fn new(name: &Text, written: &Json, breaks_pin: bool) -> Tool {
        Tool {
            name: name.clone(),
            written: written.clone(),
            schema: OnceLock::new(),
            mirrored: Mirrored::of(written),
            breaks_pin,
        }
    }

    /// `None` if no part of it compiles.
    pub(super) fn schema(&self) -> Option<&ToolSchema> {
        self.schema.get_or_init(|| self.compile()).as_ref()
    }

    fn compile(&self) -> Option<ToolSchema> {
        let written = &self.written;
        let schema = std::panic::catch_unwind(|| ToolSchema::new(written)).unwrap_or(None);
        let set_aside = schema
            .as_ref()
            .map_or(vec![""], ToolSchema::parts_set_aside);
        if !set_aside.is_empty() {
            log::warn(&format!(
                "the schema of `{}` cannot be compiled at `#{}`, so no value there is repaired",
                self.name,
                set_aside.join("`, `#")
            ));
        }
        schema
    }
}

#[derive(Default)]
pub(super) struct Catalog(RwLock<Listed>);

#[derive(Default)]
struct Listed {
    /// How often the list has changed.
    version: usize,
    tools: HashMap<Text, Arc<Tool>>,
}

impl Catalog {
    pub(super) fn get(&self, name: &str) -> Option<Arc<Tool>> {
        self.0.read().tools.get(name).cloned()
    }

    pub(super) fn version(&self) -> usize {
        self.0.read().version
    }

    /// Forgets every tool, since the server's list has changed.
    pub(super) fn clear(&self) {
        let mut listed = self.0.write();
        listed.version += 1;
        listed.tools.clear();
    }

    /// Adds tools that were asked for at `version`. If the list has changed since, they may be
    /// stale, and none is added.
    pub(super) fn add(&self, version: usize, mut tools: Vec<Arc<Tool>>) {
        // Of two with one name, the last stays, and that must be the one which breaks its pin.
        tools.sort_by_key(|tool| tool.breaks_pin);
        let mut listed = self.0.write();
        if listed.version != version {
            return;
        }
        for tool in tools {
            if listed.tools.len() < MAX_TOOLS || listed.tools.contains_key(&tool.name) {
                listed.tools.insert(tool.name.clone(), tool);
            }
        }
    }
}
