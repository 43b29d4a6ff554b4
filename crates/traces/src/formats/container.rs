//! A value that holds several messages, such as a logged request with its response.

use assay_engine::json::{Json, Text};

use super::piece::Link;
use crate::Role;

/// A conversation or a part of one, or a list of anything.
pub(crate) struct Container<'a> {
    pub(crate) name: Option<Text>,
    pub(crate) link: Link,
    pub(super) parts: Vec<Part<'a>>,
    /// Its format always has the results, so a call without one has not succeeded.
    pub(super) shows_results: bool,
    /// The members beside the messages, with their keys. They must hold no further call.
    pub(super) left_out: Vec<(&'a str, &'a Json)>,
}

/// Something in a container that is to be read.
pub(super) enum Part<'a> {
    Message(&'a Json),
    /// Content that stands without a message around it, as a system prompt does.
    Words(Role, &'a Json),
}

impl<'a> Container<'a> {
    /// A container without a name that holds these messages.
    pub(super) fn of(link: Link, messages: &'a [Json]) -> Self {
        Container {
            name: None,
            link,
            parts: messages.iter().map(Part::Message).collect(),
            shows_results: false,
            left_out: Vec::new(),
        }
    }

    /// Notes that of `holder`, only the members under `read_keys` are read.
    pub(super) fn leave_out(&mut self, holder: &'a Json, read_keys: &[&str]) {
        for (key, member) in holder.members() {
            if !read_keys.contains(&key.as_str()) {
                self.left_out.push((key, member));
            }
        }
    }
}
