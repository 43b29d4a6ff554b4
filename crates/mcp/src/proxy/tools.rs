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
    /// Its `inputSchema`.
    written: Json,
    /// Compiled at the first call, since most tools of a large server are never called.
    schema: OnceLock<Option<ToolSchema>>,
    pub(super) mirrored: Mirrored,
}

impl Tool {
    fn new(written: &Json) -> Tool {
        Tool {
            written: written.clone(),
            schema: OnceLock::new(),
            mirrored: Mirrored::of(written),
        }
    }

    /// `None` if it does not compile.
    pub(super) fn schema(&self) -> Option<&ToolSchema> {
        let written = &self.written;
        let compile = || std::panic::catch_unwind(|| ToolSchema::new(written)).unwrap_or(None);
        self.schema.get_or_init(compile).as_ref()
    }
}

#[derive(Default)]
pub(super) struct Catalog(RwLock<HashMap<Text, Arc<Tool>>>);

impl Catalog {
    pub(super) fn get(&self, name: &str) -> Option<Arc<Tool>> {
        self.0.read().get(name).cloned()
    }

    /// Notes the tools on a page. Gives the page without its hidden tools, if it has any.
    pub(super) fn learn(&self, page: &Json, is_hidden: impl Fn(&str) -> bool) -> Option<Json> {
        let listed = page.items("tools");
        let mut known = self.0.write();
        let mut shown = Vec::new();
        for tool in listed {
            if !tool.str("name").is_some_and(&is_hidden) {
                shown.push(tool);
            }
            let (Some(name), Some(written)) = (tool.text("name"), tool.get("inputSchema")) else {
                continue;
            };
            let is_news = match known.get(name) {
                Some(old) => old.written != *written,
                None => known.len() < MAX_TOOLS,
            };
            if is_news {
                known.insert(name.clone(), Arc::new(Tool::new(written)));
            }
        }
        if shown.len() == listed.len() {
            return None;
        }
        Some(page.with("tools", Json::list(shown)))
    }
}
