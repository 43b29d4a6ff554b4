//! `assay_guard._native`: the engine and the enforcer, for the pure-Python package around them.
//!
//! The checks answer through the same code as the MCP server's tools, so that a policy gives the
//! same payloads in both.

mod admission;
mod convert;
mod delivered;
mod guard;
mod logging;
mod stores;

use std::{path::PathBuf, sync::Arc, time::Instant};

use assay_engine::{
    GivenParameter,
    json::{Json, Text},
    yaml::Source,
};
use assay_guard::TraceSource;
use assay_runtime::{
    DEFAULT_TIMEOUT, Failure, advisory::Tool, fail_closed, policy_files, resolve_links,
    store::Memory,
};
use convert::{Reading, read_context, to_json, to_python};
use pyo3::{
    create_exception,
    exceptions::PyValueError,
    prelude::*,
    types::{PyDict, PyString},
};

/// Up to this size, deciding takes less time than getting the interpreter back can.
const SMALL_REQUEST_BYTES: usize = 4096;
const CONTEXT: &str = "context";

create_exception!(
    assay_guard,
    PolicyError,
    PyValueError,
    "The policy does not load. The message says where and why."
);

/// Where a policy's files are.
#[derive(FromPyObject)]
enum Paths {
    One(PathBuf),
    Several(Vec<PathBuf>),
}

fn given_parameters(params: Option<&Bound<PyDict>>) -> PyResult<Vec<GivenParameter>> {
    let Some(params) = params else {
        return Ok(Vec::new());
    };
    let values = to_json(params, Reading::Lenient).map_err(|unreadable| {
        PolicyError::new_err(format!("in `params`, {}", unreadable.describe()))
    })?;
    let given = values.members().iter().map(|(name, value)| GivenParameter {
        name: name.clone(),
        value: value.clone(),
        folder: PathBuf::new(),
    });
    Ok(given.collect())
}

/// A loaded policy.
#[pyclass(frozen, subclass, module = "assay_guard._native")]
struct Engine {
    policy: Arc<assay_engine::Policy>,
    /// All guards of one policy share it, and so share its global limits.
    store: Arc<Memory>,
}

#[pymethods]
impl Engine {
    #[new]
    #[pyo3(signature = (*, path = None, text = None, params = None))]
    fn new(
        py: Python,
        path: Option<Paths>,
        text: Option<&str>,
        params: Option<&Bound<PyDict>>,
    ) -> PyResult<Engine> {
        let parameters = policy_files::parameters(given_parameters(params)?);
        let loaded = py.detach(|| {
            let sources = match path {
                Some(Paths::One(path)) => policy_files::sources(&[path])?,
                Some(Paths::Several(paths)) => policy_files::sources(&paths)?,
                None => vec![Source::new(
                    "policy.yaml",
                    "policy.yaml",
                    text.unwrap_or_default(),
                )],
            };
            policy_files::compile(&sources, &parameters)
        });
        Ok(Engine {
            policy: Arc::new(loaded.map_err(|error| PolicyError::new_err(error.to_string()))?),
            store: Arc::default(),
        })
    }

    /// Judges the tool's name and arguments, and gives the payload of `assay_check_args`.
    #[pyo3(signature = (target_tool, args, *, context = None))]
    fn check_args<'py>(
        &self,
        target_tool: &Bound<'py, PyAny>,
        args: &Bound<'py, PyAny>,
        context: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let parameters = [
            ("target_tool", Some(target_tool)),
            ("args", Some(args)),
            (CONTEXT, context),
        ];
        self.answer(target_tool.py(), Tool::CheckArgs, parameters)
    }

    /// Judges the call's place in history, and gives the payload of `assay_check_sequence`.
    #[pyo3(signature = (candidate_tool, previous_calls, args = None, *, context = None))]
    fn check_sequence<'py>(
        &self,
        candidate_tool: &Bound<'py, PyAny>,
        previous_calls: &Bound<'py, PyAny>,
        args: Option<&Bound<'py, PyAny>>,
        context: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let parameters = [
            ("candidate_tool", Some(candidate_tool)),
            ("previous_calls", Some(previous_calls)),
            ("args", args),
            (CONTEXT, context),
        ];
        self.answer(candidate_tool.py(), Tool::CheckSequence, parameters)
    }

    /// Judges everything, and gives the payload of `assay_policy_decide`.
    #[pyo3(signature = (target_tool, args, previous_calls = None, *, context = None))]
    fn decide<'py>(
        &self,
        target_tool: &Bound<'py, PyAny>,
        args: &Bound<'py, PyAny>,
        previous_calls: Option<&Bound<'py, PyAny>>,
        context: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let parameters = [
            ("target_tool", Some(target_tool)),
            ("args", Some(args)),
            ("previous_calls", previous_calls),
            (CONTEXT, context),
        ];
        self.answer(target_tool.py(), Tool::PolicyDecide, parameters)
    }

    /// Gives the violations that `assay run` finds in a list of messages, or in the traces at a path.
    #[pyo3(signature = (messages, *, context = None))]
    fn check_trace<'py>(
        &self,
        messages: &Bound<'py, PyAny>,
        context: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = messages.py();
        let context = context.map(read_context).transpose()?;
        let check = |source| {
            py.detach(|| assay_guard::check_trace(self.policy.clone(), source, context.as_ref()))
        };
        let path = messages.extract::<PathBuf>();
        let text;
        let found = match &path {
            Ok(path) => check(TraceSource::Path(path)),
            Err(_) => {
                let read = to_json(messages, Reading::Partial);
                text = read
                    .map_err(|unreadable| PyValueError::new_err(unreadable.describe()))?
                    .to_text();
                check(TraceSource::Text(text.as_bytes()))
            }
        };
        to_python(py, &Json::list(found.map_err(PyValueError::new_err)?))
    }
}

