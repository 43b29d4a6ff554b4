use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    path::PathBuf,
    sync::Mutex,
};

use assay_engine::json::Text;

use super::{
    inputs::Pattern,
    probe::{Preparer, Probe},
    results::{CheckError, Code},
    suite::{OnError, Suite, Test},
};

pub(super) struct Prepared {
    pub(super) probe: Result<Probe, CheckError>,
    pub(super) on_error: OnError,
    /// The rules that have had a call to judge.
    pub(super) applied: Mutex<BTreeSet<u32>>,
}

/// A test with its assertions and files numbered.
pub(super) struct Planned<'a> {
    pub(super) test: &'a Test,
    pub(super) assertions: Range<usize>,
    pub(super) files: Vec<usize>,
    pub(super) unavailable: Vec<CheckError>,
}

#[derive(Default)]
pub(super) struct Plan<'a> {
    pub(super) tests: Vec<Planned<'a>>,
    pub(super) assertions: Vec<Prepared>,
    /// Each file with the assertions that read it.
    pub(super) files: Vec<(PathBuf, Vec<usize>)>,
}

impl<'a> Plan<'a> {
    pub(super) fn new(suite: &'a Suite) -> Plan<'a> {
        let (mut plan, mut preparer, mut numbers) =
            (Plan::default(), Preparer::new(suite), HashMap::new());
        for test in &suite.tests {
            let first = plan.assertions.len();
            let prepare = |it| Prepared {
                probe: preparer.prepare(it),
                on_error: it.on_error,
                applied: Mutex::default(),
            };
            plan.assertions.extend(test.assertions.iter().map(prepare));
            let mut planned = Planned {
                test,
                assertions: first..plan.assertions.len(),
                files: Vec::new(),
                unavailable: Vec::new(),
            };
            for found in test
                .traces
                .as_ref()
                .unwrap_or(&suite.traces)
                .iter()
                .flat_map(Pattern::expand)
            {
                let path = match found {
                    Ok(path) => path,
                    Err(message) => {
                        planned.unavailable.push(CheckError {
                            code: Code::Trace,
                            message,
                        });
                        continue;
                    }
                };
                let number = *numbers
                    .entry(path.canonicalize().unwrap_or(path.clone()))
                    .or_insert(plan.files.len());
                plan.files
                    .extend((number == plan.files.len()).then_some((path, Vec::new())));
                if let Some((_, readers)) = plan
                    .files
                    .get_mut(number)
                    .filter(|(_, readers)| !readers.contains(&first))
                {
                    readers.extend(planned.assertions.clone());
                    planned.files.push(number);
                }
            }
            plan.tests.push(planned);
        }
        plan
    }
}

impl Prepared {
    pub(super) fn not_exercised(&self) -> Vec<Text> {
        let (Ok(probe), Ok(applied)) = (&self.probe, self.applied.lock()) else {
            return Vec::new();
        };
        if let Some(name) = &probe.name {
            return applied
                .is_empty()
                .then(|| name.clone())
                .into_iter()
                .collect();
        }
        let idle: BTreeSet<_> = probe
            .policy
            .rules_covered(probe.scope)
            .filter(|position| !applied.contains(position))
            .collect();
        (0..)
            .zip(probe.policy.rule_ids())
            .filter(|(position, _)| idle.contains(position))
            .map(|(_, id)| id.clone())
            .collect()
    }
}
