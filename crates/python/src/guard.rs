//! The enforcer, one decision at a time: Python waits, asks people and runs tools in between.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use assay_engine::{
    Message, MessageId, Policy, Role, Verdict,
    json::{Json, Text},
    sha256,
};
use assay_runtime::{
    DEFAULT_TIMEOUT, Failure,
    audit::{Audit, Conclusion, Enforcement},
    enforcer::{self, Approval, Fixing, Next, Request, Settings},
    store::{Memory, Store},
};
use pyo3::{
    exceptions::{PyRuntimeError, PyValueError},
    prelude::*,
    types::{PyDict, PyString},
};

use crate::{
    Engine,
    admission::Admission,
    convert::{Reading, read_context, to_json, to_python},
    logging,
    stores::{OwnStore, SharedStore},
};

/// Who makes a call, and in which conversation.
#[pyclass(frozen, module = "assay_guard._native")]
pub(crate) struct Caller {
    conversation: Text,
    context: Option<Json>,
    /// The id of the one call that it makes, where a run can pause and make that call again.
    call_id: Option<Text>,
}

#[pymethods]
impl Caller {
    /// The context is copied, so that no later change to it reaches a call.
    #[new]
    fn new(
        conversation: &str,
        context: Option<&Bound<PyAny>>,
        call_id: Option<&str>,
    ) -> PyResult<Caller> {
        let context = context.map(read_context).transpose()?;
        Ok(Caller {
            conversation: conversation.into(),
            context,
            call_id: call_id.map(Text::from),
        })
    }
}

#[pyclass(frozen, module = "assay_guard._native")]
pub(crate) struct Enforcer {
    policy: Arc<Policy>,
    memory: Arc<Memory>,
    enforcer: Arc<enforcer::Enforcer>,
    /// No other policy and no recording will ever look at its conversation, which never expires.
    is_private: bool,
}

#[pymethods]
impl Enforcer {
    /// Without `idle_seconds`, a conversation lasts until it is forgotten. Without `state`, it is
    /// kept in the policy's own memory.
    #[new]
    fn new(
        py: Python,
        engine: &Engine,
        fix: &str,
        apply: Vec<String>,
        record: Option<PathBuf>,
        idle_seconds: Option<u64>,
        state: Option<String>,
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
        let is_shared = state.is_some();
        let store: Arc<dyn Store> = match state {
            Some(location) => Arc::new(py.detach(|| SharedStore::open(location))?),
            None => Arc::new(OwnStore(engine.store.clone())),
        };
        let enforcer = Arc::new(enforcer::Enforcer::new(settings, store, record.as_deref())?);
        // Memory ends with this process, so its calls need no leases.
        if is_shared {
            enforcer.start_upkeep()?;
        }
        Ok(Enforcer {
            policy: engine.policy.clone(),
            memory: engine.store.clone(),
            enforcer,
            is_private: idle_seconds.is_none() && record.is_none(),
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
        let started = Instant::now();
        let place = waited.and_then(|waited| waited.place.lock().take());
        let mut request = caller.request(tool, Json::Null, defaults);
        request.may_wait = waited.is_none() || place.is_some();
        request.approval = match answer {
            None => Approval::NotAsked,
            Some((asked, true)) => Approval::Granted(asked.args.clone()),
            Some((_, false)) => Approval::Denied,
        };
        request.args = match to_json(args, Reading::Strict) {
            Ok(args) => args,
            Err(unreadable) => {
                let failure = unreadable.failure(py)?;
                self.audit(py, &request, Err(failure), started)?;
                return Ok(Admission::failed(tool, failure, &unreadable.describe()));
            }
        };
        let admitted = py.detach(|| {
            let mut admitted = match self.admit_without_history(&mut request, started) {
                Some(admitted) => admitted,
                None => self
                    .enforcer
                    .admit(&self.policy, &request, None, started, place)?,
            };
            if matches!(admitted.next, Next::Ask(_)) {
                admitted.args = self.args_to_ask_with(caller, &request, admitted.args)?;
            }
            Ok(admitted)
        });
        let audited = self.audit(
            py,
            &request,
            admitted.as_ref().map_err(|failure| *failure),
            started,
        );
        // It is made first, so that an interrupt in the logger still ends the call.
        let admission = match admitted {
            Ok(admitted) => Admission::new(&self.enforcer, &self.policy, request, admitted),
            Err(failure) => Admission::failed(tool, failure, &failure.payload().to_text()),
        };
        audited.map(|()| admission)
    }

    /// What `admit` would say now: `run`, `ask` or `refuse`, with the arguments. It opens no call.
    fn preview<'py>(
        &self,
        caller: &Caller,
        tool: &str,
        args: &Bound<'py, PyAny>,
        defaults: Option<&Bound<PyDict>>,
    ) -> PyResult<(&'static str, Bound<'py, PyAny>)> {
        let py = args.py();
        let Ok(sent) = to_json(args, Reading::Strict) else {
            return Ok(("refuse", args.clone()));
        };
        let request = caller.request(tool, sent, defaults);
        let previewed = py.detach(|| match self.enforcer.preview(&self.policy, &request)? {
            (Verdict::Ask, fixed) => Ok((
                Verdict::Ask,
                self.args_to_ask_with(caller, &request, fixed)?,
            )),
            other => Ok::<_, Failure>(other),
        });
        Ok(match previewed {
            Ok((Verdict::Allow, fixed)) => ("run", to_python(py, &fixed)?),
            Ok((Verdict::Ask, fixed)) => ("ask", to_python(py, &fixed)?),
            Ok((Verdict::Deny, _)) | Err(_) => ("refuse", args.clone()),
        })
    }

    /// Tells the conversation of messages. One that has an id counts once.
    fn note(&self, py: Python, caller: &Caller, messages: Vec<GivenMessage>) -> PyResult<()> {
        let mut read = Vec::new();
        for GivenMessage(role, text, id, is_latest) in &messages {
            let role = Role::named(role).ok_or_else(|| {
                PyValueError::new_err("role must be 'user', 'system' or 'assistant'")
            })?;
            let text = text.to_string_lossy().as_ref().into();
            let id = id.as_deref().map(|id| MessageId {
                id,
                is_latest: *is_latest,
            });
            read.push((Message { role, text }, id));
        }
        py.detach(|| {
            self.enforcer
                .note(&self.policy, &caller.conversation, &read)
        })
        .map_err(not_kept)
    }

    /// Takes the conversation for one that has lost calls, unless it has the `expected` marks, and
    /// gives it the `new` ones. Says whether this is its first loss.
    fn check_marks(
        &self,
        py: Python,
        caller: &Caller,
        expected: Vec<String>,
        new: Vec<String>,
    ) -> PyResult<bool> {
        let [expected, new] =
            [expected, new].map(|marks| Vec::from_iter(marks.into_iter().map(Text::from)));
        py.detach(|| {
            self.enforcer
                .check_marks(&self.policy, &caller.conversation, &expected, &new)
        })
        .map_err(not_kept)
    }

    /// Whether any rule reads messages.
    #[getter]
    fn reads_messages(&self) -> bool {
        self.policy.message_readers().next().is_some()
    }

    /// Whether any rule remembers calls to `tool`, or needs history to judge one.
    fn tracks(&self, tool: &str) -> bool {
        self.policy.tracks(tool)
    }

    fn has_result_rules(&self, tool: &str) -> bool {
        self.policy.screen_for(tool).is_some()
    }

    fn may_ask_about(&self, tool: &str) -> bool {
        self.policy.may_ask_about(tool)
    }

    /// Drops a conversation in memory that nobody can name any more.
    fn forget(&self, conversation: &str) {
        self.memory.forget(conversation);
    }
}

impl Enforcer {
    /// Noting a call that nothing will read would take as long as deciding it. `None` if it must be
    /// noted, or if a fix or a message turns out to read history.
    fn admit_without_history(
        &self,
        request: &mut Request,
        started: Instant,
    ) -> Option<enforcer::Admission> {
        if !self.is_private || self.policy.tracks(&request.tool) {
            return None;
        }
        let conversation = request.conversation.take();
        let admitted = self
            .enforcer
            .admit(&self.policy, request, None, started, None);
        request.conversation = conversation;
        admitted.ok()
    }

