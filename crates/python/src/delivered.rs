//! What the rules for results have left of one.

use assay_engine::json::Json;
use assay_runtime::{Failure, enforcer::Withheld};
use pyo3::prelude::*;

use crate::convert::to_python;

/// What the caller may get of a result.
#[pyclass(frozen, module = "assay_guard._native")]
pub(crate) struct Delivered {
    /// The result as it was read.
    pub(crate) whole: Json,
    pub(crate) shown: Result<Json, Withheld>,
    /// Tells `assay run` that rules have acted on a call that succeeded.
    #[pyo3(get)]
    pub(crate) mark: Option<String>,
}

impl Delivered {
    /// For a result that could not be checked.
    pub(crate) fn unchecked(failure: Failure) -> Delivered {
        Delivered {
            whole: Json::Null,
            shown: Err(Withheld::unchecked(failure)),
            mark: None,
        }
    }
}

#[pymethods]
impl Delivered {
    /// The text for the model and the payload, if the result is withheld.
    #[getter]
    fn withheld<'py>(&self, py: Python<'py>) -> PyResult<Option<(&str, Bound<'py, PyAny>)>> {
        match &self.shown {
            Ok(_) => Ok(None),
            Err(Withheld { text, payload }) => Ok(Some((text, to_python(py, payload)?))),
        }
    }

    /// The result as it was read and as it may be shown, if those differ.
    #[getter]
    fn change<'py>(&self, py: Python<'py>) -> PyResult<Option<[Bound<'py, PyAny>; 2]>> {
        match &self.shown {
            Ok(shown) if *shown != self.whole => {
                Ok(Some([to_python(py, &self.whole)?, to_python(py, shown)?]))
            }
            _ => Ok(None),
        }
    }
}
