//! What an earlier call proved, and what has voided it since. Prerequisites and facts share this.
//!
//! Each rule has a clock that ticks when something that can void a proof ends. A proof keeps the
//! clock's readings, so voiding every key is one write and not a sweep.

use jiff::SignedDuration;
use smallvec::{SmallVec, smallvec};

use super::{
    key::{Key, KeyNames},
    selector::{Pick, Selector},
    watch::{CallView, Ending},
};
use crate::{
    json::{Json, Text},
    meter::Halt,
    state::{
        CellKey, Cells, CellsMut, Proof, Sighting, Slot, Stored, Voiding,
        key_text::{EVERY_KEY, exact, format_1_spelling, loose},
        load, time, update,
    },
};

/// How long a proof lasts.
pub(crate) struct Validity {
    pub(crate) window: Option<SignedDuration>,
    pub(crate) reset_by: Selector,
    /// The names under which a reset may give the key.
    pub(crate) names: [KeyNames; 2],
}

/// Reads the rule's clock.
pub(super) fn clock(view: CallView, cells: &dyn Cells) -> Result<u64, Halt> {
    Ok(voiding_under(view, &EVERY_KEY, cells)?.clock)
}

/// Advances the rule's clock, and reads it.
pub(super) fn tick(view: CallView, cells: &mut dyn CellsMut) -> Result<u64, Halt> {
    update(
        cells,
        view.cell(Slot::Main, &EVERY_KEY),
        |voiding: &mut Voiding| {
            voiding.clock += 1;
            voiding.clock
        },
    )
}

fn voiding_under(view: CallView, key: &Text, cells: &dyn Cells) -> Result<Voiding, Halt> {
    Ok(load(cells, &view.cell(Slot::Main, key))?.unwrap_or_default())
}

/// All that voids the proof of `key`. `is_keyed` is false where no call can void a single key.
pub(super) fn voiding(
    view: CallView,
    key: &[&Json],
    is_keyed: bool,
    cells: &dyn Cells,
) -> Result<Voiding, Halt> {
    let mut voiding = voiding_under(view, &EVERY_KEY, cells)?;
    if is_keyed {
        let text = loose(key);
        voiding.merge(&voiding_under(view, &text, cells)?);
        if let Some(old) = format_1_spelling(key, &text) {
            voiding.merge(&voiding_under(view, &old, cells)?);
        }
    }
    Ok(voiding)
}

fn proof_cell(view: CallView, key: &[&Json]) -> CellKey {
    view.cell(Slot::Proof, &exact(key))
}

/// The proof of `key`, whether or not it still stands.
pub(super) fn stored(
    view: CallView,
    key: &[&Json],
    cells: &dyn Cells,
) -> Result<Option<Proof>, Halt> {
    load(cells, &proof_cell(view, key))
}

/// Replaces the proof of `key`. `None` removes it.
pub(super) fn store(view: CallView, key: &[&Json], proof: Option<Proof>, cells: &mut dyn CellsMut) {
    cells.put(proof_cell(view, key), proof.map(Stored::into_cell));
}

impl Proof {
    /// When the call that made it began.
    pub(super) fn sighting(&self) -> Sighting {
        Sighting {
            began: self.began,
            time: self.time,
        }
    }
}

impl Validity {
    pub(super) fn has_resets(&self) -> bool {
        !self.reset_by.0.is_empty()
    }

    /// What the call has proved, which began at the reading `began`.
    pub(super) fn new_proof(
        &self,
        view: CallView,
        value: Json,
        began: u64,
        cells: &dyn Cells,
    ) -> Result<Proof, Halt> {
        let time = time::of(view.call);
        let expires = match (self.window, time, view.host_time) {
            (Some(window), Some(time), Some(_)) => Some(time::after(time, window)),
            _ => None,
        };
        Ok(Proof {
            value,
            began,
            learned: clock(view, cells)?,
            time,
            others: Vec::new(),
            expires,
            assumed: view.is_planned,
        })
    }

    /// Whether `proof` holds for the call in `view`.
    pub(super) fn upholds(&self, proof: &Proof, voiding: &Voiding, view: CallView) -> bool {
        if voiding.is_under_way() || voiding.changed_at > proof.learned {
            return false;
        }
        let is_recent =
            |sighting: &Sighting| match (self.window, sighting.time, time::of(view.call)) {
                (None, ..) => true,
                (Some(window), Some(then), Some(now)) => time::proves(window, then, now),
                _ => proof.assumed,
            };
        let stands =
            |sighting: &Sighting| voiding.reset_at <= sighting.began && is_recent(sighting);
        stands(&proof.sighting()) || proof.others.iter().any(stands)
    }

    /// Changes what voids the proofs that are filed loosely under `key`.
    pub(super) fn change_voiding(
        &self,
        view: CallView,
        key: &Text,
        cells: &mut dyn CellsMut,
        change: impl FnOnce(&mut Voiding),
    ) -> Result<(), Halt> {
        update(
            cells,
            view.cell(Slot::Main, key),
            |voiding: &mut Voiding| {
                change(voiding);
                voiding.expires = None;
                // It voids only calls that have begun by now, and so can go when they are too old.
                if let (Some(window), Some(now)) = (self.window, view.host_time)
                    && *key != EVERY_KEY
                    && !voiding.is_under_way()
                {
                    voiding.expires = Some(time::after(time::after(now, window), time::TOLERANCE));
                }
            },
        )
    }

    /// Voids every proof, for an answer that may be the latest for any key.
    pub(super) fn doubt_every_key(
        &self,
        view: CallView,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        let now = tick(view, cells)?;
        self.change_voiding(view, &EVERY_KEY, cells, |voiding| voiding.changed_at = now)
    }

    /// Starts the call's resets, and reads the clock.
    pub(super) fn begin(&self, view: CallView, cells: &mut dyn CellsMut) -> Result<u64, Halt> {
        for key in self.reset_keys(view)? {
            self.change_voiding(view, &key, cells, |voiding| voiding.resetting += 1)?;
        }
        clock(view, cells)
    }

    /// Ends the call's resets.
    pub(super) fn end(
        &self,
        view: CallView,
        ending: &Ending,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        for key in self.reset_keys(view)? {
            let now = tick(view, cells)?;
            self.change_voiding(view, &key, cells, |voiding| {
                voiding.resetting = voiding.resetting.saturating_sub(1);
                if !matches!(ending, Ending::Withdrawn) {
                    voiding.reset_at = now;
                }
            })?;
        }
        Ok(())
    }

    /// The keys that the call resets. It may give each part of a key under either of its names.
    fn reset_keys(&self, view: CallView) -> Result<SmallVec<[Text; 2]>, Halt> {
        const MAX_KEYS: usize = 16;
        match self.reset_by.pick_hoping(view, Pick::No)? {
            Pick::No => return Ok(SmallVec::new()),
            Pick::Doubt(_) => return Ok(smallvec![EVERY_KEY]),
            Pick::Yes => {}
        }
        let [later, earlier] = &self.names;
        let mut keys = vec![Key::new()];
        for (later_name, earlier_name) in later.0.iter().zip(&earlier.0) {
            let mut values: Key = [later_name, earlier_name]
                .into_iter()
                .filter_map(|name| name.value_in(view.call))
                .collect();
            values.dedup();
            if values.is_empty() || keys.len() > MAX_KEYS {
                return Ok(smallvec![EVERY_KEY]);
            }
            for start in std::mem::take(&mut keys) {
                for value in &values {
                    keys.push(start.iter().chain([value]).copied().collect());
                }
            }
        }
        Ok(keys.iter().map(|key| loose(key)).collect())
    }
}
