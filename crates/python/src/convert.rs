//! Between Python's values and JSON, without losing a digit either way.

use assay_engine::json::{Json, MAX_DEPTH, Number, Text};
use assay_runtime::Failure;
use pyo3::{
    exceptions::PyException,
    prelude::*,
    sync::PyOnceLock,
    types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType},
};

pub(crate) const NOT_JSON: Failure =
    Failure::InvalidRequest("a value is not one that JSON can hold");

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    Strict,
    /// Also takes dates, paths and the like, as text.
    Lenient,
}

pub(crate) struct Unreadable {
    /// From the inside out.
    path: Vec<String>,
    cause: Cause,
}

enum Cause {
    Kind(String),
    TooDeep,
    Raised(PyErr),
}

impl From<Cause> for Unreadable {
    fn from(cause: Cause) -> Unreadable {
        Unreadable {
            path: Vec::new(),
            cause,
        }
    }
}

impl From<PyErr> for Unreadable {
    fn from(error: PyErr) -> Unreadable {
        Cause::Raised(error).into()
    }
}

impl Unreadable {
    fn inside(mut self, step: String) -> Unreadable {
        self.path.push(step);
        self
    }

    /// An interrupt is no fault of the value, and goes on to the caller.
    pub(crate) fn failure(&self, py: Python) -> PyResult<Failure> {
        match &self.cause {
            Cause::Raised(error) if !error.is_instance_of::<PyException>(py) => {
                Err(error.clone_ref(py))
            }
            Cause::TooDeep => Ok(Failure::TOO_DEEP),
            _ => Ok(NOT_JSON),
        }
    }

    pub(crate) fn describe(&self) -> String {
        let path: String = self.path.iter().rev().take(8).map(String::as_str).collect();
        let what = match &self.cause {
            Cause::Kind(kind) => format!("is {kind}, which JSON cannot hold"),
            Cause::TooDeep => "contains itself, or is nested deeper than 128 levels".into(),
            Cause::Raised(error) => format!("cannot be read as JSON: {error}"),
        };
        if path.is_empty() {
            format!("the value {what}")
        } else {
            format!("`{}` {what}", path.trim_start_matches('.'))
        }
    }
}

fn decimal(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    DECIMAL.import(py, "decimal", "Decimal")
}

pub(crate) fn to_json(value: &Bound<PyAny>, reading: Reading) -> Result<Json, Unreadable> {
    read(value, reading, MAX_DEPTH - 2)
}

fn read(value: &Bound<PyAny>, reading: Reading, depth: usize) -> Result<Json, Unreadable> {
    let number = |text: &str| {
        Number::parse(text)
            .map(Json::Number)
            .ok_or_else(|| Cause::Kind(text.to_owned()).into())
    };
    if let Ok(text) = value.cast::<PyString>() {
        return Ok(text.to_str()?.into());
    } else if let Ok(flag) = value.cast::<PyBool>() {
        return Ok(flag.is_true().into());
    } else if value.is_instance_of::<PyInt>() {
        // Through `Decimal`, since `str` refuses very long integers and a subclass may print as a name.
        return value.extract::<i64>().map_or_else(
            |_| number(decimal(value.py())?.call1((value,))?.str()?.to_str()?),
            |it| Ok(it.into()),
        );
    } else if let Ok(float) = value.cast::<PyFloat>() {
        return number(&format!("{:?}", float.value()));
    } else if value.is_none() {
        return Ok(Json::Null);
    }
    let depth = depth.checked_sub(1).ok_or(Cause::TooDeep)?;
    if let Ok(members) = value.cast::<PyDict>() {
        let mut read_members = Vec::with_capacity(members.len());
        for (key, member) in members {
            let key = match key.cast::<PyString>() {
                Ok(key) => Text::from(key.to_str()?),
                Err(_) if reading == Reading::Lenient => key.str()?.to_str()?.into(),
                Err(_) => {
                    return Err(Cause::Kind("a dict with a key that is not a str".into()).into());
                }
            };
            let member =
                read(&member, reading, depth).map_err(|it| it.inside(format!(".{key}")))?;
            read_members.push((key, member));
        }
        let object = Json::from_iter(read_members);
        let repeats = reading == Reading::Lenient
            && object
                .as_object()
                .is_some_and(|it| it.repeated_key().is_some());
        if repeats {
            Err(Cause::Kind("a dict whose keys are the same as text".into()).into())
        } else {
            Ok(object)
        }
    } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        let item = |(index, item): (usize, PyResult<Bound<PyAny>>)| {
            read(&item?, reading, depth).map_err(|it| it.inside(format!("[{index}]")))
        };
        value
            .try_iter()?
            .enumerate()
            .map(item)
            .collect::<Result<_, _>>()
            .map(Json::Array)
    } else if value.is_instance(decimal(value.py())?)? {
        number(value.str()?.to_str()?)
    } else {
        static UNPACK: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        match UNPACK
            .import(value.py(), "assay_guard._values", "unpack")?
            .call1((value, reading == Reading::Lenient))?
            .extract()?
        {
            Some((simpler, true)) => read(&simpler, Reading::Lenient, depth),
            Some((simpler, false)) => read(&simpler, reading, depth),
            None => Err(Cause::Kind(format!("of type {}", value.get_type().name()?)).into()),
        }
    }
}

pub(crate) fn to_python<'py>(py: Python<'py>, value: &Json) -> PyResult<Bound<'py, PyAny>> {
    Ok(match value {
        Json::Null => py.None().into_bound(py),
        Json::Bool(flag) => PyBool::new(py, *flag).to_owned().into_any(),
        Json::String(text) => PyString::new(py, text).into_any(),
        Json::Number(number) => from_number(py, number)?,
        Json::Array(items) => PyList::new(
            py,
            items
                .iter()
                .map(|item| to_python(py, item))
                .collect::<PyResult<Vec<_>>>()?,
        )?
        .into_any(),
        Json::Object(object) => {
            let dict = PyDict::new(py);
            object.members().iter().try_for_each(|(key, member)| {
                dict.set_item(key.as_str(), to_python(py, member)?)
            })?;
            dict.into_any()
        }
    })
}

/// An `int`, or a `float` if that has the same digits, or else a `Decimal`.
fn from_number<'py>(py: Python<'py>, number: &Number) -> PyResult<Bound<'py, PyAny>> {
    if let Some(small) = number.as_i64() {
        return Ok(PyInt::new(py, small).into_any());
    }
    let exact = || decimal(py)?.call1((number.as_str(),));
    match number.as_str().parse::<f64>() {
        _ if number.is_written_as_integer() => exact()?.call_method0("__int__"),
        Ok(float) if Number::parse(&format!("{float:?}")).as_ref() == Some(number) => {
            Ok(PyFloat::new(py, float).into_any())
        }
        _ => exact(),
    }
}
