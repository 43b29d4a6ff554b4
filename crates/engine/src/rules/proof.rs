//! What an earlier call proved, and what has voided it since. Prerequisites and facts share this.
//!
//! Each rule has a clock that ticks when something that can void a proof ends. A proof keeps the clock's
//! readings, so voiding every key is one write and not a sweep.

use jiff::SignedDuration;
use smallvec::{SmallVec, smallvec};

use super::{
    Context, KeyNames, Pick, Selector,
    key::{EVERY_KEY, Parts, exact, loose, part},
};
use crate::{
    Halt,
    json::{Json, Text},
    state::{
        CellKey, Cells, CellsMut, Guard, Proof, Slot, Stored, instant, is_within, load, update,
    },
};

pub(crate) struct Validity {
    pub(crate) window: Option<SignedDuration>,
    pub(crate) reset_by: Selector,
    /// The names under which a reset may give the key.
    pub(crate) names: [KeyNames; 2],
}

fn guard_key(context: Context, key: &Text) -> CellKey {
    CellKey::new(context.fingerprint, Slot::Main, key)
}

fn proof_key(context: Context, key: &[&Json]) -> CellKey {
    CellKey::new(context.fingerprint, Slot::Proof, &exact(key))
}

pub(crate) fn guard(context: Context, key: &Text, cells: &dyn Cells) -> Result<Guard, Halt> {
    Ok(load(cells, &guard_key(context, key))?.unwrap_or_default())
}

pub(crate) fn change_guard(
    context: Context,
    key: &Text,
    cells: &mut dyn CellsMut,
    change: impl FnOnce(&mut Guard),
) -> Result<(), Halt> {
    update(cells, guard_key(context, key), change)
}

pub(crate) fn tick(context: Context, cells: &mut dyn CellsMut) -> Result<u64, Halt> {
    update(
        cells,
        guard_key(context, &EVERY_KEY),
        |guard: &mut Guard| {
            guard.clock += 1;
            guard.clock
        },
    )
}

pub(crate) fn doubt_every_key(context: Context, cells: &mut dyn CellsMut) -> Result<(), Halt> {
    let now = tick(context, cells)?;
    change_guard(context, &EVERY_KEY, cells, |guard| guard.changed_at = now)
}

/// The two guards over a key, as one. `keyed` is false where no guard of a single key can exist.
pub(crate) fn guards(
    context: Context,
    key: &[&Json],
    keyed: bool,
    cells: &dyn Cells,
) -> Result<Guard, Halt> {
    let every = guard(context, &EVERY_KEY, cells)?;
    let own = if keyed {
        guard(context, &loose(key), cells)?
    } else {
        Guard::default()
    };
    Ok(Guard {
        clock: every.clock,
        resetting: every.resetting + own.resetting,
        reset_at: every.reset_at.max(own.reset_at),
        updating: every.updating + own.updating,
        updated_at: every.updated_at.max(own.updated_at),
        changed_at: every.changed_at.max(own.changed_at),
    })
}

impl Guard {
    /// Whether a call that began at this reading has been voided by a reset that is over.
    pub(crate) fn voids(&self, began: u64) -> bool {
        self.reset_at > began
    }
}

pub(crate) fn stored(
    context: Context,
    key: &[&Json],
    cells: &dyn Cells,
) -> Result<Option<Proof>, Halt> {
    load(cells, &proof_key(context, key))
}

pub(crate) fn forget(context: Context, key: &[&Json], cells: &mut dyn CellsMut) {
    cells.put(proof_key(context, key), None);
}

/// Keeps what the call in `context`, which began at `began`, has proved.
pub(crate) fn learn(
    context: Context,
    key: &[&Json],
    value: Json,
    began: u64,
    cells: &mut dyn CellsMut,
) -> Result<(), Halt> {
    let learned = guard(context, &EVERY_KEY, cells)?.clock;
    let proof = Proof {
        value,
        began,
        learned,
        time: instant(context.call),
        assumed: context.planned,
    };
    cells.put(proof_key(context, key), Some(proof.wrap()));
    Ok(())
}

impl Proof {
    /// Whether it will last at least as long as a proof by the call in `context` would.
    pub(crate) fn outlasts(&self, context: Context, began: u64) -> bool {
        !context.planned && (self.began, self.time) >= (began, instant(context.call))
    }
}

impl Validity {
    pub(crate) fn has_resets(&self) -> bool {
        !self.reset_by.0.is_empty()
    }

    pub(crate) fn valid(
        &self,
        context: Context,
        key: &[&Json],
        keyed: bool,
        cells: &dyn Cells,
    ) -> Result<Option<Proof>, Halt> {
        let Some(proof) = stored(context, key, cells)? else {
            return Ok(None);
        };
        let guard = guards(context, key, keyed, cells)?;
        let is_recent = |window| {
            proof
                .time
                .zip(instant(context.call))
                .is_some_and(|(then, now)| is_within(window, then, now))
        };
        // By the time a plan is followed, what is running now has ended.
        let is_current = proof.assumed
            || guard.resetting + guard.updating == 0 && self.window.is_none_or(is_recent);
        Ok(
            (is_current && !guard.voids(proof.began) && guard.changed_at <= proof.learned)
                .then_some(proof),
        )
    }

    /// The keys that the call resets.
    fn reset_keys(&self, context: Context) -> Result<SmallVec<[Text; 2]>, Halt> {
        const MAX_KEYS: usize = 16;
        let mut keys: Vec<Parts> = match self.reset_by.pick_hoping(context, Pick::No)? {
            Pick::No => return Ok(SmallVec::new()),
            Pick::Doubt(_) => Vec::new(),
            Pick::Yes => vec![Parts::new()],
        };
        let [later, earlier] = &self.names;
        for names in later.0.iter().zip(&earlier.0) {
            let mut values: Parts = [names.0, names.1]
                .iter()
                .filter_map(|it| part(context.call.args.as_ref(), it))
                .collect();
            values.dedup();
            let longer = keys.iter().flat_map(|key| {
                values
                    .iter()
                    .map(move |value| key.iter().chain([value]).copied().collect())
            });
            keys = if keys.len() > MAX_KEYS {
                Vec::new()
            } else {
                longer.collect()
            };
        }
        Ok(if keys.is_empty() {
            smallvec![EVERY_KEY]
        } else {
            keys.iter().map(|key| loose(key)).collect()
        })
    }

    /// Starts the call's resets, and reads the clock.
    pub(crate) fn begin(&self, context: Context, cells: &mut dyn CellsMut) -> Result<u64, Halt> {
        for key in self.reset_keys(context)? {
            change_guard(context, &key, cells, |guard| guard.resetting += 1)?;
        }
        Ok(guard(context, &EVERY_KEY, cells)?.clock)
    }

    pub(crate) fn end_resets(
        &self,
        context: Context,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        for key in self.reset_keys(context)? {
            let now = tick(context, cells)?;
            change_guard(context, &key, cells, |guard| {
                (guard.resetting, guard.reset_at) = (guard.resetting.saturating_sub(1), now)
            })?;
        }
        Ok(())
    }
}
