//! `require` and `after`: rules that refuse no call and are judged when a trace ends.

use super::{
    key::Same,
    selector::{Pick, Selector},
    watch::{CallView, Ending, Watcher},
};
use crate::{
    meter::Halt,
    state::{
        CellKey, Cells, CellsMut, Debt, Slot, Stored,
        key_text::{EVERY_KEY, loose},
        load, update,
    },
};

/// The cell that speaks for the whole rule.
fn head(fingerprint: u64) -> CellKey {
    CellKey::new(fingerprint, Slot::Main, &EVERY_KEY)
}

/// By the end, one `wanted` call has succeeded.
pub(crate) struct Require {
    pub(crate) wanted: Selector,
}

impl Require {
    pub(super) fn is_met(fingerprint: u64, cells: &dyn Cells) -> Result<bool, Halt> {
        Ok(cells.get(&head(fingerprint))?.is_some())
    }

    pub(super) fn demand(&self) -> String {
        format!("requires a call to {}", self.wanted)
    }
}

impl Watcher for Require {
    fn end(
        &self,
        view: CallView,
        _: u64,
        ending: &Ending,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        if matches!(ending, Ending::Succeeded(_)) && self.wanted.pick(view)? == Pick::Yes {
            cells.put(head(view.fingerprint), Some(true.into_cell()));
        }
        Ok(())
    }
}

/// By the end, a `then` has succeeded after each `trigger` that did.
pub(crate) struct After {
    pub(crate) trigger: Selector,
    pub(crate) then: Selector,
    pub(crate) same: Same,
}

impl After {
    /// For how many keys a `then` is lacking. `None` if nothing triggered it.
    pub(super) fn unmet(fingerprint: u64, cells: &dyn Cells) -> Result<Option<u64>, Halt> {
        Ok(load(cells, &head(fingerprint))?.map(|all: Debt| all.open))
    }

    pub(super) fn demand(&self) -> String {
        format!("requires {} after {}", self.then, self.trigger)
    }

    /// Clears the debt of the call's key, if the call is a `then` that began after its trigger.
    fn pay(
        &self,
        view: CallView,
        triggers_before: u64,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        let (Pick::Yes, Ok(key)) = (self.then.pick(view)?, self.same.later.of(view)) else {
            return Ok(());
        };
        let place = view.cell(Slot::Main, &loose(&key));
        if load(cells, &place)?.is_some_and(|debt: Debt| debt.triggers <= triggers_before) {
            cells.put(place, None);
            update(cells, head(view.fingerprint), |all: &mut Debt| {
                all.open = all.open.saturating_sub(1)
            })?;
        }
        Ok(())
    }

    /// Opens a debt, if the call is or may be a trigger.
    fn incur(&self, view: CallView, cells: &mut dyn CellsMut) -> Result<(), Halt> {
        let pick = self.trigger.pick(view)?;
        if pick == Pick::No {
            return Ok(());
        }
        let mut all: Debt = load(cells, &head(view.fingerprint))?.unwrap_or_default();
        all.triggers += 1;
        match self.same.earlier.of(view) {
            Ok(key) if pick == Pick::Yes || key.is_empty() => {
                let place = view.cell(Slot::Main, &loose(&key));
                if cells.get(&place)?.is_none() {
                    all.open += 1;
                }
                let debt = Debt {
                    triggers: all.triggers,
                    open: 1,
                };
                cells.put(place, Some(debt.into_cell()));
            }
            // A trigger that may stand for any key is one that no call can answer.
            _ => all.open += 1,
        }
        cells.put(head(view.fingerprint), Some(all.into_cell()));
        Ok(())
    }
}

fn triggers_so_far(view: CallView, cells: &dyn Cells) -> Result<u64, Halt> {
    Ok(load(cells, &head(view.fingerprint))?.map_or(0, |all: Debt| all.triggers))
}

impl Watcher for After {
    fn clock(&self, view: CallView, cells: &dyn Cells) -> Result<Option<u64>, Halt> {
        triggers_so_far(view, cells).map(Some)
    }

    fn begin(&self, view: CallView, cells: &mut dyn CellsMut) -> Result<u64, Halt> {
        triggers_so_far(view, cells)
    }

    fn end(
        &self,
        view: CallView,
        triggers_before: u64,
        ending: &Ending,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        if matches!(ending, Ending::Succeeded(_)) {
            self.pay(view, triggers_before, cells)?;
        }
        if !matches!(ending, Ending::Failed | Ending::Withdrawn) {
            self.incur(view, cells)?;
        }
        Ok(())
    }
}
