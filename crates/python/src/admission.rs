//! The enforcer's answer about one call, and what Python does with it next: wait, or end the call.

use std::sync::Arc;

use assay_engine::{
    Call, Form, Outcome, Policy,
    json::{Json, Text},
};
use assay_runtime::{
    Failure,
    enforcer::{self, Delivery, Enforcer, Next, Place, Request, Running, describe_fix},
    log,
};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::{
    convert::{NOT_JSON, Reading, to_json, to_python},
    delivered::Delivered,
    stores::generation,
};

/// What to do with a call.
#[pyclass(frozen, module = "assay_guard._native")]
pub(crate) struct Admission {
    /// `run`, `wait`, `ask` or `refuse`.
    #[pyo3(get)]
    action: &'static str,
    /// What to ask, why it is refused, or what a fix changed.
    #[pyo3(get)]
    text: String,
    /// The fix, if there is one, keeps the meaning.
    #[pyo3(get)]
    lossless: bool,
    /// The payload of a refusal.
    decision: Json,
    sent: Json,
    pub(crate) args: Json,
    pub(crate) place: Mutex<Option<Place>>,
    open_call: Mutex<Option<OpenCall>>,
}

/// A call that may run, with all that it takes to finish it.
struct OpenCall {
    enforcer: Arc<Enforcer>,
    policy: Arc<Policy>,
    running: Running,
    tool: Text,
    /// A child that is forked while the call runs has a copy of this, and must leave the call alone.
    generation: u32,
    /// Only where the tool has rules for results.
    screened_call: Option<Call>,
}

impl OpenCall {
    /// As much of a result as JSON can hold.
    fn read_result(&self, result: &Bound<PyAny>) -> Option<Json> {
        to_json(result, Reading::Lenient)
            .or_else(|unreadable| {
                let cause = unreadable.describe();
                log::warn(&format!(
                    "no rule can read a part of the result of {:?}: {cause}",
                    self.tool
                ));
                to_json(result, Reading::Partial)
            })
            .ok()
    }

    fn finish(self, py: Python, outcome: Outcome) {
        py.detach(|| self.enforcer.finish(&self.policy, self.running.id, outcome));
    }
}

impl Admission {
    pub(crate) fn new(
        enforcer: &Arc<Enforcer>,
        policy: &Arc<Policy>,
        request: Request,
        admitted: enforcer::Admission,
    ) -> Admission {
        let decision = match admitted.next {
            Next::Refuse => admitted.payload(&request.args),
            _ => Json::Null,
        };
        let mut text = String::new();
        let mut place = None;
        let mut open_call = None;
        let action = match admitted.next {
            Next::Run(running) => {
                if admitted.is_fixed {
                    text = describe_fix(&request.args, &admitted.args);
                }
                open_call = Some(OpenCall {
                    enforcer: enforcer.clone(),
                    policy: policy.clone(),
                    running,
                    tool: request.tool.clone(),
                    generation: generation(),
                    screened_call: policy
                        .screen_for(&request.tool)
                        .map(|_| request.call_now(&admitted.args)),
                });
                "run"
            }
            Next::Wait(given) => {
                place = Some(given);
                "wait"
            }
            Next::Ask(question) => {
                text = question.into();
                "ask"
            }
            Next::Refuse => {
                text = admitted.decision.advice(&request.tool);
                "refuse"
            }
        };
        Admission {
            action,
            text,
            lossless: admitted.decision.fix.is_none_or(|fix| fix.is_lossless()),
            decision,
            sent: request.args,
            args: admitted.args,
            place: Mutex::new(place),
            open_call: Mutex::new(open_call),
        }
    }

    /// The refusal of a call that could not be decided.
    pub(crate) fn failed(tool: &str, failure: Failure, cause: &str) -> Admission {
        Admission {
            action: "refuse",
            text: format!("The call to {tool} could not be checked, so it did not run: {cause}"),
            lossless: true,
            decision: failure.payload(),
            sent: Json::Null,
            args: Json::Null,
            place: Mutex::default(),
            open_call: Mutex::default(),
        }
    }
}

