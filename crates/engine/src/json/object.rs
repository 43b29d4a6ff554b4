//! A JSON object, which keeps its members in order.
//!
//! Most objects are small and are searched by a scan. Large ones get an index, so that a call with
//! many keys does not take quadratic time.
//!
//! Readers of traces ask each object for dozens of keys that it lacks. So a small object has a
//! filter, with one bit set for each of its keys, and a key whose bit is clear needs no scan.

use std::sync::Arc;

use super::{Json, Text};

/// Up to this many members, a scan finds a key faster than an index does.
const MAX_SCANNED: usize = 16;

/// The members of a JSON object, in the order in which they were written.
#[derive(Clone, Debug)]
pub struct Object(Members);

#[derive(Clone, Debug)]
enum Members {
    Few {
        members: Arc<[(Text, Json)]>,
        filter: u64,
    },
    Many(Arc<Indexed>),
}

#[derive(Debug)]
struct Indexed {
    members: Box<[(Text, Json)]>,
    positions: foldhash::HashMap<Text, usize>,
}

/// The bit that stands for `key` in a filter. Other keys may share it.
#[inline]
fn filter_bit(key: &str) -> u64 {
    let first = key.bytes().next().unwrap_or(0);
    let last = key.bytes().next_back().unwrap_or(0);
    1 << ((key.len() * 11 + usize::from(first) * 5 + usize::from(last)) % 64)
}

/// `name == key`, without the call to `memcmp` for keys of the usual lengths. Their two ends cover
/// them whole.
#[inline]
fn is_same(name: &str, key: &str) -> bool {
    let (name, key) = (name.as_bytes(), key.as_bytes());
    if name.len() != key.len() {
        return false;
    }
    match key.len() {
        2..4 => have_same_ends::<2>(name, key),
        4..8 => have_same_ends::<4>(name, key),
        8..=16 => have_same_ends::<8>(name, key),
        _ => name == key,
    }
}

#[inline]
fn have_same_ends<const BYTES: usize>(name: &[u8], key: &[u8]) -> bool {
    name.first_chunk::<BYTES>() == key.first_chunk()
        && name.last_chunk::<BYTES>() == key.last_chunk()
}

impl Object {
    /// An object of these members. It does not check for repeated keys.
    pub(super) fn new(members: impl ExactSizeIterator<Item = (Text, Json)>) -> Object {
        if members.len() <= MAX_SCANNED {
            let members: Arc<[_]> = members.collect();
            let mut filter = 0;
            for (key, _) in members.iter() {
                filter |= filter_bit(key);
            }
            return Object(Members::Few { members, filter });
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
            Members::Few { members, .. } => members,
            Members::Many(indexed) => &indexed.members,
        }
    }

    /// The value under `key`.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Json> {
        match &self.0 {
            Members::Few { filter, .. } if filter & filter_bit(key) == 0 => None,
            _ => self.search(key),
        }
    }

    fn search(&self, key: &str) -> Option<&Json> {
        let member = match &self.0 {
            Members::Few { members, .. } => members.iter().find(|(name, _)| is_same(name, key)),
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
        let mut earlier_filter = 0;
        for (position, (key, _)) in self.members().iter().enumerate() {
            let is_repeated = match &self.0 {
                Members::Few { members, .. } => {
                    let mut earlier = members.iter().take(position);
                    let may_be_earlier = earlier_filter & filter_bit(key) != 0;
                    earlier_filter |= filter_bit(key);
                    may_be_earlier && earlier.any(|(name, _)| is_same(name, key))
                }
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

#[test]
fn keys_that_differ_in_one_byte_are_told_apart() {
    for length in 1..=40 {
        let key = "k".repeat(length);
        for position in 0..length {
            let mut other = key.clone();
            other.replace_range(position..=position, "x");
            let object_of = |keys: &[&str]| {
                Object::new(keys.iter().map(|key| (Text::new(key), Json::from(*key))))
            };
            assert_eq!(object_of(&[&key]).get(&other), None);
            let both = object_of(&[&key, &other]);
            assert_eq!(both.get(&other), Some(&Json::from(other.as_str())));
            assert_eq!(both.repeated_key(), None);
            assert_eq!(
                object_of(&[&key, &other, &key]).repeated_key().unwrap(),
                &key
            );
        }
    }
}
