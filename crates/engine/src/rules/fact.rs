//! Facts: the results of look-ups, kept by key.

use super::{
    Context, End, KeyNames, Validity, Watcher,
    key::{EVERY_KEY, Parts, loose, part},
    proof::{self, change_guard},
};
use crate::{
    Halt, NextCall,
    expr::Stop,
    json::{Json, Text},
    state::{Cells, CellsMut, Guard},
    tools::{ToolSet, is_pattern},
};

pub(crate) struct Fact {
    pub(crate) from: ToolSet,
    pub(crate) key: KeyNames,
    pub(crate) updated_by: ToolSet,
    pub(crate) validity: Validity,
}

impl Fact {
    fn has_keyed_guards(&self) -> bool {
        self.validity.has_resets() || !self.updated_by.0.is_empty()
    }

    pub(crate) fn recall(
        &self,
        context: Context,
        key: &[Json],
        cells: &dyn Cells,
    ) -> Result<Option<Json>, Stop> {
        match self.validity.valid(
            context,
            &key.iter().collect::<Parts>(),
            self.has_keyed_guards(),
            cells,
        )? {
            Some(proof) if proof.assumed => Err(Stop::Unseen),
            proof => Ok(proof.map(|proof| proof.value)),
        }
    }

    /// The calls of which any one would look up `key`.
    pub(crate) fn lookups(&self, key: &[Json]) -> Vec<NextCall> {
        let tools = self.from.0.iter().filter(|tool| !is_pattern(tool));
        tools
            .map(|tool| NextCall {
                tool: tool.clone(),
                args: self.key.arguments(key),
            })
            .collect()
    }

    /// The key that an update holds while it runs, before any result can name one.
    fn held_key(&self, context: Context) -> Text {
        self.key.of(context).map_or(EVERY_KEY, |key| loose(&key))
    }
}

impl Watcher for Fact {
    fn begin(&self, context: Context, cells: &mut dyn CellsMut) -> Result<u64, Halt> {
        if self.updated_by.contains(&context.call.tool) {
            change_guard(context, &self.held_key(context), cells, |guard| {
                guard.updating += 1
            })?;
        }
        self.validity.begin(context, cells)
    }

    fn settle(
        &self,
        context: Context,
        began: u64,
        end: &End,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        let result = match end {
            End::Succeeded(result) => result.as_ref(),
            End::Assumed => Some(&Json::Null),
            End::Failed | End::Unknown => None,
        };
        let key: Option<Parts> = self
            .key
            .0
            .iter()
            .map(|name| part(context.call.args.as_ref(), name).or(part(result, name)))
            .collect();
        let guard = key
            .as_ref()
            .map(|key| proof::guards(context, key, self.has_keyed_guards(), cells))
            .transpose()?;
        let is_update = self.updated_by.contains(&context.call.tool);
        if is_update {
            let now = proof::tick(context, cells)?;
            let end_update = |it: &mut Guard| {
                (it.updating, it.updated_at) = (it.updating.saturating_sub(1), now)
            };
            change_guard(context, &self.held_key(context), cells, end_update)?;
            if !matches!(end, End::Failed) {
                change_guard(
                    context,
                    &key.as_ref().map_or(EVERY_KEY, |key| loose(key)),
                    cells,
                    |it| it.changed_at = now,
                )?;
            }
        }
        // A look-up of who knows which record may be the latest for any.
        if key.is_none()
            && self.from.contains(&context.call.tool)
            && matches!(end, End::Succeeded(_) | End::Unknown)
        {
            proof::doubt_every_key(context, cells)?;
        }
        if let (Some(key), Some(guard)) = (key, guard) {
            // Of two calls on one record that overlap, nobody knows which the server took last.
            let overlapped = match is_update {
                true => guard.changed_at > began,
                false => guard.updating > 0 && !context.planned || guard.updated_at > began,
            };
            if (is_update || self.from.contains(&context.call.tool))
                && !overlapped
                && !guard.voids(began)
            {
                match result {
                    Some(result) => proof::learn(context, &key, result.clone(), began, cells)?,
                    None if !matches!(end, End::Failed) => proof::forget(context, &key, cells),
                    None => {}
                }
            }
        }
        self.validity.end_resets(context, cells)
    }
}
