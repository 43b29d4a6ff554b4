//! `require` and `after`: rules that refuse no call and are judged when a trace ends.

use super::{
    Context, End, Pick, Same, Selector, Watcher,
    key::{EVERY_KEY, loose},
};
use crate::{
    Halt,
    state::{CellKey, Cells, CellsMut, Debt, Slot, Stored, load, update},
};

fn head(fingerprint: u64) -> CellKey {
    CellKey::new(fingerprint, Slot::Main, &EVERY_KEY)
}

pub(crate) struct Require {
    pub(crate) wanted: Selector,
}

impl Require {
    pub(crate) fn is_met(fingerprint: u64, cells: &dyn Cells) -> Result<bool, Halt> {
        Ok(cells.get(&head(fingerprint))?.is_some())
    }
}

impl Watcher for Require {
    fn begin(&self, _: Context, _: &mut dyn CellsMut) -> Result<u64, Halt> {
        Ok(0)
    }

    fn settle(
        &self,
        context: Context,
        _: u64,
        end: &End,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        if matches!(end, End::Succeeded(_)) && self.wanted.pick(context)? == Pick::Yes {
            cells.put(head(context.fingerprint), Some(true.wrap()));
        }
        Ok(())
    }
}

pub(crate) struct After {
    pub(crate) trigger: Selector,
    pub(crate) then: Selector,
    pub(crate) same: Same,
}

impl After {
    /// `None` if nothing triggered it.
    pub(crate) fn is_met(fingerprint: u64, cells: &dyn Cells) -> Result<Option<bool>, Halt> {
        Ok(load(cells, &head(fingerprint))?.map(|debt: Debt| debt.open == 0))
    }
}

impl Watcher for After {
    fn begin(&self, context: Context, cells: &mut dyn CellsMut) -> Result<u64, Halt> {
        Ok(load(cells, &head(context.fingerprint))?.map_or(0, |debt: Debt| debt.triggers))
    }

    fn settle(
        &self,
        context: Context,
        began: u64,
        end: &End,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        let own = |key: &[&_]| CellKey::new(context.fingerprint, Slot::Main, &loose(key));
        if let (End::Succeeded(_), Pick::Yes, Ok(key)) =
            (end, self.then.pick(context)?, self.same.later.of(context))
            && load(cells, &own(&key))?.is_some_and(|debt: Debt| debt.triggers <= began)
        {
            cells.put(own(&key), None);
            update(cells, head(context.fingerprint), |all: &mut Debt| {
                all.open = all.open.saturating_sub(1)
            })?;
        }
        let pick = self.trigger.pick(context)?;
        if pick == Pick::No || matches!(end, End::Failed) {
            return Ok(());
        }
        // A trigger that may stand for any key is one that no call can answer.
        let place = self
            .same
            .earlier
            .of(context)
            .ok()
            .filter(|key| pick == Pick::Yes || key.is_empty())
            .map(|key| own(&key));
        let was_open = place
            .as_ref()
            .map(|place| cells.get(place))
            .transpose()?
            .flatten()
            .is_some();
        let triggers = update(cells, head(context.fingerprint), |all: &mut Debt| {
            (all.triggers, all.open) = (all.triggers + 1, all.open + u64::from(!was_open));
            all.triggers
        })?;
        if let Some(place) = place {
            cells.put(place, Some(Debt { triggers, open: 1 }.wrap()));
        }
        Ok(())
    }
}
