//! From the parser's events to a tree.
//!
//! Aliases let a small file stand for a huge value, so the limits on size and depth are counted
//! with aliases expanded.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use granit_parser::{Event, Parser, ScalarStyle, ScanError};

use super::{Diagnostics, Kind, Node, Pair, Source, Span, scalar};
use crate::json::{Json, MAX_DEPTH, Text};

/// The size of the largest file that is read.
pub const MAX_FILE_BYTES: usize = 16 << 20;
/// The most values in one file, with aliases expanded, since that is what compiling costs.
const MAX_VALUES: usize = 1_000_000;
/// A long scalar counts as one more value for every so many bytes.
const BYTES_PER_VALUE: usize = 32;
/// The parser's anchor id for a node that has no anchor.
const NO_ANCHOR: usize = 0;

impl Node {
    /// Parses a file. Gives `None` if it cannot be read as YAML at all; other errors leave a tree
    /// to go on with.
    pub fn parse(source: &Arc<Source>, problems: &mut Diagnostics) -> Option<Node> {
        if source.text.len() > MAX_FILE_BYTES {
            return problems.fail(&Span::start_of(source), "the file is larger than 16 MiB");
        }
        let mut builder = TreeBuilder::default();
        for event in Parser::new_from_str(&source.text) {
            let (event, place) = match event {
                Ok(event) => event,
                Err(error) => {
                    report_syntax_error(source, &error, problems);
                    return None;
                }
            };
            let span = Span::new(source, place.byte_range().unwrap_or_default());
            if has_tag(&event) {
                let tag = place.tag_span().and_then(|tag| tag.byte_range());
                let tag = Span::new(source, tag.unwrap_or(span.range.clone()));
                problems
                    .error(
                        &tag,
                        "YAML reads this `!` as a tag, and tags are not allowed",
                    )
                    .help("put the whole value in quotes");
            }
            if let Err(ParseAbandoned) = builder.read(event, span, problems) {
                return None;
            }
        }
        Some(
            builder
                .root
                .unwrap_or(Node::new(Span::start_of(source), Kind::Scalar(Json::Null))),
        )
    }
}

fn report_syntax_error(source: &Arc<Source>, error: &ScanError, problems: &mut Diagnostics) {
    // The parser counts characters, and a span counts bytes.
    let offset = match source.text.char_indices().nth(error.marker().index()) {
        Some((offset, _)) => offset,
        None => source.text.len(),
    };
    let span = Span::new(source, offset..offset);
    let problem = problems.error(&span, format!("not valid YAML: {}", error.info()));
    let rest = source.text.get(offset..).unwrap_or_default();
    if rest.starts_with(['@', '*', ':', '!', '&']) {
        problem.help("a value that starts with `@`, `*` or `!`, or that holds `: `, needs quotes");
    }
}

fn has_tag(event: &Event) -> bool {
    matches!(
        event,
        Event::Scalar { tag: Some(_), .. }
            | Event::SequenceStart { tag: Some(_), .. }
            | Event::MappingStart { tag: Some(_), .. }
    )
}

/// A finished node, with its size and height once aliases are expanded.
#[derive(Clone)]
struct MeasuredNode {
    node: Node,
    values: usize,
    height: usize,
}

/// A list or map whose end has yet to come.
struct OpenContainer {
    is_map: bool,
    anchor: usize,
    span: Span,
    /// In a map, keys and values take turns.
    children: Vec<MeasuredNode>,
}

/// Says that the parse cannot go on. The reason has been reported.
struct ParseAbandoned;

fn give_up(span: &Span, reason: impl Into<String>, problems: &mut Diagnostics) -> ParseAbandoned {
    problems.error(span, reason);
    ParseAbandoned
}

/// A tree under construction.
#[derive(Default)]
struct TreeBuilder {
    /// The innermost container is last.
    open: Vec<OpenContainer>,
    anchors: HashMap<usize, MeasuredNode>,
    root: Option<Node>,
    /// The count so far, to hold against [`MAX_VALUES`].
    values: usize,
}

