//! Going through the pages of a `tools/list`, whose server may never come to an end.

use std::io;

use assay_engine::{json::Json, object};
use foldhash::HashSet;

use crate::{frame, http::upstream::MAX_ANSWER_BYTES};

const MAX_PAGES: usize = 10_000;

/// A listing under way.
#[derive(Default)]
pub(crate) struct Pages {
    /// The tools so far.
    pub(crate) tools: Vec<Json>,
    /// The cursor of the next page. An empty text is a cursor like any other.
    cursor: Option<Json>,
    cursors_seen: HashSet<String>,
    bytes: usize,
}

impl Pages {
    /// The request for the next page. `meta` is what a modern request must carry.
    pub(crate) fn request(&self, id: impl Into<Json>, meta: Option<&Json>) -> Json {
        let params = object! { "cursor" => self.cursor.as_ref(), "_meta" => meta };
        frame::request(id, "tools/list", params)
    }

    /// Takes the response to that request, and says whether it was the last page.
    pub(crate) fn add(&mut self, response: &Json) -> io::Result<bool> {
        let page = response.get("result").unwrap_or(&Json::Null);
        let Some(listed) = page.get("tools").and_then(Json::as_array) else {
            let error = response.get("error").unwrap_or(response);
            return Err(io::Error::other(format!("`tools/list` failed: {error}")));
        };
        self.tools.extend_from_slice(listed);
        self.bytes += page.size(MAX_ANSWER_BYTES);
        self.cursor = page.given("nextCursor").cloned();
        let Some(cursor) = &self.cursor else {
            return Ok(true);
        };
        if !self.cursors_seen.insert(cursor.to_text()) {
            return Err(io::Error::other(
                "`tools/list` never ends: the server gives the same cursor again in `nextCursor`",
            ));
        }
        if self.cursors_seen.len() >= MAX_PAGES || self.bytes > MAX_ANSWER_BYTES {
            return Err(io::Error::other(
                "`tools/list` may have at most 10,000 pages and 256 MiB",
            ));
        }
        Ok(false)
    }
}
