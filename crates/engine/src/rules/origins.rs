//! `origins` and `sources`: a value must come from someone who is trusted.

use foldhash::HashSet;

use super::{
    selector::Selector,
    trusted::TrustedText,
    watch::{Breach, CallView, Ending, Watcher},
};
use crate::{
    expr::UNKNOWN_WORD,
    json::{FieldPath, Json, Path, Text},
    message::{Message, MessageUse},
    meter::Halt,
    names::is_word,
    origins::{Needle, Passage, links_in, sites_in},
    state::{Cells, CellsMut, Stored},
};

/// Adds a message to the source `user`, unless it is the assistant's.
pub(crate) fn note_message(message: &Message, cells: &mut dyn CellsMut) -> Result<(), Halt> {
    if !MessageUse::Origins.reads(message.role) {
        return Ok(());
    }
    TrustedText::USER.add(&Passage::new([&Json::from(&message.text)], None), cells)
}

/// The part of a policy's source that keeps some fields of the results of some tools.
pub(crate) struct TrustedResults {
    /// Empty for the whole result.
    pub(crate) fields: Vec<FieldPath>,
}

impl Watcher for TrustedResults {
    fn end(
        &self,
        view: CallView,
        _: u64,
        ending: &Ending,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        let Ending::Succeeded(Some(result)) = ending else {
            return Ok(());
        };
        let mut values = Vec::new();
        if self.fields.is_empty() {
            values.push(result.clone());
        }
        // Text is still text here if it came as several blocks of JSON.
        let mut readings = result
            .as_str()
            .and_then(Json::all_in_text)
            .unwrap_or_default();
        readings.extend(result.inside_result());
        for field in &self.fields {
            for reading in readings.iter().chain([result]) {
                values.extend(field.pick(reading).values);
            }
        }
        let passage = Passage::new(&values, view.call.args.as_ref());
        view.meter.spend(passage.as_str().len() / 16)?;
        TrustedText(view.fingerprint).add(&passage, cells)
    }
}

/// Which part of a text is held to its origin.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Matching {
    #[default]
    Whole,
    Links,
    /// The host of each link.
    Hosts,
}

/// Where the values of one argument may come from.
pub(crate) struct Origin {
    pub(crate) tools: Selector,
    pub(crate) field: FieldPath,
    /// The field as the policy writes it.
    pub(crate) name: Text,
    pub(crate) matching: Matching,
    pub(crate) sources: Vec<TrustedText>,
    /// Says where such a value may come from.
    pub(crate) hint: Text,
}

/// Adds each string and number in `value` that is not empty. An object stands for its values, and
/// for those of its keys that are no names of fields.
fn add_scalars(value: &Json, scalars: &mut Vec<Json>) {
    match value {
        Json::Null | Json::Bool(_) => {}
        Json::String(text) if text.trim().is_empty() => {}
        Json::String(_) | Json::Number(_) => scalars.push(value.clone()),
        Json::Array(items) => items.iter().for_each(|item| add_scalars(item, scalars)),
        Json::Object(_) => {
            for (key, member) in value.members() {
                if !is_word(key) {
                    add_scalars(&key.into(), scalars);
                }
                add_scalars(member, scalars);
            }
        }
    }
}

impl Origin {
    pub(super) fn judge(&self, view: CallView, cells: &dyn Cells) -> Result<Option<Breach>, Halt> {
        let Some(args) = &view.call.args else {
            return Ok(Some(Breach::LacksArgument(Path::new())));
        };
        let picked = self.field.pick(args);
        if picked
            .values
            .iter()
            .any(|value| view.call.is_unknown(value))
        {
            return Ok(Some(Breach::Evaluation(UNKNOWN_WORD.into())));
        }
        if picked.met_scalar {
            return Ok(Some(Breach::NoObject(self.name.clone())));
        }
        let values = self.untraced(&picked.values, view, cells)?;
        if values.is_empty() {
            return Ok(None);
        }
        Ok(Some(Breach::Untraced {
            field: self.name.clone(),
            values,
            hint: self.hint.clone(),
        }))
    }

    /// Trusts the values that a person was asked about: for this rule, and as the user's own.
    pub(crate) fn approve(&self, view: CallView, cells: &mut dyn CellsMut) -> Result<(), Halt> {
        if let Some(Breach::Untraced { values, .. }) = self.judge(view, cells)? {
            for needle in values.iter().map(|value| self.needle(value)) {
                for owner in [TrustedText::USER, TrustedText(view.fingerprint)] {
                    cells.put(owner.approval_of(&needle), Some(true.into_cell()));
                }
            }
        }
        Ok(())
    }

    fn is_approved(
        &self,
        needle: &Needle,
        view: CallView,
        cells: &dyn Cells,
    ) -> Result<bool, Halt> {
        let trusts_user = self.sources.contains(&TrustedText::USER);
        let owner = if trusts_user {
            TrustedText::USER
        } else {
            TrustedText(view.fingerprint)
        };
        Ok(cells.get(&owner.approval_of(needle))?.is_some())
    }

    fn needle(&self, value: &Json) -> Needle {
        match self.matching {
            Matching::Hosts => Needle::of_host(&value.to_plain()),
            Matching::Whole | Matching::Links => Needle::of(value),
        }
    }

    /// The distinct values or links in `picked` that no source vouches for.
    fn untraced(
        &self,
        picked: &[Json],
        view: CallView,
        cells: &dyn Cells,
    ) -> Result<Vec<Json>, Halt> {
        let mut scalars = Vec::new();
        picked
            .iter()
            .for_each(|value| add_scalars(value, &mut scalars));
        let texts = scalars.iter().filter_map(Json::as_str);
        let held = match self.matching {
            Matching::Whole => scalars.clone(),
            Matching::Links => texts.flat_map(links_in).map(Json::from).collect(),
            Matching::Hosts => texts.flat_map(sites_in).map(Json::from).collect(),
        };
        let mut seen = HashSet::default();
        let mut sought = Vec::new();
        for value in held {
            let text = value.to_plain();
            view.meter.spend(16 + text.len() / 16)?;
            if seen.insert(text) {
                sought.push((self.needle(&value), value));
            }
        }
        for source in &self.sources {
            if !sought.is_empty() {
                source.strike_off(&mut sought, cells, view.meter)?;
            }
        }
        let mut untraced = Vec::new();
        for (needle, value) in sought {
            if !self.is_approved(&needle, view, cells)? {
                untraced.push(value);
            }
        }
        Ok(untraced)
    }
}

/// An origin only judges. Its sources hear of the calls.
impl Watcher for Origin {
    fn end(&self, _: CallView, _: u64, _: &Ending, _: &mut dyn CellsMut) -> Result<(), Halt> {
        Ok(())
    }
}
