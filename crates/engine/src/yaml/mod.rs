//! YAML as written: a tree that keeps source positions, and the means to read it and report on it.
//!
//! Serde stops at the first error and loses positions, so policies and suites are read from this tree.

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

#[derive(Clone, Debug)]
pub struct Node {
    pub span: Span,
    pub(crate) kind: Kind,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Scalar(Json),
    List(Arc<[Node]>),
    Map(Arc<[Pair]>),
}

#[derive(Clone, Debug)]
pub(crate) struct Pair {
    pub(crate) key: Text,
    pub(crate) key_span: Span,
    pub(crate) value: Node,
}

impl Node {
    /// A map that was not written as such, like the policy that a suite's assertion stands for.
    pub fn map<'k>(span: &Span, members: impl IntoIterator<Item = (&'k str, Node)>) -> Node {
        let pairs = members.into_iter().map(|(key, value)| Pair {
            key: key.into(),
            key_span: span.clone(),
            value,
        });
        Node {
            span: span.clone(),
            kind: Kind::Map(pairs.collect()),
        }
    }

    pub(crate) fn from_json(span: &Span, value: &Json) -> Node {
        let kind = match value {
            Json::Object(object) => {
                return Node::map(
                    span,
                    object
                        .members()
                        .iter()
                        .map(|(key, it)| (key.as_str(), Node::from_json(span, it))),
                );
            }
            Json::Array(items) => Kind::List(
                items
                    .iter()
                    .map(|item| Node::from_json(span, item))
                    .collect(),
            ),
            scalar => Kind::Scalar(scalar.clone()),
        };
        Node {
            span: span.clone(),
            kind,
        }
    }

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

    pub fn scalar(&self) -> Option<&Json> {
        if let Kind::Scalar(value) = &self.kind {
            Some(value)
        } else {
            None
        }
    }

    pub(crate) fn pairs(&self) -> &[Pair] {
        if let Kind::Map(pairs) = &self.kind {
            pairs
        } else {
            &[]
        }
    }

    pub(crate) fn is_map(&self) -> bool {
        matches!(self.kind, Kind::Map(_))
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Scalar(Json::Null))
    }

    /// The deepest node on the way to a JSON pointer.
    pub(crate) fn nearest(&self, pointer: &str) -> &Node {
        let mut node = self;
        for step in pointer.split('/').skip(1).map(crate::json::unescape) {
            let child = match &node.kind {
                Kind::List(items) => step.parse().ok().and_then(|index: usize| items.get(index)),
                _ => node.get(&step),
            };
            let Some(child) = child else { break };
            node = child;
        }
        node
    }
}
