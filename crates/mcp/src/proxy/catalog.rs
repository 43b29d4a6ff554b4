//! The tools that a server has listed to one client.
//!
//! A server may list other tools to another user, or change them. So a schema is used only for the
//! client that it was listed to, and only until the server says that its list has changed.

use std::sync::{Arc, OnceLock};

use assay_engine::{
    ToolSchema,
    json::{Json, Text},
    sha256,
};
use assay_runtime::log;
use foldhash::HashMap;
use parking_lot::RwLock;

use crate::http::headers::Mirrored;

/// Tools beyond this many are passed on, and not remembered.
pub(super) const MAX_TOOLS: usize = 50_000;

pub(super) struct Tool {
    pub(super) name: Text,
    /// Its `inputSchema`.
    pub(super) written: Json,
    /// Compiled at the first call, since most tools of a large server are never called.
    schema: OnceLock<Option<ToolSchema>>,
    digest: OnceLock<Text>,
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
            digest: OnceLock::new(),
            mirrored: Mirrored::of(written),
            breaks_pin,
        }
    }

    /// `None` if no part of it compiles.
    pub(super) fn schema(&self) -> Option<&ToolSchema> {
        self.schema.get_or_init(|| self.compile()).as_ref()
    }

    /// A short text that differs if the schema does, or the standing under `--pin`.
    pub(super) fn digest(&self) -> &Text {
        self.digest.get_or_init(|| {
            let mut digest = sha256(&format!("{} {}", self.breaks_pin, self.written));
            digest.truncate(16);
            digest.into()
        })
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
pub(super) struct Catalog {
    /// Names the client on every replica. It is empty on stdio.
    pub(super) client: Text,
    listed: RwLock<Listed>,
}

#[derive(Default)]
struct Listed {
    /// How often the list has changed.
    version: usize,
    tools: HashMap<Text, Arc<Tool>>,
}

impl Catalog {
    pub(super) fn of(client: Text) -> Arc<Catalog> {
        Arc::new(Catalog {
            client,
            listed: RwLock::default(),
        })
    }

    pub(super) fn get(&self, name: &str) -> Option<Arc<Tool>> {
        self.listed.read().tools.get(name).cloned()
    }

    pub(super) fn version(&self) -> usize {
        self.listed.read().version
    }

    /// Forgets every tool, since the server's list has changed.
    pub(super) fn clear(&self) {
        let mut listed = self.listed.write();
        listed.version += 1;
        listed.tools.clear();
    }

    /// Adds tools that were asked for at `version`. If the list has changed since, they may be
    /// stale: none is added, and the answer is false.
    pub(super) fn add(&self, version: usize, tools: &[Arc<Tool>]) -> bool {
        let mut listed = self.listed.write();
        if listed.version != version {
            return false;
        }
        for tool in tools {
            if listed.tools.len() < MAX_TOOLS || listed.tools.contains_key(&tool.name) {
                listed.tools.insert(tool.name.clone(), tool.clone());
            }
        }
        true
    }
}
