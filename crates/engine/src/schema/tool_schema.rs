//! A tool's own `inputSchema`, from a server's `tools/list`.

use super::{Cursor, Dialect, Document, Site, compile};
use crate::{
    json::{Json, Segment},
    yaml::{Diagnostics, Node, Source, Span},
};

pub struct ToolSchema(pub(crate) Document);

impl ToolSchema {
    /// `None` for a schema that does not compile.
    pub fn new(schema: &Json) -> Option<ToolSchema> {
        let node = Node::from_json(&Span::start_of(&Source::new("", "", "")), schema);
        compile(
            &node,
            Dialect::Foreign,
            "inputSchema".into(),
            usize::MAX,
            &mut Diagnostics::default(),
        )
        .map(ToolSchema)
    }

    /// The first key on `path` that the schema lacks, with the keys that it has there.
    pub(crate) fn lacks<'s>(&'s self, path: &'s [Segment]) -> Option<(&'s str, Vec<&'s str>)> {
        let mut site = Site::root(Cursor::root(&self.0).as_slice());
        for step in path {
            let child = site.child(step);
            // Inside an object that declares nothing, any key may be real.
            if let Segment::Key(key) = step
                && !site.declares(key)
                && (site.depth == 0 || site.declared().next().is_some())
            {
                return Some((key, site.declared().collect()));
            }
            site = child;
        }
        None
    }
}
