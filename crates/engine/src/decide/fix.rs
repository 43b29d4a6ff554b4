//! The search for a fix: every candidate is judged afresh, and only a single survivor is offered.

use super::judge::{Assessment, Judge};
use crate::{
    Call, Fix, Halt, Verdict,
    decide::plan::Need,
    json::{Json, Path},
    repair::{MAX_CANDIDATES, Mended, Mender, changes_blocked},
    schema::Site,
};

impl<'a> Judge<'a> {
    /// Chains repairs of all kinds until the call passes. `repaired` gets the call as far as it
    /// could be repaired, with what it still lacks.
    pub(super) fn fix(
        &self,
        call: &Call,
        args: &Json,
        assessment: Assessment<'a>,
        repaired: &mut Option<(Call, Vec<Need>)>,
    ) -> Result<Option<Fix>, Halt> {
        if assessment.remedies.is_empty() && !assessment.schemas_refuse() {
            return Ok(None);
        }
        let (site, mender) = (Site::root(&self.roots), Mender::new(args, self.meter));
        let mut pending = vec![(
            Mended {
                value: args.clone(),
                lossless: true,
            },
            assessment,
        )];
        let (mut tried, mut fix) = (Vec::new(), None::<Fix>);
        while let Some((current, assessment)) = pending.pop() {
            let is_first_by_schemas = tried.is_empty() && assessment.schemas_refuse();
            let candidates = match assessment.schemas_refuse() {
                true => mender
                    .mend(&site, &self.roots, &current.value, assessment.faults)?
                    .into_iter()
                    .collect(),
                false => remedied(&site, &current.value, &assessment.remedies),
            };
            for Mended { value, lossless } in candidates {
                if value == *args || tried.contains(&value) {
                    continue;
                } else if tried.len() == MAX_CANDIDATES {
                    return Ok(None);
                }
                tried.push(value.clone());
                let (candidate, lossless) = (
                    Call {
                        args: Some(value.clone()),
                        ..call.clone()
                    },
                    lossless && current.lossless,
                );
                let assessment = self.assess(&candidate)?;
                match assessment.decision.verdict() {
                    verdict if verdict == Verdict::Deny || assessment.schemas_refuse() => {
                        if is_first_by_schemas
                            || assessment.remedies.is_empty() && !assessment.schemas_refuse()
                        {
                            *repaired = Some((candidate, assessment.needs.clone()));
                        }
                        pending.push((Mended { value, lossless }, assessment));
                    }
                    _ if fix.is_some() => return Ok(None),
                    verdict => {
                        fix = Some(Fix {
                            args: value,
                            lossless,
                            needs_approval: verdict == Verdict::Ask,
                        })
                    }
                }
            }
        }
        Ok(fix)
    }
}

/// The arguments after each remedy, since any could be the one that suffices. Of many, trying every order
/// would use up the candidates, so only the first and its rivals for the same arguments are tried.
fn remedied(site: &Site, args: &Json, remedies: &[Vec<(Path, Json)>]) -> Vec<Mended> {
    let apply = |remedy: &Vec<(Path, Json)>| {
        remedy.iter().try_fold(args.clone(), |args, (path, value)| {
            args.with_at(path, value.clone())
        })
    };
    let permitted = |new: &Json| new != args && !changes_blocked(site, Some(args), Some(new));
    let usable: Vec<_> = remedies
        .iter()
        .filter_map(|remedy| Some((remedy, apply(remedy).filter(permitted)?)))
        .collect();
    let Some((first, _)) = usable.first() else {
        return Vec::new();
    };
    let rivals = |(path, _): &(Path, Json)| {
        first
            .iter()
            .any(|(other, _)| path.starts_with(other) || other.starts_with(path))
    };
    usable
        .iter()
        .filter(|(remedy, _)| usable.len() <= 4 || remedy.iter().any(rivals))
        .map(|(_, value)| Mended {
            value: value.clone(),
            lossless: false,
        })
        .collect()
}
