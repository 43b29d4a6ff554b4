//! What a policy makes of an outcome: text that is JSON is parsed, and `failed_when` has its say.

use crate::{
    call::{Call, Outcome},
    json::Json,
    lines::PastPart,
    meter::{Halt, Meter},
    policy::Policy,
    rules::{CallView, Ending},
    state::CellKey,
};

impl Policy {
    /// How a part ended, given how its call did. Its own `failed_when` sees the call's whole result.
    pub(super) fn ending_of_part(
        &self,
        part: &PastPart,
        of_call: &Ending,
        meter: &Meter,
    ) -> Result<Ending, Halt> {
        let ending = part.ending(of_call);
        let (Ending::Succeeded(_), Ending::Succeeded(result)) = (&ending, of_call) else {
            return Ok(ending);
        };
        Ok(
            match self.ending(&part.call, &Outcome::Returned(result.clone()), meter)? {
                Ending::Succeeded(_) => ending,
                Ending::Failed if !part.is_alone => Ending::Unproven(None),
                judged => judged,
            },
        )
    }

    /// How `call` ended. If `failed_when` cannot tell, nobody knows.
    pub(super) fn ending(
        &self,
        call: &Call,
        outcome: &Outcome,
        meter: &Meter,
    ) -> Result<Ending, Halt> {
        let result = match outcome {
            Outcome::Screened { value, judged_by }
                if *judged_by == self.rules_for(&call.tool).failed_when_fingerprint() =>
            {
                return Ok(Ending::Succeeded(value.as_ref().map(Json::decoded)));
            }
            Outcome::Returned(Some(value))
            | Outcome::Screened {
                value: Some(value), ..
            } => value.decoded(),
            Outcome::Returned(None) | Outcome::Screened { value: None, .. } => {
                return Ok(Ending::Succeeded(None));
            }
            Outcome::Failed => return Ok(Ending::Failed),
            Outcome::Unknown => return Ok(Ending::Unknown),
            Outcome::Withdrawn => return Ok(Ending::Withdrawn),
        };
        let tool_rules = self.rules_of(call);
        if tool_rules.failed_when.is_empty() {
            return Ok(Ending::Succeeded(Some(result)));
        }
        // The Python MCP SDK sends a tool's text as `{"result": text}`, which must hide no error.
        let unwrapped = match result.members() {
            [(key, text @ Json::String(_))] if key == "result" => Some(text.decoded()),
            _ => None,
        };
        let readings = [Some(&result), unwrapped.as_ref()];
        if readings.into_iter().flatten().any(is_broken_object) {
            return Ok(Ending::Unknown);
        }

        let view = CallView::new(call, CellKey::NO_RULE, meter);
        let mut is_doubted = false;
        for failed_when in &tool_rules.failed_when {
            let mut has_answer = false;
            for reading in readings.into_iter().flatten() {
                match view.test(failed_when, Some(reading))? {
                    Ok(true) => return Ok(Ending::Failed),
                    Ok(false) => has_answer = true,
                    Err(_) => {}
                }
            }
            is_doubted |= !has_answer;
        }
        Ok(if is_doubted {
            Ending::Unknown
        } else {
            Ending::Succeeded(Some(result))
        })
    }
}

/// Whether a value is text that starts like an object, and so may be an error that was cut off.
fn is_broken_object(value: &Json) -> bool {
    let text = value.as_str().unwrap_or_default();
    text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
        .starts_with('{')
}
