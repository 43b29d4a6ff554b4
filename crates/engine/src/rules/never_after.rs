//! `never_after`: no `forbidden` follows the start of a `trigger`.
//!
//! A key has a cell once a trigger for it has begun. The cell counts them, so that a call which is
//! withdrawn takes back only its own.

use super::{
    key::Same,
    selector::{Pick, Selector},
    watch::{Breach, CallView, Ending, Watcher},
};
use crate::{
    decision::Outlook,
    meter::Halt,
    state::{
        CellKey, Cells, CellsMut, Slot, Stored,
        key_text::{EVERY_KEY, format_1_spelling, loose},
    },
};

/// A ban.
pub(crate) struct NeverAfter {
    pub(crate) trigger: Selector,
    pub(crate) forbidden: Selector,
    pub(crate) same: Same,
}

fn trigger_count(key: &CellKey, cells: &dyn Cells) -> Result<u64, Halt> {
    // Format 1 kept a flag, which stands for one trigger.
    Ok(cells
        .get(key)?
        .map_or(0, |cell| u64::from_cell(cell).unwrap_or(1)))
}

impl NeverAfter {
    pub(super) fn judge(&self, view: CallView, cells: &dyn Cells) -> Result<Option<Breach>, Halt> {
        let key = match self.same.later.of(view) {
            Ok(key) => key,
            Err(name) => return Ok(Some(name.lacking())),
        };
        let text = loose(&key);
        let old_text = format_1_spelling(&key, &text);
        for text in [text, EVERY_KEY].into_iter().chain(old_text) {
            if trigger_count(&view.cell(Slot::Main, &text), cells)? > 0 {
                let same = self.same.later.phrase("with the same");
                return Ok(Some(Breach::Refused {
                    message: format!("forbids {} after {}{same}", view.call.tool, self.trigger),
                    outlook: Outlook::Never,
                    clamp: None,
                    retry_after: None,
                }));
            }
        }
        Ok(None)
    }

    /// The cell that counts the call, if it is or may be a trigger.
    fn triggered_cell(&self, view: CallView) -> Result<Option<CellKey>, Halt> {
        let key = match (
            self.trigger.pick_hoping(view, Pick::No)?,
            self.same.earlier.of(view),
        ) {
            (Pick::No, _) => return Ok(None),
            (Pick::Yes, Ok(key)) => loose(&key),
            _ => EVERY_KEY,
        };
        Ok(Some(view.cell(Slot::Main, &key)))
    }
}

impl Watcher for NeverAfter {
    fn begin(&self, view: CallView, cells: &mut dyn CellsMut) -> Result<u64, Halt> {
        if let Some(key) = self.triggered_cell(view)? {
            let count = trigger_count(&key, cells)? + 1;
            cells.put(key, Some(count.into_cell()));
        }
        Ok(0)
    }

    fn end(
        &self,
        view: CallView,
        _: u64,
        ending: &Ending,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        if matches!(ending, Ending::Withdrawn)
            && let Some(key) = self.triggered_cell(view)?
        {
            match trigger_count(&key, cells)? {
                0 | 1 => cells.put(key, None),
                count => cells.put(key, Some((count - 1).into_cell())),
            }
        }
        Ok(())
    }
}
