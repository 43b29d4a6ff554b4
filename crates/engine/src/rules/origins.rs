//! `origins` and `sources`: a value must come from someone who is trusted.

use foldhash::HashSet;

use super::{
    selector::Selector,
    trusted::TrustedText,
    watch::{Breach, CallView, Ending, Watcher},
};
use crate::{
    json::{FieldPath, Json, Path, Text},
    message::{Message, MessageUse},
    meter::Halt,
    origins::{Needle, Passage, links_in},
    state::{Cells, CellsMut},
};

/// Adds a message to the source `user`, unless it is the assistant's.
pub(crate) fn note_message(message: &Message, cells: &mut dyn CellsMut) -> Result<(), Halt> {
    if !MessageUse::Origins.reads(message.role) {
        return Ok(());
    }
    TrustedText::USER.add(&Passage::new([&Json::from(&message.text)], None), cells)
}

/// Keeps some fields of the results of some tools.
pub(crate) struct Source {
    /// Empty for the whole result.
    pub(crate) fields: Vec<FieldPath>,
}

impl Watcher for Source {
    fn begin(&self, _: CallView, _: &mut dyn CellsMut) -> Result<u64, Halt> {
        Ok(0)
    }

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
        let unwrapped = result.inside_result();
        for field in &self.fields {
            for reading in unwrapped.iter().chain([result]) {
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

/// Adds each string and number in `value` that is not empty. An object stands for its values.
fn add_scalars(value: &Json, scalars: &mut Vec<Json>) {
    match value {
        Json::Null | Json::Bool(_) => {}
        Json::String(text) if text.trim().is_empty() => {}
        Json::String(_) | Json::Number(_) => scalars.push(value.clone()),
        Json::Array(items) => items.iter().for_each(|item| add_scalars(item, scalars)),
        Json::Object(_) => value
            .members()
            .iter()
            .for_each(|(_, member)| add_scalars(member, scalars)),
    }
}

impl Origin {
    pub(super) fn judge(&self, view: CallView, cells: &dyn Cells) -> Result<Option<Breach>, Halt> {
        let Some(args) = &view.call.args else {
            return Ok(Some(Breach::LacksArgument(Path::new())));
        };
        let picked = self.field.pick(args);
        if picked.met_text {
            return Ok(Some(Breach::TextForObject(self.name.clone())));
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
            let passage = Passage::new(&values, None);
            TrustedText::USER.add(&passage, cells)?;
            TrustedText(view.fingerprint).add(&passage, cells)?;
        }
        Ok(())
    }

    /// The distinct values or links in `picked` that no source vouches for.
    fn untraced(
        &self,
        picked: &[Json],
        view: CallView,
        cells: &dyn Cells,
    ) -> Result<Vec<Json>, Halt> {
        let mut held = Vec::new();
        picked
            .iter()
            .for_each(|value| add_scalars(value, &mut held));
        if self.matching != Matching::Whole {
            let texts = held.iter().filter_map(Json::as_str);
            held = texts.flat_map(links_in).map(Json::from).collect();
        }
        let mut seen = HashSet::default();
        let mut sought = Vec::new();
        for value in held {
            let text = value.to_plain();
            view.meter.spend(16 + text.len() / 16)?;
            if seen.insert(text.clone()) {
                let needle = match self.matching {
                    Matching::Hosts => Needle::of_host(&text),
                    Matching::Whole | Matching::Links => Needle::of(&value),
                };
                sought.push((needle, value));
            }
        }
        // What was approved under this rule comes last, since it is seldom needed.
        for source in self.sources.iter().chain([&TrustedText(view.fingerprint)]) {
            if !sought.is_empty() {
                source.strike_off(&mut sought, cells, view.meter)?;
            }
        }
        Ok(sought.into_iter().map(|(_, value)| value).collect())
    }
}

/// An origin only judges. Its sources hear of the calls.
impl Watcher for Origin {
    fn begin(&self, _: CallView, _: &mut dyn CellsMut) -> Result<u64, Halt> {
        Ok(0)
    }

    fn end(&self, _: CallView, _: u64, _: &Ending, _: &mut dyn CellsMut) -> Result<(), Halt> {
        Ok(())
    }
}
