//! Turning a value with schema faults into one without, or giving up.
//!
//! Each round proposes one edit for every fault that has exactly one, applies them all, and validates
//! again. Lossless edits go first, so a change of meaning is only made where they were not enough.

mod clamp;
mod edit;
mod lossless;

use std::cell::Cell;

pub(crate) use clamp::round_down;
use edit::{Action, Edit};

use crate::{
    Halt, Meter,
    json::{Json, Segment},
    schema::{Cursor, Fault, Mode, Problem, Site, Types, wrapped},
};

pub(crate) const MAX_CANDIDATES: usize = 64;

#[derive(Clone)]
pub(crate) struct Mended {
    pub(crate) value: Json,
    pub(crate) lossless: bool,
}

pub(crate) struct Mender<'a> {
    meter: &'a Meter<'a>,
    /// Branches left to try. It grows with the value, so long lists are mended and nested unions end.
    attempts: Cell<usize>,
    nesting: Cell<usize>,
    /// Some branch went untried, so a second candidate may have gone unseen.
    gave_up: Cell<bool>,
}

impl<'a> Mender<'a> {
    pub(crate) fn new(args: &Json, meter: &'a Meter<'a>) -> Self {
        let attempts = Cell::new(16 * MAX_CANDIDATES + 2 * args.size(usize::MAX));
        Mender {
            meter,
            attempts,
            nesting: Cell::new(0),
            gave_up: Cell::new(false),
        }
    }

    /// `faults` are those of `value` at `site` against `roots`.
    pub(crate) fn mend<'p>(
        &self,
        site: &Site<'p>,
        roots: &[Cursor<'p>],
        value: &Json,
        mut faults: Vec<Fault<'p>>,
    ) -> Result<Option<Mended>, Halt> {
        let (mut current, mut previous) = (
            Mended {
                value: value.clone(),
                lossless: true,
            },
            None,
        );
        for _ in 0..MAX_CANDIDATES {
            faults.retain(Fault::refuses);
            if faults.is_empty() {
                return Ok(Some(current).filter(|_| !self.gave_up.get()));
            }
            let mut edits = Vec::new();
            for fault in &faults {
                self.meter.spend(16)?;
                edits.extend(
                    self.propose(site, &current.value, fault)?
                        .filter(|edit| edit.is_permitted(site, &current.value)),
                );
            }
            if let Some(inner) = wrapped(site, &current.value)
                .filter(|it| !site.is_blocked() && lossless::may_be_object(it))
            {
                edits = vec![Edit {
                    path: Vec::new(),
                    action: Action::Set(inner.clone()),
                    lossless: true,
                }];
            }
            let lossless = edits.iter().any(|edit| edit.lossless);
            edits.retain(|edit| edit.lossless == lossless);
            let Some(next) =
                edit::apply(&current.value, edits).filter(|next| Some(next) != previous.as_ref())
            else {
                break;
            };
            faults = site.faults(roots, &next, self.meter)?;
            previous = Some(current.value);
            current = Mended {
                value: next,
                lossless: current.lossless && lossless,
            };
        }
        Ok(None)
    }

