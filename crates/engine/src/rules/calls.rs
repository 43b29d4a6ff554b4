//! What `calls("tool")` lists: the calls that succeeded, in the order they did.

use super::watch::{CallView, Ending, Watcher};
use crate::{
    expr::{Listing, Stop},
    json::Json,
    meter::Halt,
    object,
    state::{
        CallLog, CellKey, Cells, CellsMut, Hold, Slot, Stored, key_text::EVERY_KEY, load,
        load_ahead, update,
    },
};

/// Listing more calls in one step could outlast every deadline. The list is doubted instead.
const MAX_LISTED_AT_ONCE: u64 = 10_000;

/// Keeps the list for one set of tools.
pub(crate) struct Calls;

fn cell(fingerprint: u64, slot: Slot) -> CellKey {
    CellKey::new(fingerprint, slot, &EVERY_KEY)
}

impl Calls {
    /// How long the list is, and what it may lack.
    pub(super) fn listing(fingerprint: u64, cells: &dyn Cells) -> Result<Listing, Stop> {
        let head = cell(fingerprint, Slot::Main);
        let log: CallLog = load(cells, &head)?.unwrap_or_default();
        if log.assumed {
            return Err(Stop::Unseen);
        }
        Ok(Listing {
            len: log.len as usize,
            running: if log.running > 0 {
                Some(Hold(head))
            } else {
                None
            },
            is_doubted: log.doubted || log.unknown > 0,
        })
    }

    /// The item at `index` of a list of `len`.
    pub(super) fn item(
        fingerprint: u64,
        index: usize,
        len: usize,
        cells: &dyn Cells,
    ) -> Result<Json, Stop> {
        let place = cell(fingerprint, Slot::Item(index as u64));
        let later_items = len.saturating_sub(index + 1) as u64;
        Ok(load_ahead(cells, &place, later_items)?.ok_or(Halt::Store)?)
    }
}

impl Watcher for Calls {
    fn begin(&self, view: CallView, cells: &mut dyn CellsMut) -> Result<u64, Halt> {
        update(
            cells,
            cell(view.fingerprint, Slot::Main),
            |log: &mut CallLog| log.running += 1,
        )?;
        Ok(0)
    }

    fn reopen(
        &self,
        view: CallView,
        ending: &Ending,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        update(
            cells,
            cell(view.fingerprint, Slot::Main),
            |log: &mut CallLog| {
                log.running += 1;
                if matches!(ending, Ending::Unknown) {
                    log.unknown = log.unknown.saturating_sub(1);
                }
            },
        )
    }

    fn end(
        &self,
        view: CallView,
        _: u64,
        ending: &Ending,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        let head = cell(view.fingerprint, Slot::Main);
        let mut log: CallLog = load(cells, &head)?.unwrap_or_default();
        log.running = log.running.saturating_sub(1);
        match ending {
            Ending::Succeeded(result) if view.times <= MAX_LISTED_AT_ONCE => {
                let item = object! {
                    "tool" => &view.call.tool,
                    "args" => view.call.args.as_ref(),
                    "result" => result.as_ref(),
                };
                for _ in 0..view.times {
                    cells.put(
                        head.in_slot(Slot::Item(log.len)),
                        Some(item.clone().into_cell()),
                    );
                    log.len += 1;
                }
            }
            Ending::Succeeded(_) => log.doubted = true,
            Ending::Unknown => log.unknown += 1,
            Ending::Assumed => log.assumed = true,
            Ending::Failed | Ending::Unproven(_) | Ending::Withdrawn => {}
        }
        cells.put(head, Some(log.into_cell()));
        Ok(())
    }
}
