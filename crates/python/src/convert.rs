//! Between Python's values and JSON, without losing a digit either way.
//!
//! Built-in types are read here, for speed. Models, dataclasses and the like are first made simpler
//! by `assay_guard._values.unpack`.

use assay_engine::json::{Json, MAX_DEPTH, Number, Text};
use assay_runtime::Failure;
use pyo3::{
    exceptions::{PyException, PyValueError},
    prelude::*,
    sync::PyOnceLock,
    types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType},
};

/// The failure for a value that has no JSON form.
pub(crate) const NOT_JSON: Failure =
    Failure::InvalidRequest("a value is not one that JSON can hold");

/// How many keys and indexes of a path an error shows.
const SHOWN_PATH_SEGMENTS: usize = 8;

/// Which of Python's values are taken as JSON.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    /// Takes only what has a plain JSON form, or a plain text form as a date has.
    Strict,
    /// Also takes sets, and keys that are no text.
    Lenient,
    /// Also takes a value of which only some parts can be read, so that those are not lost.
    Partial,
}

/// Why a value cannot be read as JSON, and where in it the trouble is.
pub(crate) struct Unreadable {
    /// Segments such as `.key` and `[0]`, from the inside out.
    path: Vec<String>,
    cause: Cause,
}

enum Cause {
    /// What the value is, in words that can follow "is".
    Unsupported(String),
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
    fn unsupported(what: impl Into<String>) -> Unreadable {
        Cause::Unsupported(what.into()).into()
    }

    fn inside(mut self, segment: String) -> Unreadable {
        self.path.push(segment);
        self
    }

    /// The failure to answer with.
    ///
    /// An interrupt is no fault of the value, so it is raised to the caller instead.
    pub(crate) fn failure(&self, py: Python) -> PyResult<Failure> {
        match &self.cause {
            Cause::Raised(error) if !error.is_instance_of::<PyException>(py) => {
                Err(error.clone_ref(py))
            }
            Cause::TooDeep => Ok(Failure::TOO_DEEP),
            _ => Ok(NOT_JSON),
        }
    }

