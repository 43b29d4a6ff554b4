//! Which rules had a call to judge.
//!
//! Tests share a policy, and each may be about a few of its rules. So a rule counts as never
//! exercised only if no assertion and no case of the whole run has exercised it.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::{Arc, Mutex, PoisonError},
};

use assay_engine::{Policy, json::Text};

use super::probe::Probe;

/// The positions of the rules that one assertion has exercised, on any thread.
#[derive(Default)]
pub(super) struct Exercised(Mutex<BTreeSet<u32>>);

impl Exercised {
    /// Notes that the rules at these positions had a call to judge.
    pub(super) fn add(&self, positions: impl IntoIterator<Item = u32>) {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.extend(positions);
    }

    fn positions(&self) -> BTreeSet<u32> {
        let known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.clone()
    }
}

/// An assertion whose policy has loaded, and what it has exercised.
pub(super) type Witness<'a> = (&'a Probe, &'a Exercised);

/// The rules that some assertions have exercised between them, for each loaded policy.
pub(super) struct Coverage(HashMap<*const Policy, BTreeSet<u32>>);

impl Coverage {
    /// What these assertions have exercised.
    pub(super) fn of<'a>(witnesses: impl Iterator<Item = Witness<'a>>) -> Coverage {
        let mut by_policy: HashMap<_, BTreeSet<u32>> = HashMap::new();
        for (probe, exercised) in witnesses {
            let positions = by_policy.entry(Arc::as_ptr(&probe.policy)).or_default();
            positions.extend(exercised.positions());
        }
        Coverage(by_policy)
    }

    /// The rules of these assertions that neither they nor this coverage have exercised, each once.
    pub(super) fn gaps<'a>(&self, witnesses: impl Iterator<Item = Witness<'a>>) -> Vec<Text> {
        let mut ids = Vec::new();
        let mut seen = HashSet::new();
        for (probe, exercised) in witnesses {
            for id in self.gaps_of(probe, exercised.positions()) {
                if seen.insert(id.clone()) {
                    ids.push(id);
                }
            }
        }
        ids
    }

    fn gaps_of(&self, probe: &Probe, mut exercised: BTreeSet<u32>) -> Vec<Text> {
        if let Some(name) = &probe.name {
            if exercised.is_empty() {
                return vec![name.clone()];
            }
            return Vec::new();
        }
        if let Some(elsewhere) = self.0.get(&Arc::as_ptr(&probe.policy)) {
            exercised.extend(elsewhere);
        }
        let covered: BTreeSet<u32> = probe.policy.rules_covered(probe.scope).collect();
        let mut ids = Vec::new();
        for (position, id) in (0..).zip(probe.policy.rule_ids()) {
            if covered.contains(&position) && !exercised.contains(&position) {
                ids.push(id.clone());
            }
        }
        ids
    }
}
