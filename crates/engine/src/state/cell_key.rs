//! The name of a cell.

use std::fmt;

use crate::json::Text;

/// Where a cell is kept.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CellKey {
    /// The fingerprint of the rule that owns the cell, or [`CellKey::NO_RULE`].
    pub(crate) fingerprint: u64,
    pub(crate) slot: Slot,
    /// The text of the rule's key. Empty for the cell that stands for every key.
    pub(crate) key: Text,
    /// It belongs to no conversation.
    pub global: bool,
}

/// Which of a rule's cells for one key is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Slot {
    Main,
    Proof,
    /// Why the last command that might have made a proof did not.
    Hiding,
    /// A place in a list.
    Item(u64),
}

impl CellKey {
    /// In place of a fingerprint, for the cells of the conversation itself and of hosts.
    pub(crate) const NO_RULE: u64 = 0;

    /// In place of a fingerprint, for the lists of messages.
    pub(crate) const MESSAGES: u64 = 1;
    /// In place of a fingerprint, for what the user has said or approved.
    pub(crate) const USERS_WORDS: u64 = 2;

    /// A cell of a conversation.
    pub(crate) fn new(fingerprint: u64, slot: Slot, key: &Text) -> CellKey {
        CellKey {
            fingerprint,
            slot,
            key: key.clone(),
            global: false,
        }
    }

    /// A cell for a host's own use, apart from those of any rule.
    pub fn note(name: &str) -> CellKey {
        CellKey::new(CellKey::NO_RULE, Slot::Proof, &name.into())
    }

    /// Another cell of the same rule and key.
    pub(crate) fn in_slot(&self, slot: Slot) -> CellKey {
        CellKey {
            slot,
            ..self.clone()
        }
    }

    /// The `count` cells that follow this one in its list. None if it is in no list.
    pub fn following(&self, count: u64) -> impl Iterator<Item = CellKey> {
        let indexes = match self.slot {
            Slot::Item(index) => index + 1..index + 1 + count,
            Slot::Main | Slot::Proof | Slot::Hiding => 0..0,
        };
        indexes.map(|index| self.in_slot(Slot::Item(index)))
    }

    /// Reads what `Display` wrote.
    pub fn parse(text: &str, global: bool) -> Option<CellKey> {
        let (fingerprint, rest) = text.split_once(':')?;
        let (slot, key) = rest.split_once(':')?;
        Some(CellKey {
            fingerprint: u64::from_str_radix(fingerprint, 16).ok()?,
            slot: match slot {
                "m" => Slot::Main,
                "p" => Slot::Proof,
                "h" => Slot::Hiding,
                index => Slot::Item(index.parse().ok()?),
            },
            key: key.into(),
            global,
        })
    }
}

impl fmt::Display for CellKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let CellKey {
            fingerprint, key, ..
        } = self;
        match self.slot {
            Slot::Main => write!(f, "{fingerprint:016x}:m:{key}"),
            Slot::Proof => write!(f, "{fingerprint:016x}:p:{key}"),
            Slot::Hiding => write!(f, "{fingerprint:016x}:h:{key}"),
            Slot::Item(index) => write!(f, "{fingerprint:016x}:{index}:{key}"),
        }
    }
}
