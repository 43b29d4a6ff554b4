//! What a running call keeps other calls from reading.

use super::{
    access::Cells,
    cell::{Cell, Content},
    cell_key::CellKey,
    key_text::EVERY_KEY,
};
use crate::meter::Halt;

/// One record of a fact, or one list of `calls(…)`, that cannot be read until a running call ends.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Hold(pub(crate) CellKey);

impl Hold {
    /// Whether the calls that held it have all ended.
    pub(crate) fn is_released(&self, cells: &dyn Cells) -> Result<bool, Halt> {
        let every_key = CellKey {
            key: EVERY_KEY,
            ..self.0.clone()
        };
        for key in [&self.0, &every_key] {
            let is_held = match cells.get(key)? {
                Some(Cell(Content::Voiding(voiding))) => voiding.is_under_way(),
                Some(Cell(Content::CallLog(log))) => log.running > 0,
                _ => false,
            };
            if is_held {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
