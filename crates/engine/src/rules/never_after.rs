//! `never_after`: no `forbidden` follows the start of a `trigger`.

use super::{
    Breach, Context, End, Pick, Same, Selector, Watcher,
    key::{EVERY_KEY, loose},
};
use crate::{
    Halt,
    decision::Outlook,
    state::{CellKey, Cells, CellsMut, Slot, Stored},
};

pub(crate) struct NeverAfter {
    pub(crate) trigger: Selector,
    pub(crate) forbidden: Selector,
    pub(crate) same: Same,
}

impl NeverAfter {
    pub(crate) fn judge(
        &self,
        context: Context,
        cells: &dyn Cells,
    ) -> Result<Option<Breach>, Halt> {
        let key = match self.same.later.of(context) {
            Ok(key) => loose(&key),
            Err(name) => return Ok(Some(Breach::LacksArgument(name.clone()))),
        };
        let triggered = |key| {
            cells
                .get(&CellKey::new(context.fingerprint, Slot::Main, key))
                .map(|cell| cell.is_some())
        };
        Ok((triggered(&key)? || triggered(&EVERY_KEY)?).then(|| {
            let message = format!(
                "forbids {} after {}{}",
                context.call.tool,
                self.trigger,
                self.same.later.phrase("with the same")
            );
            Breach::Refused {
                message,
                outlook: Outlook::Never,
                clamp: None,
            }
        }))
    }
}

impl Watcher for NeverAfter {
    fn begin(&self, context: Context, cells: &mut dyn CellsMut) -> Result<u64, Halt> {
        let key = match (
            self.trigger.pick_hoping(context, Pick::No)?,
            self.same.earlier.of(context),
        ) {
            (Pick::No, _) => return Ok(0),
            (Pick::Yes, Ok(key)) => loose(&key),
            _ => EVERY_KEY,
        };
        cells.put(
            CellKey::new(context.fingerprint, Slot::Main, &key),
            Some(true.wrap()),
        );
        Ok(0)
    }

    fn settle(&self, _: Context, _: u64, _: &End, _: &mut dyn CellsMut) -> Result<(), Halt> {
        Ok(())
    }
}
