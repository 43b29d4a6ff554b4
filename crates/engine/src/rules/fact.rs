//! Facts: the results of look-ups, kept by key.

use super::{
    key::{Key, KeyName, KeyNames},
    proof::{self, Validity},
    watch::{CallView, Ending, Watcher},
};
use crate::{
    decision::NextCall,
    expr::Stop,
    json::{Json, Text},
    meter::Halt,
    part::{Naming, is_part_name},
    state::{
        Cells, CellsMut, Hold, Slot, Voiding,
        key_text::{EVERY_KEY, loose},
    },
    tools::{ToolSet, is_pattern},
};

/// A record that the tools in `from` look up, and those in `updated_by` change and return.
pub(crate) struct Fact {
    pub(crate) from: ToolSet,
    pub(crate) key: KeyNames,
    pub(crate) updated_by: ToolSet,
    pub(crate) validity: Validity,
}

impl Fact {
    /// Whether any call can void or change one record.
    fn can_change(&self) -> bool {
        self.validity.has_resets() || !self.updated_by.0.is_empty()
    }

    /// The record under `key`, if it is known.
    pub(super) fn recall(
        &self,
        view: CallView,
        key: &[Json],
        cells: &dyn Cells,
    ) -> Result<Option<Json>, Stop> {
        let key: Key = key.iter().collect();
        let proof = proof::stored(view, &key, cells)?;
        if proof.is_none() && !self.can_change() {
            return Ok(None);
        }
        let voiding = proof::voiding(view, &key, self.can_change(), cells)?;
        if voiding.is_under_way() {
            return Err(Stop::FactHeld(Hold(view.cell(Slot::Main, &loose(&key)))));
        }
        match proof.filter(|proof| self.validity.upholds(proof, &voiding, view)) {
            Some(proof) if proof.assumed => Err(Stop::Unseen),
            Some(proof) => Ok(Some(proof.value)),
            None => Ok(None),
        }
    }

    /// The calls of which any one would look up `key`.
    pub(crate) fn lookups(&self, key: &[Json]) -> Vec<NextCall> {
        let tools = self
            .from
            .0
            .iter()
            .filter(|tool| !is_pattern(tool) || is_part_name(tool));
        tools
            .map(|tool| NextCall {
                tool: tool.clone(),
                args: self.key.arguments(key),
            })
            .collect()
    }

    /// The key that an update holds while it runs, before any result can name one.
    fn held_key(&self, view: CallView) -> Text {
        self.key.of(view).map_or(EVERY_KEY, |key| loose(&key))
    }

    /// `key` is that of the record which the update may have changed, if it is known.
    fn end_update(
        &self,
        view: CallView,
        key: Option<&Key>,
        ending: &Ending,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        let now = proof::tick(view, cells)?;
        self.validity
            .change_voiding(view, &self.held_key(view), cells, |voiding| {
                voiding.updating = voiding.updating.saturating_sub(1);
                if !matches!(ending, Ending::Withdrawn) {
                    voiding.updated_at = now;
                }
            })?;
        if matches!(ending, Ending::Failed | Ending::Withdrawn) {
            return Ok(());
        }
        let changed = key.map_or(EVERY_KEY, |key| loose(key));
        self.validity
            .change_voiding(view, &changed, cells, |voiding| voiding.changed_at = now)
    }
}

/// Whether another call may have changed the record while this one ran. Of two calls on one record
/// that overlap, nobody knows which the server took last.
fn was_overlapped(voiding: &Voiding, began: u64, is_update: bool) -> bool {
    if voiding.reset_at > began {
        true
    } else if is_update {
        voiding.changed_at > began
    } else {
        voiding.updating > 0 || voiding.updated_at > began
    }
}

impl Watcher for Fact {
    fn clock(&self, view: CallView, cells: &dyn Cells) -> Result<Option<u64>, Halt> {
        proof::clock(view, cells).map(Some)
    }

    fn begin(&self, view: CallView, cells: &mut dyn CellsMut) -> Result<u64, Halt> {
        if self.updated_by.naming(view.call) != Naming::No {
            self.validity
                .change_voiding(view, &self.held_key(view), cells, |voiding| {
                    voiding.updating += 1
                })?;
        }
        self.validity.begin(view, cells)
    }

    fn reopen(&self, view: CallView, _: &Ending, cells: &mut dyn CellsMut) -> Result<(), Halt> {
        self.begin(view, cells).map(drop)
    }

    fn end(
        &self,
        view: CallView,
        began: u64,
        ending: &Ending,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        let as_lookup = self.from.naming(view.call);
        let as_update = self.updated_by.naming(view.call);
        let (is_lookup, is_update) = (as_lookup != Naming::No, as_update != Naming::No);
        let result = match ending {
            _ if as_lookup.max(as_update) != Naming::Yes => None,
            Ending::Succeeded(result) => result.as_ref(),
            Ending::Assumed => Some(&Json::Null),
            Ending::Failed | Ending::Unknown | Ending::Unproven(_) | Ending::Withdrawn => None,
        };
        let part = |name: &KeyName| name.value_in(view.call).or(name.value_among(result));
        let key: Option<Key> = self.key.0.iter().map(part).collect();
        let has_answered =
            (is_lookup || is_update) && !matches!(ending, Ending::Failed | Ending::Withdrawn);

        // This is read first, since the call's own end would count as an overlap.
        let mut is_latest_answer = false;
        if has_answered && let Some(key) = &key {
            let voiding = proof::voiding(view, key, self.can_change(), cells)?;
            is_latest_answer = !was_overlapped(&voiding, began, is_update);
        }
        if is_update {
            self.end_update(view, key.as_ref(), ending, cells)?;
        }
        match (&key, result) {
            (Some(key), Some(result)) if is_latest_answer => {
                let proof = self
                    .validity
                    .new_proof(view, result.clone(), began, cells)?;
                proof::store(view, key, Some(proof), cells);
            }
            (Some(key), None) if is_latest_answer => proof::store(view, key, None, cells),
            // A look-up of who knows which record may be the latest for any.
            (None, _)
                if is_lookup
                    && matches!(
                        ending,
                        Ending::Succeeded(_) | Ending::Unknown | Ending::Unproven(_)
                    ) =>
            {
                self.validity.doubt_every_key(view, cells)?;
            }
            _ => {}
        }
        self.validity.end(view, ending, cells)
    }
}
