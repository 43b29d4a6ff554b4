//! Turns a value with schema faults into one without, or gives up.
//!
//! Each round proposes one edit for every fault that has exactly one, applies them all, and
//! validates again. Lossless edits go first, so the meaning of a value is only changed where they
//! were not enough. Repair never guesses: a fault with two possible fixes gets none.

mod blocked;
mod clamp;
mod edit;
mod lossless;
mod lossy;
mod rows;

use std::cell::Cell;

pub(crate) use blocked::changes_blocked;
pub(crate) use clamp::round_down;
use edit::{Action, Edit, Effect};
use rows::FlatLists;

use crate::{
    Halt, Meter,
    json::{Json, Segment, Text},
    schema::{Cursor, Fault, Problem, Site, Types, wrapped_arguments},
};

/// Bounds the search for a fix: its candidates, its rounds, and how deeply its trials nest.
pub(crate) const MAX_CANDIDATES: usize = 64;

/// A value after repair.
#[derive(Clone)]
pub(crate) struct Mended {
    pub(crate) value: Json,
    /// The rules for which its meaning was changed.
    pub(crate) lossy_rules: Vec<Text>,
}

impl Mended {
    /// A value that says what the one that was sent did.
    pub(crate) fn meaning_the_same(value: Json) -> Mended {
        Mended {
            value,
            lossy_rules: Vec::new(),
        }
    }

    /// Whether it still says the same as the value that was sent.
    pub(crate) fn is_lossless(&self) -> bool {
        self.lossy_rules.is_empty()
    }

    /// Notes that its meaning was changed for `rule`.
    pub(crate) fn blame(&mut self, rule: &Text) {
        if !self.lossy_rules.contains(rule) {
            self.lossy_rules.push(rule.clone());
        }
    }
}

/// Repairs the arguments of one call, within one budget.
pub(crate) struct Mender<'a> {
    meter: &'a Meter<'a>,
    /// The budget grows with the arguments, so that a long list is mended and nested unions end.
    trials_left: Cell<usize>,
    /// How many trials are under way, one inside another.
    nesting: Cell<usize>,
    /// Whether a trial was skipped, so that a second possible fix may have gone unseen.
    gave_up: Cell<bool>,
}

/// A value that might stand in for a faulty one, with the subschema that it must then pass.
struct Trial<'p> {
    cursor: Cursor<'p>,
    value: Json,
}

impl<'a> Mender<'a> {
    /// A mender with a budget that suits the size of `args`.
    pub(crate) fn new(args: &Json, meter: &'a Meter<'a>) -> Self {
        Mender {
            meter,
            trials_left: Cell::new(16 * MAX_CANDIDATES + 2 * args.size(usize::MAX)),
            nesting: Cell::new(0),
            gave_up: Cell::new(false),
        }
    }

    /// Repairs `value`, whose `faults` were found at `site` against `roots`.
    ///
    /// Returns `None` if there is no fix, or more than one.
    pub(crate) fn mend<'p>(
        &self,
        site: &Site<'p>,
        roots: &[Cursor<'p>],
        value: &Json,
        mut faults: Vec<Fault<'p>>,
    ) -> Result<Option<Mended>, Halt> {
        let mut current = Mended::meaning_the_same(value.clone());
        let mut previous = None;
        for _ in 0..MAX_CANDIDATES {
            faults.retain(Fault::refuses);
            if faults.is_empty() {
                if self.gave_up.get() {
                    break;
                }
                return Ok(Some(current));
            }
            if faults.iter().any(Fault::is_dispute) {
                break;
            }
            let proposals = self.propose_all(site, &current.value, &faults)?;
            let Some(mildest) = proposals.iter().map(|(edit, _)| edit.effect).min() else {
                break;
            };
            let mut edits = Vec::new();
            for (edit, rule) in proposals {
                if edit.effect == mildest {
                    if mildest != Effect::Lossless {
                        current.blame(rule);
                    }
                    edits.push(edit);
                }
            }
            let Some(next) = edit::apply(&current.value, edits) else {
                break;
            };
            // Two rules that undo each other's edits would go on for every remaining round.
            if previous.as_ref() == Some(&next) {
                break;
            }
            faults = site.faults(roots, &next, self.meter)?;
            previous = Some(std::mem::replace(&mut current.value, next));
        }
        Ok(None)
    }