impl TreeBuilder {
    fn read(
        &mut self,
        event: Event,
        span: Span,
        problems: &mut Diagnostics,
    ) -> Result<(), ParseAbandoned> {
        match event {
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                self.open.push(OpenContainer {
                    is_map: matches!(event, Event::MappingStart { .. }),
                    anchor: anchor_id,
                    span,
                    children: Vec::new(),
                });
                Ok(())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let container = self.open.pop().ok_or(ParseAbandoned)?;
                let anchor = container.anchor;
                // Its children were counted as they came.
                self.values += 1;
                self.add(container.close(problems), anchor, problems)
            }
            Event::Scalar {
                value,
                style,
                anchor_id,
                ..
            } => {
                let scalar = measure_scalar(&value, style, span);
                self.values += scalar.values;
                self.add(scalar, anchor_id, problems)
            }
            Event::Alias { anchor_id, .. } => {
                let Some(target) = self.anchors.get(&anchor_id).cloned() else {
                    let reason = "this alias refers to a value that contains it";
                    return Err(give_up(&span, reason, problems));
                };
                self.values += target.values;
                self.add(target, NO_ANCHOR, problems)
            }
            _ => Ok(()),
        }
    }

    /// Checks the limits, and gives a finished node to its container or makes it the root.
    fn add(
        &mut self,
        finished: MeasuredNode,
        anchor: usize,
        problems: &mut Diagnostics,
    ) -> Result<(), ParseAbandoned> {
        let span = &finished.node.span;
        if self.values > MAX_VALUES {
            let reason = "the file holds more than 1,000,000 values, aliases expanded";
            return Err(give_up(span, reason, problems));
        }
        if self.open.len() + finished.height > MAX_DEPTH {
            let reason = format!("nested deeper than {MAX_DEPTH} levels");
            return Err(give_up(span, reason, problems));
        }
        if anchor != NO_ANCHOR {
            self.anchors.insert(anchor, finished.clone());
        }
        if let Some(parent) = self.open.last_mut() {
            parent.children.push(finished);
        } else if !finished.node.is_null() {
            // An empty document, such as a stray `---` makes, does not count as one.
            if self.root.is_some() {
                let reason = "a file holds one YAML document, not several";
                return Err(give_up(span, reason, problems));
            }
            self.root = Some(finished.node);
        }
        Ok(())
    }
}

fn measure_scalar(text: &str, style: ScalarStyle, span: Span) -> MeasuredNode {
    let value = match style {
        ScalarStyle::Plain { .. } => scalar::resolve(text),
        _ => Json::from(text),
    };
    MeasuredNode {
        node: Node::new(span, Kind::Scalar(value)),
        values: 1 + text.len() / BYTES_PER_VALUE,
        height: 0,
    }
}

impl OpenContainer {
    fn close(self, problems: &mut Diagnostics) -> MeasuredNode {
        let children = self.children;
        let values = 1 + children.iter().map(|child| child.values).sum::<usize>();
        let height = 1 + children.iter().map(|child| child.height).max().unwrap_or(0);
        // Underlining a whole block helps nobody, so a container's span ends with its first child.
        // A child that is an alias has the span of its anchor, which lies earlier.
        let mut span = self.span;
        if let Some(first) = children.first()
            && first.node.span.range.start >= span.range.start
        {
            span.range.end = first.node.span.range.end;
        }
        let nodes = children.into_iter().map(|child| child.node);
        let kind = if self.is_map {
            Kind::Map(pair_up(nodes, problems).into())
        } else {
            Kind::List(nodes.collect())
        };
        MeasuredNode {
            node: Node::new(span, kind),
            values,
            height,
        }
    }
}

/// The members of a map, from its keys and values in turn, with `<<` merges applied.
fn pair_up(mut nodes: impl Iterator<Item = Node>, problems: &mut Diagnostics) -> Vec<Pair> {
    let mut pairs = Vec::new();
    let mut merged = Vec::new();
    let mut seen = HashSet::<Text>::default();
    while let (Some(key_node), Some(value)) = (nodes.next(), nodes.next()) {
        let Some(key) = key_node.scalar().map(Json::to_plain) else {
            problems
                .error(&key_node.span, "a key must be text")
                .help("put a value that starts with `{` in quotes");
            continue;
        };
        let key_span = key_node.span;
        if !seen.insert(key.clone()) {
            problems.error(&key_span, format!("the key `{key}` is repeated"));
        } else if key_span.written() == Some("<<") {
            for base in value.one_or_many() {
                merged.extend_from_slice(problems.pairs(base));
            }
        } else {
            pairs.push(Pair {
                key,
                key_span,
                value,
            });
        }
    }
    // The map's own keys win over merged ones, and an earlier merge wins over a later one.
    for pair in merged {
        if seen.insert(pair.key.clone()) {
            pairs.push(pair);
        }
    }
    pairs
}
