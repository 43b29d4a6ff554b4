//! A tool's own `inputSchema`, from a server's `tools/list`.

use super::{Cursor, Dialect, Document, Site, compile};
use crate::{
    json::{Json, Segment},
    yaml::{Diagnostics, Node, Source, Span},
};

/// The compiled schema that a server publishes for the arguments of one tool.
pub struct ToolSchema(pub(crate) Document);

impl ToolSchema {
    /// Compiles an `inputSchema`, or returns `None` if it is not a valid schema.
    pub fn new(schema: &Json) -> Option<ToolSchema> {
        /// The schema belongs to no `tools` entry, so it shares types and consent with none.
        const NO_ENTRY: usize = usize::MAX;

        let nowhere = Span::start_of(&Source::new("", "", ""));
        let root = Node::from_json(&nowhere, schema);
        let rule = "inputSchema".into();
        let mut ignored = Diagnostics::default();
        compile(&root, Dialect::Foreign, rule, NO_ENTRY, &mut ignored).map(ToolSchema)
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
