//! The server's tools, as seen in the `tools/list` results that pass through.

use std::sync::{Arc, OnceLock};

use assay_engine::{
    ToolSchema,
    json::{Json, Text},
};
use foldhash::HashMap;
use parking_lot::RwLock;

use crate::http::headers::Mirrored;

const MAX_TOOLS: usize = 50_000;

pub(super) struct Tool {
    written: Json,
    /// Compiled at the first call, since most tools of a large server are never called.
    schema: OnceLock<Option<ToolSchema>>,
    pub(super) mirrored: Mirrored,
}

impl Tool {
    pub(super) fn schema(&self) -> Option<&ToolSchema> {
        let written = &self.written;
        self.schema
            .get_or_init(|| {
                std::panic::catch_unwind(|| ToolSchema::new(written))
                    .ok()
                    .flatten()
            })
            .as_ref()
    }
}

#[derive(Default)]
pub(super) struct Catalog(RwLock<HashMap<Text, Arc<Tool>>>);

impl Catalog {
    pub(super) fn get(&self, name: &str) -> Option<Arc<Tool>> {
        self.0.read().get(name).cloned()
    }

    /// Gives the page without its hidden tools, if it has any.
    pub(super) fn learn(&self, page: &Json, is_hidden: impl Fn(&str) -> bool) -> Option<Json> {
        let (listed, mut known) = (page.items("tools"), self.0.write());
        for (name, written) in listed
            .iter()
            .filter_map(|tool| Some((tool.text("name")?, tool.get("inputSchema")?)))
        {
            if known
                .get(name)
                .map_or(known.len() < MAX_TOOLS, |tool| tool.written != *written)
            {
                known.insert(
                    name.clone(),
                    Arc::new(Tool {
                        written: written.clone(),
                        schema: OnceLock::new(),
                        mirrored: Mirrored::of(written),
                    }),
                );
            }
        }
        let shown: Vec<_> = listed
            .iter()
            .filter(|tool| !tool.str("name").is_some_and(&is_hidden))
            .collect();
        (shown.len() < listed.len()).then(|| page.with("tools", Json::list(shown)))
    }
}
