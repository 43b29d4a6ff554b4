//! What `calls("tool")` lists: the calls that succeeded, in the order they did.

use super::{Context, End, Watcher, key::EVERY_KEY};
use crate::{
    Halt,
    expr::Stop,
    json::Json,
    object,
    state::{CellKey, Cells, CellsMut, Log, Slot, Stored, load, update},
};

pub(crate) struct Calls;

fn cell(fingerprint: u64, slot: Slot) -> CellKey {
    CellKey::new(fingerprint, slot, &EVERY_KEY)
}

impl Calls {
    pub(crate) fn count(fingerprint: u64, cells: &dyn Cells) -> Result<usize, Stop> {
        match load(cells, &cell(fingerprint, Slot::Main))?.unwrap_or_default() {
            Log { assumed: true, .. } => Err(Stop::Unseen),
            Log {
                len,
                running: 0,
                doubted: false,
                ..
            } => Ok(len as usize),
            Log { doubted, .. } => Err(Stop::Unsettled { running: !doubted }),
        }
    }

    pub(crate) fn get(fingerprint: u64, index: usize, cells: &dyn Cells) -> Result<Json, Stop> {
        Ok(load(cells, &cell(fingerprint, Slot::Item(index as u64)))?.ok_or(Halt::Store)?)
    }
}

impl Watcher for Calls {
    fn begin(&self, context: Context, cells: &mut dyn CellsMut) -> Result<u64, Halt> {
        update(
            cells,
            cell(context.fingerprint, Slot::Main),
            |log: &mut Log| log.running += 1,
        )
        .map(|()| 0)
    }

    fn settle(
        &self,
        context: Context,
        _: u64,
        end: &End,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        let index = update(
            cells,
            cell(context.fingerprint, Slot::Main),
            |log: &mut Log| {
                log.running = log.running.saturating_sub(1);
                log.doubted |= matches!(end, End::Unknown);
                log.assumed |= context.planned;
                let next = log.len + u64::from(matches!(end, End::Succeeded(_)));
                std::mem::replace(&mut log.len, next)
            },
        )?;
        if let End::Succeeded(result) = end {
            let entry = object! { "tool" => &context.call.tool, "args" => context.call.args.as_ref(), "result" => result.as_ref() };
            cells.put(
                cell(context.fingerprint, Slot::Item(index)),
                Some(entry.wrap()),
            );
        }
        Ok(())
    }
}
