//! The enforcer, one step at a time: Python asks people and runs tools in between.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use assay_engine::{
    Outcome,
    json::{Json, Text},
};
use assay_runtime::{
    DEFAULT_TIMEOUT, Failure,
    enforcer::{self, Approval, Fixing, Next, Request, Running, Settings, describe_fix},
    store::Memory,
};
use parking_lot::Mutex;
use pyo3::{exceptions::PyValueError, prelude::*, types::PyDict};

use crate::{
    Engine,
    convert::{Reading, to_json, to_python},
};

#[pyclass(frozen, module = "assay_guard._native")]
pub(crate) struct Enforcer {
    policy: Arc<assay_engine::Policy>,
    store: Arc<Memory>,
    enforcer: enforcer::Enforcer,
}

/// What to do with a call.
#[pyclass(frozen, module = "assay_guard._native")]
pub(crate) struct Step {
    /// `run`, `ask` or `refuse`.
    #[pyo3(get)]
    action: &'static str,
    /// What to ask, why it is refused, or what a fix changed.
    #[pyo3(get)]
    text: String,
    #[pyo3(get)]
    lossless: bool,
    decision: Json,
    sent: Json,
    args: Json,
    running: Mutex<Option<Running>>,
}

#[pymethods]
impl Step {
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
        (self.sent != self.args)
            .then(|| Ok((to_python(py, &self.sent)?, to_python(py, &self.args)?)))
            .transpose()
    }
}

impl Step {
    fn failed(tool: &str, failure: Failure, cause: &str) -> Step {
        let text = format!("The call to {tool} could not be checked, so it did not run: {cause}");
        Step {
            action: "refuse",
            text,
            lossless: true,
            decision: failure.payload(),
            sent: Json::Null,
            args: Json::Null,
            running: Mutex::new(None),
        }
    }
}

#[pymethods]
impl Enforcer {
    /// Without `idle_seconds`, a conversation lasts until it is forgotten.
    #[new]
    fn new(
        engine: &Engine,
        fix: &str,
        record: Option<PathBuf>,
        idle_seconds: Option<u64>,
    ) -> PyResult<Enforcer> {
        let fixing = match fix {
            "lossless" => Fixing::Lossless,
            "all" => Fixing::All,
            "none" => Fixing::None,
            _ => {
                return Err(PyValueError::new_err(
                    "fix must be 'lossless', 'all' or 'none'",
                ));
            }
        };
        let settings = Settings {
            fixing,
            observe: false,
            timeout: DEFAULT_TIMEOUT,
            time_to_live: idle_seconds.map_or(Duration::MAX, Duration::from_secs),
        };
        let enforcer = enforcer::Enforcer::new(settings, engine.store.clone(), record.as_deref())?;
        Ok(Enforcer {
            policy: engine.policy.clone(),
            store: engine.store.clone(),
            enforcer,
        })
    }

    /// `answer` is the step that asked, and whether the person said yes.
    fn admit(
        &self,
        conversation: Option<&str>,
        tool: &str,
        args: &Bound<PyAny>,
        defaults: Option<&Bound<PyDict>>,
        answer: Option<(PyRef<Step>, bool)>,
    ) -> PyResult<Step> {
        let py = args.py();
        // A default that JSON cannot hold is a marker for absence, which no rule could judge.
        let readable = |(key, value): (Bound<PyAny>, Bound<PyAny>)| {
            Some((
                key.to_string().into(),
                to_json(&value, Reading::Lenient).ok()?,
            ))
        };
        let defaults = defaults
            .into_iter()
            .flat_map(|it| it.iter())
            .filter_map(readable)
            .collect();
        let args = match to_json(args, Reading::Strict) {
            Ok(read) => read,
            Err(unreadable) => {
                return Ok(Step::failed(
                    tool,
                    unreadable.failure(py)?,
                    &unreadable.describe(),
                ));
            }
        };
        let approval = answer.map_or(Approval::NotAsked, |(asked, yes)| {
            if yes {
                Approval::Granted(asked.args.clone())
            } else {
                Approval::Denied
            }
        });
        let request = Request {
            conversation: conversation.map(Text::from),
            tool: tool.into(),
            args,
            approval,
            defaults,
        };
        let admission = match py.detach(|| {
            self.enforcer
                .admit(&self.policy, &request, None, Instant::now())
        }) {
            Ok(admission) => admission,
            Err(Failure::NO_HISTORY) => {
                const CAUSE: &str = "it needs its conversation's history, and the messages hold tool results that this guard never saw";
                return Ok(Step::failed(tool, Failure::InvalidRequest(CAUSE), CAUSE));
            }
            Err(failure) => return Ok(Step::failed(tool, failure, &failure.payload().to_text())),
        };
        let (decision, lossless) = (
            admission.payload(&request.args),
            admission
                .decision
                .fix
                .as_ref()
                .is_none_or(|fix| fix.lossless),
        );
        let (action, text, running) = match admission.next {
            Next::Run(running) if admission.is_fixed => (
                "run",
                describe_fix(&request.args, &admission.args),
                Some(running),
            ),
            Next::Run(running) => ("run", String::new(), Some(running)),
            Next::Ask(question) => ("ask", question.into(), None),
            Next::Refuse => ("refuse", admission.decision.advice(tool), None),
        };
        Ok(Step {
            action,
            text,
            lossless,
            decision,
            sent: request.args,
            args: admission.args,
            running: Mutex::new(running),
        })
    }

    /// `end` is `returned`, `failed` or `unknown`.
    fn settle(&self, step: &Step, end: &str, result: &Bound<PyAny>) {
        let Some(running) = step.running.lock().take() else {
            return;
        };
        let outcome = match end {
            "returned" => Outcome::from_any_shape(
                running
                    .needs_result()
                    .then(|| to_json(result, Reading::Lenient).ok())
                    .flatten(),
            ),
            "failed" => Outcome::Failed,
            _ => Outcome::Unknown,
        };
        result
            .py()
            .detach(|| self.enforcer.settle(running, outcome));
    }

    fn forget(&self, conversation: &str) {
        self.store.forget(conversation);
    }
}
