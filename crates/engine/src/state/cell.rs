//! A cell: any one of the values that can be stored.

use serde::{Deserialize, Serialize};

use super::{
    records::{CallLog, Charge, Debt, Proof, Total, Voiding},
    roster::{CallRecord, Roster},
    time::Micros,
};
use crate::json::Json;

/// A stored value. Only the engine looks inside.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Cell(pub(super) Content);

/// One of the kinds of value that a cell can hold.
pub(crate) trait Stored: Sized {
    fn into_cell(self) -> Cell;
    /// `None` if the cell holds another kind.
    fn from_cell(cell: Cell) -> Option<Self>;
}

macro_rules! contents {
    ($($name:ident($kind:ty) = $stored_name:literal,)*) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub(super) enum Content {
            $(#[serde(rename = $stored_name)] $name($kind),)*
        }

        $(impl Stored for $kind {
            fn into_cell(self) -> Cell {
                Cell(Content::$name(self))
            }

            fn from_cell(cell: Cell) -> Option<Self> {
                if let Content::$name(content) = cell.0 { Some(content) } else { None }
            }
        })*
    };
}

contents! {
    Flag(bool) = "flag",
    Count(u64) = "count",
    Value(Json) = "value",
    Voiding(Voiding) = "guard",
    Proof(Proof) = "proof",
    Total(Total) = "total",
    Charge(Charge) = "charge",
    Debt(Debt) = "debt",
    CallLog(CallLog) = "log",
    Roster(Box<Roster>) = "conversation",
    CallRecord(Box<CallRecord>) = "call",
}

impl Cell {
    /// A cell for [`super::CellKey::note`].
    pub fn from_note(note: Json) -> Cell {
        note.into_cell()
    }

    /// What [`Cell::from_note`] was given.
    pub fn into_note(self) -> Option<Json> {
        Json::from_cell(self)
    }

    /// From when the cell bears on no decision, in microseconds since 1970. The store then calls
    /// [`super::expire`] for it, and need not be punctual.
    pub fn expires(&self) -> Option<Micros> {
        match &self.0 {
            Content::Voiding(voiding) => voiding.expires,
            Content::Proof(proof) => proof.expires,
            Content::Total(total) => total.expires,
            Content::CallRecord(record) => record.expires,
            _ => None,
        }
    }
}
