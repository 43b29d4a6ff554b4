//! The text that one source has given so far.
//!
//! Passages are packed into cells of some size, since a search costs more for each cell than for
//! each byte.

use crate::{
    json::Json,
    meter::{Halt, Meter},
    origins::{Needle, Passage},
    state::{
        CellKey, Cells, CellsMut, Slot, Stored,
        key_text::{EVERY_KEY, exact},
        load, load_ahead,
    },
};

/// A cell takes further passages up to this size. Each that is added writes the cell anew.
const PACKED_BYTES: usize = 8 * 1024;

/// A source's text, by the fingerprint that names its cells.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct TrustedText(pub(crate) u64);

impl TrustedText {
    /// The user's and the system's messages, and the values that a person has approved.
    pub(crate) const USER: TrustedText = TrustedText(CellKey::USERS_WORDS);

    fn cell(self, slot: Slot) -> CellKey {
        CellKey::new(self.0, slot, &EVERY_KEY)
    }

    /// The cell that says that a person has approved a value. That vouches for no part of it.
    pub(super) fn approval_of(self, value: &Needle) -> CellKey {
        CellKey::new(self.0, Slot::Proof, &exact(&[&value.identity()]))
    }

    fn cell_count(self, cells: &dyn Cells) -> Result<u64, Halt> {
        Ok(load(cells, &self.cell(Slot::Main))?.unwrap_or(0))
    }

    /// Adds a passage.
    pub(super) fn add(self, passage: &Passage, cells: &mut dyn CellsMut) -> Result<(), Halt> {
        if passage.is_empty() {
            return Ok(());
        }
        let count = self.cell_count(cells)?;
        if let Some(last) = count
            .checked_sub(1)
            .map(|index| self.cell(Slot::Item(index)))
            && let Some(Json::String(packed)) = load(cells, &last)?
            && packed.len() + passage.as_str().len() <= PACKED_BYTES
        {
            let joined = Json::from(format!("{packed}{}", passage.as_str()));
            cells.put(last, Some(joined.into_cell()));
            return Ok(());
        }
        cells.put(
            self.cell(Slot::Item(count)),
            Some(Json::from(passage.as_str()).into_cell()),
        );
        cells.put(self.cell(Slot::Main), Some((count + 1).into_cell()));
        Ok(())
    }

    /// Takes out of `sought` each that the text vouches for.
    pub(super) fn strike_off<T>(
        self,
        sought: &mut Vec<(Needle, T)>,
        cells: &dyn Cells,
        meter: &Meter,
    ) -> Result<(), Halt> {
        let count = self.cell_count(cells)?;
        for index in 0..count {
            if sought.is_empty() {
                break;
            }
            let packed = load_ahead(cells, &self.cell(Slot::Item(index)), count - index - 1)?;
            let Some(Json::String(packed)) = packed else {
                return Err(Halt::Store);
            };
            let mut still_sought = Vec::with_capacity(sought.len());
            for (needle, label) in sought.drain(..) {
                if !needle.is_vouched_for(&packed, meter)? {
                    still_sought.push((needle, label));
                }
            }
            *sought = still_sought;
        }
        Ok(())
    }
}
