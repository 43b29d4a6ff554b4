//! What a host may pass on of a result, and what history is told of it.

use std::time::Instant;

use assay_engine::{Call, Form, Outcome, Screen, json::Json, object};

use super::Enforcer;
use crate::{
    failure::{Failure, fail_closed},
    log,
};

const NOT_CHECKED: &str = "The call did run, but its result could not be checked, so it is withheld. \
    Do not repeat the call to get the result; tell the user.";

/// A result after the rules for results have had their say.
pub struct Delivery {
    /// What to finish the call with.
    pub outcome: Outcome,
    pub shown: Result<Json, Withheld>,
}

/// Says why the caller gets no result.
pub struct Withheld {
    /// For the model.
    pub text: String,
    /// For programs.
    pub payload: Json,
}

impl Withheld {
    /// For a result that could not be checked.
    pub fn unchecked(failure: Failure) -> Withheld {
        Withheld {
            text: NOT_CHECKED.into(),
            payload: failure.payload(),
        }
    }
}

impl Enforcer {
    /// Screens the `whole` result of `call`, which the host has read as `outcome`.
    pub fn deliver(
        &self,
        screen: &Screen,
        call: Option<&Call>,
        outcome: Outcome,
        whole: &Json,
        form: Form,
    ) -> Delivery {
        let screened = fail_closed(Instant::now() + self.settings.timeout, |meter| {
            Ok(screen.screen(call, &outcome, whole, form, meter)?)
        });
        let screening = match screened {
            Ok(screening) => screening,
            Err(failure) => {
                log::error("a result could not be checked, so it is withheld");
                return Delivery {
                    outcome: if outcome == Outcome::Failed {
                        outcome
                    } else {
                        Outcome::Unknown
                    },
                    shown: Err(Withheld::unchecked(failure)),
                };
            }
        };
        let tool = call.map_or("the tool", |call| &call.tool);
        let shown = screening.shown.map_err(|violation| Withheld {
            text: violation.withholding(tool),
            payload: object! {
                "allowed" => false,
                "reason" => &violation.message,
                "violations" => Json::list([violation.to_json()]),
            },
        });
        let rules: Vec<_> = screening
            .decision
            .objecting_rules()
            .map(|rule| rule.as_str())
            .collect();
        if !rules.is_empty() {
            let fate = if shown.is_ok() { "changed" } else { "withheld" };
            log::info(&format!(
                "a result of {tool} was {fate} by {}",
                rules.join(", ")
            ));
        }
        Delivery {
            outcome: screening.outcome,
            shown,
        }
    }

    /// `value` without what is to be hidden, where it is no result but may quote one.
    pub fn hide(&self, screen: &Screen, value: &Json, form: Form) -> Result<Json, Failure> {
        fail_closed(Instant::now() + self.settings.timeout, |meter| {
            Ok(screen.hide(value, form, meter)?)
        })
    }
}