    fn propose<'p>(
        &self,
        root: &Site<'p>,
        whole: &Json,
        fault: &Fault<'p>,
    ) -> Result<Option<Edit>, Halt> {
        let edit = |action, lossless| {
            Ok(Some(Edit {
                path: fault.path.clone(),
                action,
                lossless,
            }))
        };
        let Some(value) = whole.at(&fault.path) else {
            return Ok(removal(root, fault));
        };
        match &fault.problem {
            Problem::Misspelt(Some(meant)) => return edit(Action::Rename((*meant).clone()), true),
            Problem::Misspelt(None) | Problem::Wrapped | Problem::TooMany => return Ok(None),
            Problem::Unexpected => return Ok(removal(root, fault)),
            _ if *value == Json::Null && is_optional(root, &fault.path) => {
                return edit(Action::Remove, true);
            }
            _ => {}
        }
        let depth = root.depth + fault.path.len();
        let site = || root.at(&fault.path);
        let options: Vec<(Cursor, Json)> = match &fault.problem {
            Problem::Type(types) => lossless::retyped(value, *types, depth)
                .into_iter()
                .map(|it| (fault.cursor, it))
                .collect(),
            Problem::Members(keyword) => {
                lossless::members(value, fault.cursor.shape.members(keyword), depth)
                    .map(|it| (fault.cursor, it))
                    .collect()
            }
            Problem::Union(keyword, branches) => {
                // A number that breaks a bound must not get past it as text.
                let stays = value.as_number().is_some() && fault.takes().0;
                let all = fault.cursor.branches(keyword, depth).zip(branches);
                all.filter(|(_, faults)| !stays || fault.fits(faults))
                    .map(|(branch, _)| (branch, value.clone()))
                    .collect()
            }
            _ => Vec::new(),
        };
        if let [(_, only)] = options.as_slice()
            && only != value
        {
            return edit(Action::Set(only.clone()), true);
        }
        let (fits, wanted) = fault.takes();
        let spelt = lossless::reread(value, depth).map(|it| Types::of(&it));
        // A value that breaks the rules for its own type must not get past them inside a list.
        let is_wrap = |it: &Json| {
            it.as_array().is_some() && value.as_array().is_none() && spelt != Some(Types::ARRAY)
        };
        let is_quoted = value.as_str().is_some() && spelt.is_some_and(|it| wanted.includes(it));
        let only = self.only_passing(site, options, |it| !(fits && is_wrap(it)))?;
        if let Some(mended) = only.filter(|it| !(is_quoted && is_wrap(&it.value))) {
            return edit(Action::Set(mended.value), mended.lossless);
        }
        let changed = match (fault.cursor.mode, &fault.problem, value) {
            (
                Mode::Clamp,
                Problem::Bound(_) | Problem::Type(_) | Problem::Keyword("multipleOf"),
                Json::Number(number),
            ) => clamp::nearest(&site(), fault.cursor, number),
            (Mode::Truncate, Problem::Keyword(keyword @ ("maxLength" | "maxItems")), _) => {
                truncated(&site(), fault, keyword, value)
            }
            _ => return Ok(removal(root, fault)),
        };
        changed.map_or(Ok(None), |value| edit(Action::Set(value), false))
    }

    /// Mends each value against its subschema. Two different results are no result.
    fn only_passing<'p>(
        &self,
        site: impl Fn() -> Site<'p>,
        options: Vec<(Cursor<'p>, Json)>,
        is_fair: impl Fn(&Json) -> bool,
    ) -> Result<Option<Mended>, Halt> {
        let mut passing = Vec::new();
        for (cursor, value) in options {
            if self.attempts.get() == 0 || self.nesting.get() >= MAX_CANDIDATES {
                self.attempts.set(0);
                self.gave_up.set(true);
                return Ok(None);
            }
            self.attempts.update(|left| left - 1);
            let site = site().choosing(cursor);
            self.nesting.update(|nesting| nesting + 1);
            passing.extend(self.mend(
                &site,
                &[cursor],
                &value,
                site.faults(&[cursor], &value, self.meter)?,
            )?);
            self.nesting.update(|nesting| nesting - 1);
        }
        passing.retain(|it| is_fair(&it.value));
        let lossless = passing.iter().any(|it| it.lossless);
        passing.retain(|it| it.lossless == lossless);
        Ok(passing
            .pop()
            .filter(|last| passing.iter().all(|other| other.value == last.value)))
    }
}

fn is_optional(root: &Site, path: &[Segment]) -> bool {
    matches!(path.split_last(), Some((Segment::Key(key), parent)) if !root.at(parent).requires(key))
}

/// Leaves out the innermost optional field around the fault that `suggest_remove` covers.
fn removal(root: &Site, fault: &Fault) -> Option<Edit> {
    if fault.cursor.mode != Mode::Remove || root.blocks(&fault.path) {
        return None;
    }
    let longest = fault.path.len() - usize::from(matches!(fault.problem, Problem::Missing));
    let shortest = fault.cursor.mode_depth.saturating_sub(root.depth);
    let path = (shortest..=longest)
        .rev()
        .filter_map(|len| fault.path.get(..len))
        .find(|path| is_optional(root, path))?;
    Some(Edit {
        path: path.to_vec(),
        action: Action::Remove,
        lossless: false,
    })
}

fn truncated(site: &Site, fault: &Fault, keyword: &str, value: &Json) -> Option<Json> {
    let length = usize::try_from(
        fault
            .cursor
            .shape
            .written(keyword)?
            .as_number()?
            .to_decimal()?,
    )
    .ok()?;
    let names_a_place = site
        .cursors
        .iter()
        .filter_map(|it| it.shape.extras.as_ref())
        .any(|it| it.names_a_place());
    match value {
        Json::String(text) if !names_a_place => {
            Some(text.chars().take(length).collect::<String>().into())
        }
        Json::Array(items) => Some(Json::list(items.iter().take(length))),
        _ => None,
    }
}

/// Whether going from `old` to `new` changes a field that `block` protects.
pub(crate) fn changes_blocked(site: &Site, old: Option<&Json>, new: Option<&Json>) -> bool {
    let steps = |value: &Json| -> Vec<Segment> {
        let keys = value
            .members()
            .iter()
            .map(|(key, _)| Segment::Key(key.clone()));
        keys.chain((0..value.as_array().map_or(0, <[Json]>::len)).map(Segment::Index))
            .collect()
    };
    let inside = |step: Segment| {
        changes_blocked(
            &site.child(&step),
            old.and_then(|it| it.child(&step)),
            new.and_then(|it| it.child(&step)),
        )
    };
    !site.cursors.is_empty()
        && old != new
        && (site.is_blocked() || old.into_iter().chain(new).flat_map(steps).any(inside))
}
