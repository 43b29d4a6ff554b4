//! A flat list, sent in place of a list of lists, has two fixes and so gets none: `["a", "b"]` is
//! no more `[["a"], ["b"]]` than `[["a", "b"]]`.

use foldhash::HashMap;

use super::lossless;
use crate::json::{Json, Segment};

/// Which lists of one value are flat, by their addresses. Every item of a long list may ask.
#[derive(Default)]
pub(super) struct FlatLists(HashMap<*const Json, bool>);

impl FlatLists {
    /// Whether `path` leads to one of several items of which none is a list.
    pub(super) fn hold(&mut self, whole: &Json, path: &[Segment]) -> bool {
        let Some((Segment::Index(_), parent)) = path.split_last() else {
            return false;
        };
        let items = whole
            .at(parent)
            .and_then(Json::as_array)
            .unwrap_or_default();
        let is_flat = || items.len() > 1 && !items.iter().any(is_row);
        *self.0.entry(items.as_ptr()).or_insert_with(is_flat)
    }
}

fn is_row(item: &Json) -> bool {
    item.as_array().is_some() || matches!(lossless::reread(item, 0), Some(Json::Array(_)))
}