    /// The permitted edits for one round, each with the rule that asks for it. Wrapped arguments
    /// are unwrapped before all else.
    fn propose_all<'p>(
        &self,
        root: &Site<'p>,
        whole: &Json,
        faults: &[Fault<'p>],
    ) -> Result<Vec<(Edit, &'p Text)>, Halt> {
        let mut edits = Vec::new();
        let mut flat_lists = FlatLists::default();
        for fault in faults {
            self.meter.spend(16)?;
            if let Some(edit) = self.propose(root, whole, fault, &mut flat_lists)?
                && blocked::permits(root, whole, &edit)
            {
                edits.push((edit, &fault.cursor.document.rule));
            }
        }
        if let Some(inner) = wrapped_arguments(root, whole)
            && let Some(fault) = faults.first()
            && !root.is_blocked()
            && lossless::may_be_object(inner)
        {
            let effect = Effect::lossless_if(root.holds_real_keys(inner));
            let unwrapping = Edit::new(&[], Action::Set(inner.clone()), effect);
            return Ok(vec![(unwrapping, &fault.cursor.document.rule)]);
        }
        Ok(edits)
    }

    /// The one edit that answers `fault`. `whole` is the value at `root`, where its path starts.
    fn propose<'p>(
        &self,
        root: &Site<'p>,
        whole: &Json,
        fault: &Fault<'p>,
        flat_lists: &mut FlatLists,
    ) -> Result<Option<Edit>, Halt> {
        let path = &fault.path;
        let Some(value) = whole.at(path) else {
            return Ok(lossy::remove(root, fault));
        };
        let edit = match fault.problem {
            Problem::Misspelt(Some(meant)) => Some(rename(root, path, meant)),
            Problem::Misspelt(None)
            | Problem::Wrapped
            | Problem::Disputed { .. }
            | Problem::DisputedWrapper
            | Problem::TooMany => None,
            Problem::Unexpected => lossy::remove(root, fault),
            Problem::Keyword("relative_to") => match lossless::absolute_path(fault, value) {
                Some(absolute) => Some(Edit::new(path, Action::Set(absolute), Effect::Lossless)),
                None => lossy::remove(root, fault),
            },
            _ if *value == Json::Null && is_optional(root, path) => {
                // In a map, null often means "delete this entry".
                let may_clear_field =
                    !is_declared(root, path) || root.at(path).tool_takes_null(self.meter)?;
                Some(Edit::new(
                    path,
                    Action::Remove,
                    Effect::lossless_if(!may_clear_field),
                ))
            }
            _ => match self.replacement(root, fault, value)? {
                Some(mended)
                    if mended.value.as_array().is_some() && flat_lists.hold(whole, path) =>
                {
                    None
                }
                Some(mended) if mended.is_lossless() => {
                    Some(Edit::new(path, Action::Set(mended.value), Effect::Lossless))
                }
                Some(mended) => Some(Edit::new(path, Action::Set(mended.value), Effect::Lossy)),
                None => lossy::propose(root, fault, value),
            },
        };
        Ok(edit)
    }

    /// The one replacement for `value` that comes of rewriting it, or of mending it for a branch.
    fn replacement<'p>(
        &self,
        root: &Site<'p>,
        fault: &Fault<'p>,
        value: &Json,
    ) -> Result<Option<Mended>, Halt> {
        let depth = root.depth + fault.path.len();
        if !fault.some_branch_accepts_type()
            && lossless::has_lenient_reading(value, fault.wanted_types())
        {
            return Ok(None);
        }
        let trials = trials(fault, value, depth);
        // A lone rewrite needs no trial, since the next round validates it.
        if let [only] = trials.as_slice()
            && only.value != *value
        {
            return Ok(Some(Mended::meaning_the_same(only.value.clone())));
        }
        let mut passing = self.run_trials(root, &fault.path, trials)?;

        let spelt_type = lossless::reread(value, depth).as_ref().map(Types::of);
        let is_list_already = value.as_array().is_some() || spelt_type == Some(Types::ARRAY);
        let wraps_in_list = |mended: &Mended| !is_list_already && mended.value.as_array().is_some();
        // A value that breaks the rules for its own type must not get past them inside a list.
        if fault.some_branch_accepts_type() {
            passing.retain(|mended| !wraps_in_list(mended));
        }
        let Some(mended) = sole_result(passing) else {
            return Ok(None);
        };
        // Nor must text that spells a wanted type, such as `"50"` where a number may stand.
        let quotes_wanted_type = value.as_str().is_some()
            && spelt_type.is_some_and(|spelt| fault.wanted_types().includes(spelt));
        if quotes_wanted_type && wraps_in_list(&mended) {
            return Ok(None);
        }
        Ok(Some(mended))
    }

    /// Mends each trial's value against its subschema, and returns those that then pass.
    fn run_trials<'p>(
        &self,
        root: &Site<'p>,
        path: &[Segment],
        trials: Vec<Trial<'p>>,
    ) -> Result<Vec<Mended>, Halt> {
        let mut passing = Vec::new();
        for Trial { cursor, value } in trials {
            if self.trials_left.get() == 0 || self.nesting.get() >= MAX_CANDIDATES {
                self.trials_left.set(0);
                self.gave_up.set(true);
                return Ok(Vec::new());
            }
            self.trials_left.update(|left| left - 1);

            let site = root.at(path).choosing(cursor);
            self.nesting.update(|nesting| nesting + 1);
            let faults = site.faults(&[cursor], &value, self.meter)?;
            if let Some(mended) = self.mend(&site, &[cursor], &value, faults)? {
                passing.push(mended);
            }
            self.nesting.update(|nesting| nesting - 1);
        }
        Ok(passing)
    }
}

