//! The state of a conversation: small values under keys, whatever store holds them.
//!
//! Stores keep a [`CellKey`] as its `Display` text and a [`Cell`] in its serde form. Both are a stored
//! format: a change to either needs a new format version and a migration.

use std::fmt;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

mod records;
pub(crate) use records::{Charge, Debt, Guard, Instant, Log, Proof, Roster, Tally, Total};

use crate::{
    Halt,
    json::{Json, Text},
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CellKey {
    pub(crate) fingerprint: u64,
    pub(crate) slot: Slot,
    /// The rule's key. Empty for the cell that stands for every key.
    pub(crate) key: Text,
    /// It belongs to no conversation.
    pub global: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Slot {
    Main,
    Proof,
    Item(u64),
}

impl CellKey {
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
        CellKey::new(0, Slot::Proof, &name.into())
    }
}

impl fmt::Display for CellKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.slot {
            Slot::Main => write!(f, "{:016x}:m:{}", self.fingerprint, self.key),
            Slot::Proof => write!(f, "{:016x}:p:{}", self.fingerprint, self.key),
            Slot::Item(index) => write!(f, "{:016x}:{index}:{}", self.fingerprint, self.key),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Cell(Content);

/// One of the kinds of value that a cell can hold.
pub(crate) trait Stored: Sized {
    fn wrap(self) -> Cell;
    fn unwrap_from(cell: Cell) -> Option<Self>;
}

macro_rules! contents {
    ($($name:ident($kind:ty)),*) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(rename_all = "lowercase")]
        enum Content {
            $($name($kind)),*
        }

        $(impl Stored for $kind {
            fn wrap(self) -> Cell {
                Cell(Content::$name(self))
            }

            fn unwrap_from(cell: Cell) -> Option<Self> {
                if let Content::$name(content) = cell.0 { Some(content) } else { None }
            }
        })*
    };
}

contents!(
    Flag(bool),
    Value(Json),
    Guard(Guard),
    Proof(Proof),
    Total(Total),
    Charge(Charge),
    Debt(Debt),
    Log(Log),
    Roster(Roster)
);

impl Cell {
    pub fn from_note(note: Json) -> Cell {
        note.wrap()
    }

    pub fn into_note(self) -> Option<Json> {
        Json::unwrap_from(self)
    }
}

pub trait Cells {
    fn get(&self, key: &CellKey) -> Result<Option<Cell>, Halt>;
}

pub trait CellsMut: Cells {
    /// `None` deletes the cell.
    fn put(&mut self, key: CellKey, cell: Option<Cell>);
}

pub(crate) fn load<T: Stored>(cells: &dyn Cells, key: &CellKey) -> Result<Option<T>, Halt> {
    cells
        .get(key)?
        .map(|cell| T::unwrap_from(cell).ok_or(Halt::Store))
        .transpose()
}

pub(crate) fn update<T: Stored + Default, R>(
    cells: &mut dyn CellsMut,
    key: CellKey,
    change: impl FnOnce(&mut T) -> R,
) -> Result<R, Halt> {
    let mut content = load(cells, &key)?.unwrap_or_default();
    let result = change(&mut content);
    cells.put(key, Some(content.wrap()));
    Ok(result)
}

/// For a caller who brought no history: a decision that reads any halts.
pub struct NoHistory;

impl Cells for NoHistory {
    fn get(&self, _: &CellKey) -> Result<Option<Cell>, Halt> {
        Err(Halt::NoHistory)
    }
}

/// Cells in memory.
#[derive(Clone, Debug, Default)]
pub struct State(HashMap<CellKey, Cell>);

impl State {
    pub fn cell_count(&self) -> usize {
        self.0.len()
    }
}

impl Cells for State {
    fn get(&self, key: &CellKey) -> Result<Option<Cell>, Halt> {
        Ok(self.0.get(key).cloned())
    }
}

impl CellsMut for State {
    fn put(&mut self, key: CellKey, cell: Option<Cell>) {
        match cell {
            Some(cell) => self.0.insert(key, cell),
            None => self.0.remove(&key),
        };
    }
}

pub type Effects = HashMap<CellKey, Option<Cell>>;

/// Changes laid over a store's cells, for the store to commit whole or not at all.
#[derive(Clone)]
pub struct Draft<'a> {
    base: &'a dyn Cells,
    pub effects: Effects,
}

impl<'a> Draft<'a> {
    pub fn new(base: &'a dyn Cells) -> Self {
        Draft {
            base,
            effects: Effects::default(),
        }
    }
}

impl Cells for Draft<'_> {
    fn get(&self, key: &CellKey) -> Result<Option<Cell>, Halt> {
        self.effects
            .get(key)
            .map_or_else(|| self.base.get(key), |cell| Ok(cell.clone()))
    }
}

impl CellsMut for Draft<'_> {
    fn put(&mut self, key: CellKey, cell: Option<Cell>) {
        self.effects.insert(key, cell);
    }
}

pub(crate) fn instant(call: &crate::Call) -> Option<Instant> {
    call.time.map(jiff::Timestamp::as_microsecond)
}

pub(crate) fn is_within(window: jiff::SignedDuration, then: Instant, now: Instant) -> bool {
    i128::from(now) - i128::from(then) < window.as_micros()
}
