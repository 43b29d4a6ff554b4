//! The search for a fix. Every candidate is judged afresh, and a fix is offered only if it is the
//! single candidate that passes.

use super::{
    assessment::{Assessment, Need, Remedy},
    judge::Judge,
};
use crate::{
    call::Call,
    decision::{Fix, Verdict, Wait},
    json::Json,
    meter::Halt,
    repair::{MAX_CANDIDATES, Mended, Mender, changes_blocked},
    schema::Site,
};

/// With more remedies than this, trying every order would use up the candidates.
const MAX_REMEDIES_IN_ANY_ORDER: usize = 4;

/// What the search found.
#[derive(Default)]
pub(super) struct SearchResult {
    pub(super) fix: Option<Fix>,
    /// Without a fix: the call as far as it could be repaired, with what it still lacks.
    pub(super) repaired: Option<(Call, Vec<Need>)>,
    /// Without a fix: what a repaired call would only have to wait for.
    pub(super) wait: Option<Box<Wait>>,
}

/// Chains repairs of all kinds until the call passes. `assessment` is that of the call as sent.
pub(super) fn search<'a>(
    judge: &Judge<'a>,
    call: &Call,
    args: &Json,
    assessment: Assessment<'a>,
) -> Result<SearchResult, Halt> {
    let mut search = SearchResult::default();
    if assessment.remedies.is_empty() && !assessment.schemas_refuse() {
        return Ok(search);
    }
    let site = judge.site();
    let mender = Mender::new(args, judge.meter);
    let as_sent = Mended::meaning_the_same(args.clone());
    let mut pending = vec![(as_sent, assessment)];
    let mut tried = Vec::new();
    while let Some((current, assessment)) = pending.pop() {
        let is_for_schemas = assessment.schemas_refuse();
        let is_first_for_schemas = tried.is_empty() && is_for_schemas;
        let candidates = if is_for_schemas {
            Vec::from_iter(mender.mend(&site, &judge.roots, &current.value, assessment.faults)?)
        } else {
            remedied(&site, &current.value, &assessment.remedies)
        };
        for mut candidate in candidates {
            if candidate.value == *args || tried.contains(&candidate.value) {
                continue;
            }
            if tried.len() == MAX_CANDIDATES {
                search.fix = None;
                return Ok(search);
            }
            tried.push(candidate.value.clone());
            for rule in &current.lossy_rules {
                candidate.blame(rule);
            }
            let candidate_call = call.with_args(candidate.value.clone());
            let assessment = judge.assess(&candidate_call)?;
            let verdict = assessment.decision.verdict();
            if verdict == Verdict::Deny || assessment.schemas_refuse() {
                let is_dead_end = assessment.remedies.is_empty() && !assessment.schemas_refuse();
                if is_first_for_schemas || is_dead_end {
                    search.repaired = Some((candidate_call, assessment.needs.clone()));
                }
                if !assessment.awaited().is_empty() {
                    let lossy_rules = candidate.lossy_rules.clone();
                    search.wait = Some(Wait::after_fix(assessment.awaited(), lossy_rules));
                }
                pending.push((candidate, assessment));
            } else if search.fix.is_some() {
                // Two fixes are a choice, and the choice is not ours to make.
                search.fix = None;
                return Ok(search);
            } else {
                search.fix = Some(Fix {
                    args: candidate.value,
                    lossy_rules: candidate.lossy_rules,
                    needs_approval: verdict == Verdict::Ask,
                });
            }
        }
    }
    Ok(search)
}

/// The arguments after each remedy, since any could be the one that suffices. Of many remedies,
/// only the first and its rivals for the same arguments are tried.
fn remedied(site: &Site, args: &Json, remedies: &[Remedy]) -> Vec<Mended> {
    let mut usable = Vec::new();
    for remedy in remedies {
        if let Some(changed) = apply(remedy, args)
            && changed != *args
            && !changes_blocked(site, Some(args), Some(&changed))
        {
            usable.push((remedy, changed));
        }
    }
    if usable.len() > MAX_REMEDIES_IN_ANY_ORDER
        && let Some(&(first, _)) = usable.first()
    {
        usable.retain(|(remedy, _)| are_rivals(first, remedy));
    }
    usable
        .into_iter()
        .map(|(remedy, value)| Mended {
            value,
            lossy_rules: vec![remedy.rule.clone()],
        })
        .collect()
}

fn apply(remedy: &Remedy, args: &Json) -> Option<Json> {
    let mut changed = args.clone();
    for (path, value) in &remedy.values {
        changed = changed.with_at(path, value.clone())?;
    }
    Some(changed)
}

/// Whether both set the same argument, or one sets a part of what the other does.
fn are_rivals(one: &Remedy, other: &Remedy) -> bool {
    one.values.iter().any(|(path, _)| {
        other
            .values
            .iter()
            .any(|(other_path, _)| path.starts_with(other_path) || other_path.starts_with(path))
    })
}
