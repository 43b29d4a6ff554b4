//! The enforcer's answer about one call, and what Python does with it next: wait, or end the call.

use std::sync::Arc;

use assay_engine::{Outcome, Policy, json::Json};
use assay_runtime::{
    Failure,
    enforcer::{self, Enforcer, Next, Place, Request, Running, describe_fix},
};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::convert::{Reading, to_json, to_python};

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
}

impl OpenCall {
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
        let decision = admitted.payload(&request.args);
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
            lossless: admitted.decision.fix.is_none_or(|fix| fix.lossless),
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

    /// `end` is `returned`, `failed` or `unknown`. Only the first end counts.
    fn finish(&self, end: &str, result: &Bound<PyAny>) {
        let Some(call) = self.open_call.lock().take() else {
            return;
        };
        let outcome = match end {
            "returned" if call.running.needs_result => {
                Outcome::from_any_shape(to_json(result, Reading::Partial).ok())
            }
            "returned" => Outcome::Returned(None),
            "failed" => Outcome::Failed,
            _ => Outcome::Unknown,
        };
        call.finish(result.py(), outcome);
    }
}

/// An interrupt can come between admitting a call and running it. The call must still end, or it
/// would hold up its conversation for good.
impl Drop for Admission {
    fn drop(&mut self) {
        if let Some(call) = self.open_call.get_mut().take() {
            Python::try_attach(|py| call.finish(py, Outcome::Unknown));
        }
    }
}
