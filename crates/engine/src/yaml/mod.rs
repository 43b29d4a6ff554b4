//! YAML as written: a tree that keeps source positions, and the means to read it and report on it.
//!
//! Serde stops at the first error and loses positions, so policies and suites are read from this
//! tree.

mod diagnostic;
mod parse;
mod reader;
mod scalar;
mod source;

use std::sync::Arc;

pub use diagnostic::{Diagnostic, Diagnostics};
pub use parse::MAX_FILE_BYTES;
pub use reader::{Fields, Key};
pub use source::{Source, Span};

use crate::json::{Json, Text};

/// A value, with the place where it was written. Aliases and merges are already resolved.
#[derive(Clone, Debug)]
pub struct Node {
    pub span: Span,
    pub(crate) kind: Kind,
    /// The text that was written, if the values of parameters have been put into it.
    pub(crate) unfilled: Option<Text>,
}

/// What a node holds.
#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Scalar(Json),
    List(Arc<[Node]>),
    Map(Arc<[Pair]>),
}

/// One member of a map.
#[derive(Clone, Debug)]
pub(crate) struct Pair {
    pub(crate) key: Text,
    pub(crate) key_span: Span,
    pub(crate) value: Node,
}

impl Node {
    /// A value that is as it was written.
    pub(crate) fn new(span: Span, kind: Kind) -> Node {
        Node {
            span,
            kind,
            unfilled: None,
        }
    }

    /// A map that was not written as such, like the policy that a suite's assertion stands for.
    pub fn map<'k>(span: &Span, members: impl IntoIterator<Item = (&'k str, Node)>) -> Node {
        let pairs = members.into_iter().map(|(key, value)| Pair {
            key: key.into(),
            key_span: span.clone(),
            value,
        });
        Node::new(span.clone(), Kind::Map(pairs.collect()))
    }

    /// The tree of a JSON value, with every node at `span`.
    pub(crate) fn from_json(span: &Span, value: &Json) -> Node {
        let child = |value| Node::from_json(span, value);
        let kind = match value {
            Json::Object(object) => {
                let members = object.members().iter();
                return Node::map(
                    span,
                    members.map(|(key, value)| (key.as_str(), child(value))),
                );
            }
            Json::Array(items) => Kind::List(items.iter().map(child).collect()),
            scalar => Kind::Scalar(scalar.clone()),
        };
        Node::new(span.clone(), kind)
    }

    /// Its value, without the positions.
    pub fn to_json(&self) -> Json {
        match &self.kind {
            Kind::Scalar(value) => value.clone(),
            Kind::List(items) => Json::list(items.iter().map(Node::to_json)),
            Kind::Map(pairs) => pairs
                .iter()
                .map(|pair| (pair.key.clone(), pair.value.to_json()))
                .collect(),
        }
    }

    /// The node under `key`, if this is a map that has one.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.pairs()
            .iter()
            .find(|pair| pair.key == key)
            .map(|pair| &pair.value)
    }

    /// The items of a list, nothing for null, and anything else as a list of one.
    pub fn one_or_many(&self) -> &[Node] {
        match &self.kind {
            Kind::List(items) => items,
            Kind::Scalar(Json::Null) => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// The items under `key`, as [`Node::one_or_many`] gives them; none if the key is absent.
    pub(crate) fn items(&self, key: &str) -> &[Node] {
        self.get(key).map(Node::one_or_many).unwrap_or_default()
    }

    /// Its value, unless it is a list or map.
    pub fn scalar(&self) -> Option<&Json> {
        match &self.kind {
            Kind::Scalar(value) => Some(value),
            _ => None,
        }
    }

    /// The members of a map. Any other node has none.
    pub(crate) fn pairs(&self) -> &[Pair] {
        match &self.kind {
            Kind::Map(pairs) => pairs,
            _ => &[],
        }
    }

    /// Whether it is a map.
    pub(crate) fn is_map(&self) -> bool {
        matches!(self.kind, Kind::Map(_))
    }

    /// Whether it is null, which is also what a key without a value holds.
    pub(crate) fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Scalar(Json::Null))
    }

    /// The deepest node on the way to a JSON pointer.
    pub(crate) fn nearest(&self, pointer: &str) -> &Node {
        let mut node = self;
        for segment in pointer.split('/').skip(1).map(crate::json::unescape) {
            let child = match &node.kind {
                Kind::List(items) => segment
                    .parse()
                    .ok()
                    .and_then(|index: usize| items.get(index)),
                _ => node.get(&segment),
            };
            let Some(child) = child else { break };
            node = child;
        }
        node
    }
}