    /// A message that says which part of the value is wrong, and why.
    pub(crate) fn describe(&self) -> String {
        let outermost = self.path.iter().rev().take(SHOWN_PATH_SEGMENTS);
        let path: String = outermost.map(String::as_str).collect();
        let what = match &self.cause {
            Cause::Unsupported(kind) => format!("is {kind}, which JSON cannot hold"),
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

fn decimal_type(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    DECIMAL.import(py, "decimal", "Decimal")
}

/// Reads a Python value as JSON.
pub(crate) fn to_json(value: &Bound<PyAny>, reading: Reading) -> Result<Json, Unreadable> {
    // Two levels are left for the message that carries the value.
    read(value, reading, MAX_DEPTH - 2)
}

/// Reads what is given as `context`.
pub(crate) fn read_context(context: &Bound<PyAny>) -> PyResult<Json> {
    match to_json(context, Reading::Lenient) {
        Ok(read) if read.as_object().is_some() => Ok(read),
        Ok(_) => Err(PyValueError::new_err("`context` must be a mapping")),
        Err(unreadable) => Err(PyValueError::new_err(format!(
            "in `context`, {}",
            unreadable.describe()
        ))),
    }
}

fn read(value: &Bound<PyAny>, reading: Reading, levels_left: usize) -> Result<Json, Unreadable> {
    if let Ok(text) = value.cast::<PyString>() {
        return Ok(read_text(text, reading)?.into());
    }
    // A `bool` is also an `int`, so it must be tried first.
    if let Ok(flag) = value.cast::<PyBool>() {
        return Ok(flag.is_true().into());
    }
    if value.is_instance_of::<PyInt>() {
        return read_int(value);
    }
    if let Ok(float) = value.cast::<PyFloat>() {
        return parse_number(&format!("{:?}", float.value()));
    }
    if value.is_none() {
        return Ok(Json::Null);
    }

    let levels_left = levels_left.checked_sub(1).ok_or(Cause::TooDeep)?;
    if let Ok(dict) = value.cast::<PyDict>() {
        read_dict(dict, reading, levels_left)
    } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        read_sequence(value, reading, levels_left)
    } else if value.is_instance(decimal_type(value.py())?)? {
        parse_number(value.str()?.to_str()?)
    } else {
        read_unpacked(value, reading, levels_left)
    }
}

/// Reads a member of a dict, or an item of a list.
fn read_part(
    part: &Bound<PyAny>,
    reading: Reading,
    levels_left: usize,
) -> Result<Json, Unreadable> {
    match read(part, reading, levels_left) {
        // A value that contains itself twice would take for ever, unless the first sign ends it.
        Err(unreadable)
            if reading == Reading::Partial && !matches!(unreadable.cause, Cause::TooDeep) =>
        {
            Ok(Json::unreadable())
        }
        read => read,
    }
}

fn read_text(text: &Bound<PyString>, reading: Reading) -> PyResult<Text> {
    if reading == Reading::Partial {
        return Ok(text.to_string_lossy().as_ref().into());
    }
    Ok(text.to_str()?.into())
}

fn read_int(int: &Bound<PyAny>) -> Result<Json, Unreadable> {
    if let Ok(small) = int.extract::<i64>() {
        return Ok(small.into());
    }
    // `Decimal` gives the digits, since `str` refuses very long integers and a subclass may print
    // as a name.
    let decimal = decimal_type(int.py())?.call1((int,))?;
    parse_number(decimal.str()?.to_str()?)
}

/// Fails for the infinities and NaN.
fn parse_number(text: &str) -> Result<Json, Unreadable> {
    match Number::parse(text) {
        Some(number) => Ok(Json::Number(number)),
        None => Err(Unreadable::unsupported(text)),
    }
}

fn read_dict(
    dict: &Bound<PyDict>,
    reading: Reading,
    levels_left: usize,
) -> Result<Json, Unreadable> {
    let mut members = Vec::with_capacity(dict.len());
    for (key, value) in dict {
        let key = read_key(&key, reading)?;
        let value = read_part(&value, reading, levels_left)
            .map_err(|unreadable| unreadable.inside(format!(".{key}")))?;
        members.push((key, value));
    }
    let json = Json::from_iter(members);
    // Keys such as `1` and `"1"` become one when they are read as text.
    if reading != Reading::Strict
        && let Some(object) = json.as_object()
        && object.repeated_key().is_some()
    {
        return Err(Unreadable::unsupported(
            "a dict whose keys are the same as text",
        ));
    }
    Ok(json)
}

fn read_key(key: &Bound<PyAny>, reading: Reading) -> Result<Text, Unreadable> {
    if let Ok(text) = key.cast::<PyString>() {
        return Ok(read_text(text, reading)?);
    }
    match reading {
        Reading::Lenient | Reading::Partial => Ok(key.str()?.to_str()?.into()),
        Reading::Strict => Err(Unreadable::unsupported(
            "a dict with a key that is not a str",
        )),
    }
}

fn read_sequence(
    sequence: &Bound<PyAny>,
    reading: Reading,
    levels_left: usize,
) -> Result<Json, Unreadable> {
    let items = sequence.try_iter()?.enumerate().map(|(index, item)| {
        read_part(&item?, reading, levels_left)
            .map_err(|unreadable| unreadable.inside(format!("[{index}]")))
    });
    Ok(Json::Array(items.collect::<Result<_, _>>()?))
}

/// Reads a value of any other type, by way of the simpler value that stands for it.
fn read_unpacked(
    value: &Bound<PyAny>,
    reading: Reading,
    levels_left: usize,
) -> Result<Json, Unreadable> {
    static UNPACK: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let unpack = UNPACK.import(value.py(), "assay_guard._values", "unpack")?;
    let unpacked = unpack.call1((value, reading != Reading::Strict))?;
    let Some((simpler, is_lenient_inside)) = unpacked.extract()? else {
        let type_name = value.get_type().name()?;
        return Err(Unreadable::unsupported(format!("of type {type_name}")));
    };
    let reading = if is_lenient_inside && reading == Reading::Strict {
        Reading::Lenient
    } else {
        reading
    };
    read(&simpler, reading, levels_left)
}

/// Makes a Python value of JSON.
pub(crate) fn to_python<'py>(py: Python<'py>, value: &Json) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Json::Null => Ok(py.None().into_bound(py)),
        Json::Bool(flag) => Ok(PyBool::new(py, *flag).to_owned().into_any()),
        Json::String(text) => Ok(PyString::new(py, text).into_any()),
        Json::Number(number) => number_to_python(py, number),
        Json::Array(items) => {
            let items = items.iter().map(|item| to_python(py, item));
            let items: Vec<_> = items.collect::<PyResult<_>>()?;
            Ok(PyList::new(py, items)?.into_any())
        }
        Json::Object(object) => {
            let dict = PyDict::new(py);
            for (key, member) in object.members() {
                dict.set_item(key.as_str(), to_python(py, member)?)?;
            }
            Ok(dict.into_any())
        }
    }
}

/// An `int`, or a `float` if that has the same digits, or else a `Decimal`.
fn number_to_python<'py>(py: Python<'py>, number: &Number) -> PyResult<Bound<'py, PyAny>> {
    if let Some(small) = number.as_i64() {
        return Ok(PyInt::new(py, small).into_any());
    }
    let to_decimal = || decimal_type(py)?.call1((number.as_str(),));
    if number.is_written_as_integer() {
        return to_decimal()?.call_method0("__int__");
    }
    if let Ok(float) = number.as_str().parse::<f64>()
        && Number::parse(&format!("{float:?}")).as_ref() == Some(number)
    {
        return Ok(PyFloat::new(py, float).into_any());
    }
    to_decimal()
}
