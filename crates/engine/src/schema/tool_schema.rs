//! A tool's own `inputSchema`, from a server's `tools/list`.

use super::{Author, Cursor, Dialect, Document, Site, compile, foreign};
use crate::{
    json::{Json, Segment},
    yaml::{Diagnostics, Node, Source, Span},
};

/// The compiled schema that a server publishes for the arguments of one tool.
pub struct ToolSchema(pub(crate) Document);

impl ToolSchema {
    /// Compiles an `inputSchema`, or returns `None` if no part of it can be used.
    pub fn new(schema: &Json) -> Option<ToolSchema> {
        let nowhere = Span::start_of(&Source::new("", "", ""));
        let root = Node::from_json(&nowhere, &foreign::standardize(schema));
        let rule = "inputSchema".into();
        let mut ignored = Diagnostics::default();
        compile(
            &root,
            Dialect::Foreign,
            rule,
            Author::Tool,
            None,
            &mut ignored,
        )
        .map(ToolSchema)
    }

    /// The JSON pointers of the parts that could not be compiled, and are not used.
    pub fn parts_set_aside(&self) -> Vec<&str> {
        let set_aside = self.0.shapes.iter().filter(|shape| shape.is_set_aside());
        set_aside.map(|shape| shape.pointer.as_str()).collect()
    }

    /// The first key on `path` that the schema lacks, with the keys that it has there.
    pub(crate) fn lacks<'s>(&'s self, path: &'s [Segment]) -> Option<(&'s str, Vec<&'s str>)> {
        let mut site = Site::root(Cursor::root(&self.0).as_slice());
        for segment in path {
            // Inside an object that declares nothing, any key may be real.
            if let Segment::Key(key) = segment
                && !site.declares(key)
                && (site.depth == 0 || site.declared().next().is_some())
            {
                return Some((key, site.declared().collect()));
            }
            site = site.child(segment);
        }
        None
    }
}