#[pymethods]
impl Admission {
    #[getter]
    fn decision<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.decision)
    }

    /// The arguments as they were read and as they were fixed, if they were.
    #[getter]
    fn change<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<Option<(Bound<'py, PyAny>, Bound<'py, PyAny>)>> {
        if self.sent == self.args {
            return Ok(None);
        }
        let sent = to_python(py, &self.sent)?;
        Ok(Some((sent, to_python(py, &self.args)?)))
    }

    /// Whether the call may run and has not ended.
    #[getter]
    fn is_running(&self) -> bool {
        self.open_call.lock().is_some()
    }

    /// For how many seconds a waiting call may pause. `None` once it is to be admitted again.
    fn pause(&self) -> Option<f64> {
        Some(self.place.lock().as_ref()?.pause()?.as_secs_f64())
    }

    /// Has `wake` called, from any thread, whenever a pause should be cut short.
    fn wake_with(&self, wake: Py<PyAny>) {
        if let Some(place) = &*self.place.lock() {
            // If waking fails, as on a loop that has closed, the pause runs its course.
            place.wake_with(move || drop(Python::try_attach(|py| wake.call0(py))));
        }
    }

    /// Gives up a waiting call's place in line.
    fn leave(&self) {
        // Leaving wakes others, which runs Python code, so the lock is released first.
        let place = self.place.lock().take();
        drop(place);
    }

    /// Whether the call is running, and has rules for its result. It must then end with `deliver`.
    #[getter]
    fn is_screened(&self) -> bool {
        let open_call = self.open_call.lock();
        open_call
            .as_ref()
            .is_some_and(|call| call.screened_call.is_some())
    }

    /// Like `finish`, and says what the caller may get. Rules judge `result`, and hide what is in
    /// `whole`, which is all that the caller could see of it.
    fn deliver(
        &self,
        end: &str,
        result: &Bound<PyAny>,
        whole: &Bound<PyAny>,
        is_envelope: bool,
    ) -> Delivered {
        let Some(open) = self.open_call.lock().take() else {
            return Delivered::unchecked(Failure::Internal);
        };
        let py = result.py();
        let value = open.read_result(result);
        let whole = to_json(whole, Reading::Lenient).inspect_err(|unreadable| {
            let cause = unreadable.describe();
            log::error(&format!(
                "the result of {:?} is withheld: {cause}",
                open.tool
            ));
        });
        let screen = open
            .screened_call
            .as_ref()
            .and_then(|call| open.policy.screen_for(&call.tool));
        let (Some(value), Ok(whole), Some(screen)) = (value, whole, screen) else {
            open.finish(
                py,
                if end == "failed" {
                    Outcome::Failed
                } else {
                    Outcome::Unknown
                },
            );
            return Delivered::unchecked(NOT_JSON);
        };
        let form = if is_envelope {
            Form::Envelope
        } else {
            Outcome::form_of(&whole)
        };
        let outcome = match end {
            "returned" => Outcome::from_any_shape(Some(value)),
            _ => Outcome::Failed,
        };
        let call = open.screened_call.as_ref();
        let Delivery { outcome, shown } =
            py.detach(|| open.enforcer.deliver(&screen, call, outcome, &whole, form));
        let mark = outcome.screening_mark();
        // Its text is screened as that of a failure.
        open.finish(
            py,
            if end == "unknown" {
                Outcome::Unknown
            } else {
                outcome
            },
        );
        Delivered { whole, shown, mark }
    }

    /// `end` is `returned`, `failed`, `withdrawn` or `unknown`. Only the first end counts.
    fn finish(&self, end: &str, result: &Bound<PyAny>) {
        let Some(call) = self.open_call.lock().take() else {
            return;
        };
        let outcome = match end {
            "returned" if call.running.needs_result => {
                Outcome::from_any_shape(call.read_result(result))
            }
            "returned" => Outcome::Returned(None),
            "failed" => Outcome::Failed,
            "withdrawn" => Outcome::Withdrawn,
            _ => Outcome::Unknown,
        };
        call.finish(result.py(), outcome);
    }
}

/// An interrupt can come between admitting a call and running it. The call must still end, or it
/// would hold up its conversation for good.
impl Drop for Admission {
    fn drop(&mut self) {
        if let Some(call) = self.open_call.get_mut().take()
            && call.generation == generation()
        {
            Python::try_attach(|py| call.finish(py, Outcome::Unknown));
        }
    }
}
