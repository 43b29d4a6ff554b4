//! The enforcer, one decision at a time: Python waits, asks people and runs tools in between.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use assay_engine::{
    Message, MessageId, Policy, Role,
    json::{Json, Text},
};
use assay_runtime::{
    DEFAULT_TIMEOUT, Failure,
    enforcer::{self, Approval, Fixing, Request, Settings},
    store::Memory,
};
use pyo3::{
    exceptions::{PyRuntimeError, PyValueError},
    prelude::*,
    types::{PyDict, PyString},
};

use crate::{
    Engine,
    admission::Admission,
    convert::{Reading, to_json},
    logging,
};

const HISTORY_LOST: &str = "it needs its conversation's history, and the messages hold tool \
    results that this guard never saw";

/// Who makes a call, and in which conversation.
#[pyclass(frozen, module = "assay_guard._native")]
pub(crate) struct Caller {
    conversation: Option<Text>,
    context: Option<Json>,
}

#[pymethods]
impl Caller {
    /// The context is copied, so that no later change to it reaches a call.
    #[new]
    fn new(conversation: Option<&str>, context: Option<&Bound<PyAny>>) -> PyResult<Caller> {
        let read = context
            .map(|context| to_json(context, Reading::Lenient))
            .transpose();
        let context = read.map_err(|unreadable| {
            PyValueError::new_err(format!("in `context`, {}", unreadable.describe()))
        })?;
        if context
            .as_ref()
            .is_some_and(|context| context.as_object().is_none())
        {
            return Err(PyValueError::new_err("`context` must be a mapping"));
        }
        Ok(Caller {
            conversation: conversation.map(Text::from),
            context,
        })
    }
}

#[pyclass(frozen, module = "assay_guard._native")]
pub(crate) struct Enforcer {
    policy: Arc<Policy>,
    store: Arc<Memory>,
    enforcer: Arc<enforcer::Enforcer>,
}

#[pymethods]
impl Enforcer {
    /// Without `idle_seconds`, a conversation lasts until it is forgotten.
    #[new]
    fn new(
        engine: &Engine,
        fix: &str,
        apply: Vec<String>,
        record: Option<PathBuf>,
        idle_seconds: Option<u64>,
    ) -> PyResult<Enforcer> {
        logging::install();
        let fixing = match fix {
            "lossless" => Fixing::Lossless,
            "all" => Fixing::All,
            "none" => Fixing::None,
            _ => {
                let cause = "fix must be 'lossless', 'all' or 'none'";
                return Err(PyValueError::new_err(cause));
            }
        };
        let settings = Settings {
            fixing,
            applied_rules: apply.into_iter().map(Text::from).collect(),
            observe: false,
            timeout: DEFAULT_TIMEOUT,
            wait: Settings::DEFAULT_WAIT,
            time_to_live: idle_seconds.map_or(Duration::MAX, Duration::from_secs),
        };
        settings
            .check_applied_rules(&engine.policy)
            .map_err(PyValueError::new_err)?;
        // The store ends with this process, so its calls need no leases and no upkeep is started.
        let enforcer = enforcer::Enforcer::new(settings, engine.store.clone(), record.as_deref())?;
        Ok(Enforcer {
            policy: engine.policy.clone(),
            store: engine.store.clone(),
            enforcer: Arc::new(enforcer),
        })
    }

    /// `answer` is the admission that asked, and whether the person said yes. `waited` is the one
    /// that said to wait. If that has left its place, the call does not wait again.
    #[pyo3(signature = (caller, tool, args, defaults, answer = None, waited = None))]
    fn admit(
        &self,
        caller: &Caller,
        tool: &str,
        args: &Bound<PyAny>,
        defaults: Option<&Bound<PyDict>>,
        answer: Option<(PyRef<Admission>, bool)>,
        waited: Option<&Admission>,
    ) -> PyResult<Admission> {
        let py = args.py();
        let place = waited.and_then(|waited| waited.place.lock().take());
        let args = match to_json(args, Reading::Strict) {
            Ok(args) => args,
            Err(unreadable) => {
                let failure = unreadable.failure(py)?;
                return Ok(Admission::failed(tool, failure, &unreadable.describe()));
            }
        };
        let request = Request {
            conversation: caller.conversation.clone(),
            context: caller.context.clone(),
            tool: tool.into(),
            args,
            approval: match answer {
                None => Approval::NotAsked,
                Some((asked, true)) => Approval::Granted(asked.args.clone()),
                Some((_, false)) => Approval::Denied,
            },
            defaults: defaults.map_or(Json::Null, read_defaults),
            may_wait: waited.is_none() || place.is_some(),
            bar: None,
            cwd: None,
            announcement: None,
        };
        let admitted = py.detach(|| {
            self.enforcer
                .admit(&self.policy, &request, None, Instant::now(), place)
        });
        Ok(match admitted {
            Ok(admitted) => Admission::new(&self.enforcer, &self.policy, request, admitted),
            Err(Failure::NO_HISTORY) => {
                Admission::failed(tool, Failure::InvalidRequest(HISTORY_LOST), HISTORY_LOST)
            }
            Err(failure) => Admission::failed(tool, failure, &failure.payload().to_text()),
        })
    }

    /// Tells the conversation of a message. One that has an `id` counts once.
    fn note(
        &self,
        py: Python,
        conversation: &str,
        role: &str,
        text: &Bound<PyString>,
        id: Option<&str>,
        is_latest: bool,
    ) -> PyResult<()> {
        let role = Role::named(role)
            .ok_or_else(|| PyValueError::new_err("role must be 'user', 'system' or 'assistant'"))?;
        let text = text.to_string_lossy().as_ref().into();
        let id = id.map(|id| MessageId { id, is_latest });
        let noted = py.detach(|| {
            self.enforcer
                .note(&self.policy, conversation, &Message { role, text }, id)
        });
        noted.map_err(|failure| {
            PyRuntimeError::new_err(format!(
                "the message could not be kept: {}",
                failure.payload()
            ))
        })
    }

    /// Whether any rule reads messages.
    #[getter]
    fn reads_messages(&self) -> bool {
        self.policy.message_readers().next().is_some()
    }

    /// Drops a conversation that nobody can name any more.
    fn forget(&self, conversation: &str) {
        self.store.forget(conversation);
    }
}

fn read_defaults(defaults: &Bound<PyDict>) -> Json {
    let mut members = Vec::new();
    for (name, value) in defaults {
        // A default that JSON cannot hold is a marker for absence, which no rule could judge.
        if let Ok(value) = to_json(&value, Reading::Lenient) {
            members.push((Text::from(name.to_string()), value));
        }
    }
    Json::from_iter(members)
}
