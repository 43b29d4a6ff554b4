//! The state of a conversation: small values, called cells, under keys, whatever store holds them.
//!
//! No rule rescans history. Each keeps a cell for each key that it has met, so a decision reads a
//! few cells however long the conversation is.
//!
//! Stores keep a [`CellKey`] as its `Display` text and a [`Cell`] in its serde form. Both are a
//! stored format: a change to either needs a new format version and a migration.

mod access;
mod cell;
mod cell_key;
pub(crate) mod dated_charges;
mod expiry;
mod footprint;
mod format_1;
mod hold;
pub(crate) mod key_text;
mod records;
mod roster;
pub(crate) mod time;

pub use access::{Cells, CellsMut, Draft, Effects, NoHistory, State};
pub(crate) use access::{load, load_ahead, update};
pub use cell::Cell;
pub(crate) use cell::Stored;
pub use cell_key::CellKey;
pub(crate) use cell_key::Slot;
pub use expiry::expire;
pub use format_1::migrate_format_1;
pub use hold::Hold;
pub(crate) use records::{CallLog, Charge, Debt, Proof, Sighting, Total, Voiding};
pub use roster::Notice;
pub(crate) use roster::{
    Absence, CallRecord, Course, Kept, OpenEntry, Roster, Stamp, Status, Tallies, Tally, Untold,
};
