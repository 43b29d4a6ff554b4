//! The members of an object.

use std::sync::Arc;

use super::{Json, Text};

/// Up to this many members, a scan finds a key faster than an index does.
const SCANNED: usize = 16;

#[derive(Clone, Debug)]
pub struct Object(Members);

#[derive(Clone, Debug)]
enum Members {
    Few(Arc<[(Text, Json)]>),
    Many(Arc<Indexed>),
}

#[derive(Debug)]
struct Indexed {
    members: Box<[(Text, Json)]>,
    positions: foldhash::HashMap<Text, usize>,
}

impl Object {
    pub(super) fn new(members: impl ExactSizeIterator<Item = (Text, Json)>) -> Object {
        if members.len() <= SCANNED {
            return Object(Members::Few(members.collect()));
        }
        let members: Box<[_]> = members.collect();
        let positions = members
            .iter()
            .enumerate()
            .map(|(position, (key, _))| (key.clone(), position))
            .collect();
        Object(Members::Many(Arc::new(Indexed { members, positions })))
    }

    pub fn members(&self) -> &[(Text, Json)] {
        match &self.0 {
            Members::Few(members) => members,
            Members::Many(indexed) => &indexed.members,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Json> {
        let member = match &self.0 {
            Members::Few(members) => members.iter().find(|(name, _)| name == key),
            Members::Many(indexed) => indexed.members.get(*indexed.positions.get(key)?),
        };
        member.map(|(_, value)| value)
    }

    /// Tells this object from every other one that is alive.
    pub fn address(&self) -> usize {
        self.members().as_ptr().addr()
    }

    /// A key that stands twice, which only an object under construction can have.
    pub fn repeated_key(&self) -> Option<&Text> {
        let shadowed = |(key, value): &&(Text, Json)| {
            self.get(key)
                .is_some_and(|found| !std::ptr::eq(found, value))
        };
        self.members().iter().find(shadowed).map(|(key, _)| key)
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Object) -> bool {
        self.members().len() == other.members().len()
            && self
                .members()
                .iter()
                .all(|(key, value)| other.get(key) == Some(value))
    }
}