impl Engine {
    /// The payload that `tool` gives for the parameters, of which any that is `None` is left out.
    fn answer<'py, const N: usize>(
        &self,
        py: Python<'py>,
        tool: Tool,
        parameters: [(&'static str, Option<&Bound<'py, PyAny>>); N],
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut members = Vec::with_capacity(N);
        for (name, value) in parameters {
            let Some(value) = value else { continue };
            // A user's id is often a UUID, and no fix has to be put back into a context.
            let reading = if name == CONTEXT {
                Reading::Lenient
            } else {
                Reading::Strict
            };
            match to_json(value, reading) {
                Ok(value) => members.push((Text::new_static(name), value)),
                Err(unreadable) => return to_python(py, &unreadable.failure(py)?.payload()),
            }
        }
        let arguments = Json::from_iter(members);
        let payload = if arguments.size(SMALL_REQUEST_BYTES) > SMALL_REQUEST_BYTES {
            py.detach(|| self.payload(tool, &arguments))
        } else {
            self.payload(tool, &arguments)
        };
        to_python(py, &payload)
    }

    fn payload(&self, tool: Tool, arguments: &Json) -> Json {
        let answer = fail_closed(Instant::now() + DEFAULT_TIMEOUT, |meter| {
            meter.lend_links(resolve_links);
            tool.answer(self.policy.clone(), arguments, meter)
        });
        match answer {
            Ok(answer) => answer.payload,
            Err(failure) => failure.payload(),
        }
    }
}

/// The JSON text of a value, with every digit of its numbers.
#[pyfunction]
fn dumps(value: &Bound<PyAny>) -> PyResult<String> {
    match to_json(value, Reading::Strict) {
        Ok(json) => Ok(json.to_text()),
        Err(unreadable) => Err(PyValueError::new_err(unreadable.describe())),
    }
}

/// The value of a JSON text, with every digit of its numbers.
#[pyfunction]
fn loads<'py>(py: Python<'py>, text: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    // A payload wraps the caller's values, so it may be nested deeper than a request may.
    match Json::parse_within(text, 2 * assay_engine::json::MAX_DEPTH) {
        Ok(json) => to_python(py, &json),
        Err(error) => Err(PyValueError::new_err(error.to_string())),
    }
}

/// The JSON text of a dict or a list that Python has printed, and else the text as it is.
#[pyfunction]
fn unprint<'py>(text: &Bound<'py, PyString>) -> Bound<'py, PyString> {
    match assay_traces::parse_printed_result(&text.to_string_lossy()) {
        Some(value) => PyString::new(text.py(), &value.to_text()),
        None => text.clone(),
    }
}

/// The payload for a failure: `timeout`, `not_json`, or else an internal one.
#[pyfunction]
fn failure<'py>(py: Python<'py>, kind: &str) -> PyResult<Bound<'py, PyAny>> {
    let failure = match kind {
        "timeout" => Failure::Timeout,
        "not_json" => convert::NOT_JSON,
        _ => Failure::Internal,
    };
    to_python(py, &failure.payload())
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        Engine, PolicyError,
        admission::Admission,
        delivered::Delivered,
        dumps, failure,
        guard::{Caller, Enforcer},
        loads,
        stores::{after_fork, before_fork, generation},
        unprint,
    };
}
