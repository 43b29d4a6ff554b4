//! A JSON object, which keeps its members in order.
//!
//! Most objects are small and are searched by a scan. Large ones get an index, so that a call with
//! many keys does not take quadratic time.

use std::sync::Arc;

use super::{Json, Text};

/// Up to this many members, a scan finds a key faster than an index does.
const MAX_SCANNED: usize = 16;

/// The members of a JSON object, in the order in which they were written.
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

/// Most keys that are compared differ, and a look at the first byte spares the call to `memcmp`.
#[inline]
fn is_same(name: &str, key: &str) -> bool {
    name.len() == key.len() && name.as_bytes().first() == key.as_bytes().first() && name == key
}

impl Object {
    /// An object of these members. It does not check for repeated keys.
    pub(super) fn new(members: impl ExactSizeIterator<Item = (Text, Json)>) -> Object {
        if members.len() <= MAX_SCANNED {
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

    /// The keys and values, in order.
    pub fn members(&self) -> &[(Text, Json)] {
        match &self.0 {
            Members::Few(members) => members,
            Members::Many(indexed) => &indexed.members,
        }
    }

    /// The value under `key`.
    pub fn get(&self, key: &str) -> Option<&Json> {
        let member = match &self.0 {
            Members::Few(members) => members.iter().find(|(name, _)| is_same(name, key)),
            Members::Many(indexed) => indexed.members.get(*indexed.positions.get(key)?),
        };
        member.map(|(_, value)| value)
    }

    /// A number that tells this object from every other one that is alive. Clones share it.
    pub fn address(&self) -> usize {
        self.members().as_ptr().addr()
    }

    /// A key that stands twice. Whoever builds an object from outside input must ask this, and
    /// refuse the input if there is one.
    pub fn repeated_key(&self) -> Option<&Text> {
        for (position, (key, _)) in self.members().iter().enumerate() {
            let is_repeated = match &self.0 {
                Members::Few(members) => members
                    .iter()
                    .take(position)
                    .any(|(name, _)| is_same(name, key)),
                Members::Many(indexed) => indexed.positions.get(key) != Some(&position),
            };
            if is_repeated {
                return Some(key);
            }
        }
        None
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