/// The edit that gives the key at the end of `path` the name that was `meant`.
fn rename(root: &Site, path: &[Segment], meant: &Text) -> Edit {
    let (_, parent) = path.split_last().unzip();
    let is_real = root.at(parent.unwrap_or_default()).is_real_key(meant);
    // As a key, `-L` is no more `-l` than it is as a value.
    let is_flag = meant.starts_with('-');
    Edit::new(
        path,
        Action::Rename(meant.clone()),
        Effect::lossless_if(is_real && !is_flag),
    )
}

/// What could be tried for a faulty `value` that stands `depth` steps into the arguments.
fn trials<'p>(fault: &Fault<'p>, value: &Json, depth: usize) -> Vec<Trial<'p>> {
    let cursor = fault.cursor;
    match &fault.problem {
        Problem::Type(types) => lossless::retyped(value, *types, depth)
            .into_iter()
            .map(|value| Trial { cursor, value })
            .collect(),
        Problem::Members(keyword) => {
            lossless::matching_members(value, cursor.shape.members(keyword), depth)
                .map(|value| Trial { cursor, value })
                .collect()
        }
        Problem::Union(keyword, faults_by_branch) => {
            // A server that asks for a set often just drops the repeated items.
            let is_only_repeated = |faults: &Vec<Fault>| faults.iter().all(Fault::is_repeated_item);
            if cursor.is_tools_own() && faults_by_branch.iter().any(is_only_repeated) {
                return Vec::new();
            }
            // A number that breaks a bound must not get past it as text.
            let keeps_type = value.as_number().is_some() && fault.some_branch_accepts_type();
            let mut trials = Vec::new();
            for (branch, faults) in cursor.branches(keyword, depth).zip(faults_by_branch) {
                if !keeps_type || fault.branch_accepts_type(faults) {
                    trials.push(Trial {
                        cursor: branch,
                        value: value.clone(),
                    });
                }
            }
            trials
        }
        _ => Vec::new(),
    }
}

/// The result that all agree on. Lossy results only count where none is lossless.
fn sole_result(mut results: Vec<Mended>) -> Option<Mended> {
    if results.iter().any(Mended::is_lossless) {
        results.retain(Mended::is_lossless);
    }
    let last = results.pop()?;
    if results.iter().any(|other| other.value != last.value) {
        return None;
    }
    Some(last)
}

/// Whether `path` ends in a key that may be left out.
fn is_optional(root: &Site, path: &[Segment]) -> bool {
    match path.split_last() {
        Some((Segment::Key(key), parent)) => !root.at(parent).requires(key),
        _ => false,
    }
}

/// Whether `path` ends in a key that some schema names.
fn is_declared(root: &Site, path: &[Segment]) -> bool {
    match path.split_last() {
        Some((Segment::Key(key), parent)) => root.at(parent).declares(key),
        _ => false,
    }
}