    /// Those that a person was first shown for this call, so that a yes covers no others.
    fn args_to_ask_with(
        &self,
        caller: &Caller,
        request: &Request,
        fixed: Json,
    ) -> Result<Json, Failure> {
        let Some(id) = &caller.call_id else {
            return Ok(fixed);
        };
        // Some models use an id again.
        let call = Json::list([id.into(), Json::from(&request.tool), request.args.clone()]);
        self.enforcer.first_asked_with(
            &self.policy,
            &caller.conversation,
            &sha256(&call.to_text()),
            &fixed,
        )
    }

    fn audit(
        &self,
        py: Python,
        request: &Request,
        admitted: Result<&enforcer::Admission, Failure>,
        started: Instant,
    ) -> PyResult<()> {
        if admitted.is_ok_and(|admission| matches!(admission.next, Next::Wait(_))) {
            return Ok(());
        }
        logging::audit(py, || {
            let fixed_fields = admitted.map(|admission| admission.fixed_fields(&request.args));
            let audit = Audit {
                started,
                request_id: None,
                tool: "python",
                target_tool: Some(&request.tool),
                policy: &self.policy,
                enforcement: Enforcement {
                    conversation: request.conversation.as_deref(),
                    is_observed: false,
                    approval: match request.approval {
                        Approval::Granted(_) => Some("granted"),
                        Approval::Denied => Some("declined"),
                        _ => None,
                    },
                    fixed_fields: fixed_fields.unwrap_or_default(),
                },
            };
            audit.to_json(admitted.map(|admission| Conclusion::of(admission, false)))
        })
    }
}

impl Caller {
    fn request(&self, tool: &str, args: Json, defaults: Option<&Bound<PyDict>>) -> Request {
        Request {
            context: self.context.clone(),
            defaults: defaults.map_or(Json::Null, read_defaults),
            ..Request::new(Some(self.conversation.clone()), tool.into(), args)
        }
    }
}

/// A role, a text, an id, and whether it is the latest of its role.
#[derive(FromPyObject)]
struct GivenMessage<'py>(String, Bound<'py, PyString>, Option<String>, bool);

fn not_kept(failure: Failure) -> PyErr {
    PyRuntimeError::new_err(format!(
        "the conversation could not be kept: {}",
        failure.payload()
    ))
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
