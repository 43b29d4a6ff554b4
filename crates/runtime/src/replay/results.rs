//! Holding a recorded result against the rules for results.

use assay_engine::{Meter, Outcome, Scope};
use assay_traces::End;

use super::{Listener, Replay, ResultVerdict};
use crate::failure::Failure;

impl Replay<'_> {
    /// Tells `listener` what the rules would have done to the result of the call at `position`.
    /// Where the replay stands in for the proxy, it gives the outcome that the proxy would have kept.
    pub(super) fn judge_result(
        &mut self,
        position: usize,
        end: &End,
        meter: &Meter,
        listener: &mut dyn Listener,
    ) -> Result<Option<Outcome>, Failure> {
        let Some(recorded) = self.screened.remove(&position) else {
            return Ok(None);
        };
        let Some(screen) = self.policy.screen_for(&recorded.call.tool) else {
            return Ok(None);
        };
        let (verdict, kept) = match (&end.outcome, &end.error_text) {
            (Outcome::Returned(Some(whole)), _) | (Outcome::Failed, Some(whole)) => {
                let screening = screen.screen(
                    Some(&recorded.call),
                    &end.outcome,
                    whole,
                    Outcome::form_of(whole),
                    meter,
                )?;
                let verdict = ResultVerdict {
                    decision: screening.decision,
                    recorded: Some(whole),
                    delivered: screening.shown.ok(),
                };
                (verdict, Some(screening.outcome))
            }
            (Outcome::Screened { value, .. }, _) => {
                let verdict = ResultVerdict {
                    decision: screen.review(value.as_ref(), meter)?,
                    recorded: value.as_ref(),
                    delivered: value.clone(),
                };
                (verdict, None)
            }
            _ => return Ok(None),
        };
        if self.scope == Scope::Everything && listener.wants(&recorded.call.tool) {
            listener.hear_of_result(position, &recorded, verdict);
        }
        let stands_in_for_proxy = self.server_tools.is_some();
        Ok(if stands_in_for_proxy { kept } else { None })
    }
}
