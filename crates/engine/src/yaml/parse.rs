//! From the parser's events to a tree, with YAML 1.2's core schema and limits on size.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use granit_parser::{Event, Parser, ScalarStyle};

use super::{Diagnostics, Kind, Node, Pair, Source, Span, scalar::resolve};
use crate::json::{Json, MAX_DEPTH, Text};

pub const MAX_FILE_BYTES: usize = 16 << 20;
/// Counted with aliases expanded, since that is what compiling costs.
const MAX_VALUES: usize = 1_000_000;

/// A node with its size and height once aliases are expanded.
#[derive(Clone)]
struct Weighed {
    node: Node,
    values: usize,
    height: usize,
}

struct Open {
    is_map: bool,
    anchor: usize,
    span: Span,
    children: Vec<Weighed>,
}

impl Node {
    /// `None` if the file cannot be read as YAML at all. Other errors leave a tree to go on with.
    pub fn parse(source: &Arc<Source>, problems: &mut Diagnostics) -> Option<Node> {
        let mut open: Vec<Open> = Vec::new();
        let mut anchors = HashMap::<usize, Weighed>::default();
        let mut root: Option<Node> = None;
        let mut values = 0;
        if source.text.len() > MAX_FILE_BYTES {
            return problems.fail(&Span::start_of(source), "the file is larger than 16 MiB");
        }
        for event in Parser::new_from_str(&source.text) {
            let (event, place) = match event {
                Ok(event) => event,
                Err(error) => {
                    let at = source
                        .text
                        .char_indices()
                        .nth(error.marker().index())
                        .map_or(source.text.len(), |it| it.0);
                    let span = Span {
                        source: source.clone(),
                        range: at..at,
                    };
                    let problem =
                        problems.error(&span, format!("not valid YAML: {}", error.info()));
                    if source
                        .text
                        .get(at..)
                        .is_some_and(|rest| rest.starts_with(['@', '*', ':', '!', '&']))
                    {
                        problem.help("a value that starts with `@`, `*` or `!`, or that holds `: `, needs quotes");
                    }
                    return None;
                }
            };
            let span = Span {
                source: source.clone(),
                range: place.byte_range().unwrap_or_default(),
            };
            if let Event::Scalar { tag: Some(_), .. }
            | Event::SequenceStart { tag: Some(_), .. }
            | Event::MappingStart { tag: Some(_), .. } = event
            {
                let range = place
                    .tag_span()
                    .and_then(|it| it.byte_range())
                    .unwrap_or(span.range.clone());
                problems
                    .error(
                        &Span {
                            source: source.clone(),
                            range,
                        },
                        "YAML reads this `!` as a tag, and tags are not allowed",
                    )
                    .help("put the whole value in quotes");
            }
            let (done, anchor) = match event {
                Event::SequenceStart {
                    anchor_id: anchor, ..
                }
                | Event::MappingStart {
                    anchor_id: anchor, ..
                } => {
                    let is_map = matches!(event, Event::MappingStart { .. });
                    open.push(Open {
                        is_map,
                        anchor,
                        span,
                        children: Vec::new(),
                    });
                    continue;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    let container = open.pop()?;
                    let anchor = container.anchor;
                    values += 1;
                    (close(container, problems), anchor)
                }
                Event::Scalar {
                    value,
                    style,
                    anchor_id,
                    ..
                } => {
                    let weight = 1 + value.len() / 32;
                    values += weight;
                    let scalar = if matches!(style, ScalarStyle::Plain { .. }) {
                        resolve(&value)
                    } else {
                        Json::from(&*value)
                    };
                    (
                        Weighed {
                            node: Node {
                                span,
                                kind: Kind::Scalar(scalar),
                            },
                            values: weight,
                            height: 0,
                        },
                        anchor_id,
                    )
                }
                Event::Alias { anchor_id, .. } => {
                    let Some(target) = anchors.get(&anchor_id) else {
                        return problems
                            .fail(&span, "this alias refers to a value that contains it");
                    };
                    values += target.values;
                    (target.clone(), 0)
                }
                _ => continue,
            };
            if values > MAX_VALUES {
                return problems.fail(
                    &done.node.span,
                    "the file holds more than 1,000,000 values, aliases expanded",
                );
            }
            if open.len() + done.height > MAX_DEPTH {
                return problems.fail(
                    &done.node.span,
                    format!("nested deeper than {MAX_DEPTH} levels"),
                );
            }
            if anchor != 0 {
                anchors.insert(anchor, done.clone());
            }
            match open.last_mut() {
                Some(parent) => parent.children.push(done),
                None if done.node.is_null() => {}
                None if root.is_some() => {
                    return problems.fail(
                        &done.node.span,
                        "a file holds one YAML document, not several",
                    );
                }
                None => root = Some(done.node),
            }
        }
        Some(root.unwrap_or(Node {
            span: Span::start_of(source),
            kind: Kind::Scalar(Json::Null),
        }))
    }
}

fn close(container: Open, problems: &mut Diagnostics) -> Weighed {
    let Open {
        is_map,
        mut span,
        children,
        ..
    } = container;
    let values = 1 + children.iter().map(|child| child.values).sum::<usize>();
    let height = 1 + children.iter().map(|child| child.height).max().unwrap_or(0);
    // Underlining a whole block helps nobody, so a container is known by its start.
    if let Some(first) = children
        .first()
        .filter(|first| first.node.span.range.start >= span.range.start)
    {
        span.range.end = first.node.span.range.end;
    }
    let children = children.into_iter().map(|child| child.node);
    let kind = if is_map {
        Kind::Map(pairs(children, problems).into())
    } else {
        Kind::List(children.collect())
    };
    Weighed {
        node: Node { span, kind },
        values,
        height,
    }
}

fn pairs(mut nodes: impl Iterator<Item = Node>, problems: &mut Diagnostics) -> Vec<Pair> {
    let (mut pairs, mut merged, mut seen) = (Vec::new(), Vec::new(), HashSet::<Text>::default());
    while let (Some(key_node), Some(value)) = (nodes.next(), nodes.next()) {
        let Some(key) = key_node.scalar().map(Json::to_plain) else {
            problems
                .error(&key_node.span, "a key must be text")
                .help("put a value that starts with `{` in quotes");
            continue;
        };
        if !seen.insert(key.clone()) {
            problems.error(&key_node.span, format!("the key `{key}` is repeated"));
        } else if key_node.span.source.text.get(key_node.span.range.clone()) == Some("<<") {
            value
                .one_or_many()
                .iter()
                .for_each(|base| merged.extend_from_slice(problems.pairs(base)));
        } else {
            pairs.push(Pair {
                key,
                key_span: key_node.span,
                value,
            });
        }
    }
    pairs.extend(
        merged
            .into_iter()
            .filter(|pair| seen.insert(pair.key.clone())),
    );
    pairs
}
