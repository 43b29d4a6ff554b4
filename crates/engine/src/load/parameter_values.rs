//! What a host knows that a policy's parameters may need, and the values that come of it.

use std::path::{Component, Path, PathBuf};

use crate::json::{Json, Number, Text};

/// The values that a user gave for parameters, and the surroundings in which they are read.
#[derive(Clone, Default)]
pub struct Parameters {
    /// Of two with one name, the later counts.
    pub given: Vec<GivenParameter>,
    /// Reads an environment variable.
    pub variable: Option<fn(&str) -> Option<std::ffi::OsString>>,
    pub working_folder: PathBuf,
    pub home: Option<PathBuf>,
}

/// A value for one parameter. Text is read as the declared type.
#[derive(Clone)]
pub struct GivenParameter {
    pub name: Text,
    pub value: Json,
    /// Where a relative path starts, seen from the working folder.
    pub folder: PathBuf,
}

/// The `type` of a parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ParameterType {
    String,
    Number,
    Boolean,
    Path,
    List,
}

/// Each type, by the name that a policy gives it.
pub(super) const PARAMETER_TYPES: [(&str, ParameterType); 5] = [
    ("string", ParameterType::String),
    ("number", ParameterType::Number),
    ("boolean", ParameterType::Boolean),
    ("path", ParameterType::Path),
    ("list", ParameterType::List),
];

impl ParameterType {
    /// The value that text from outside stands for. What stands for none stays as it is. A list
    /// with commas holds texts, unless the parameter's default `has_numbers`.
    pub(super) fn read_text(self, given: &Json, has_numbers: bool) -> Json {
        let Some(text) = given.as_str().map(str::trim) else {
            return given.clone();
        };
        let value = match self {
            ParameterType::String | ParameterType::Path => None,
            ParameterType::Number => Number::parse(text).map(Json::Number),
            ParameterType::Boolean => text.to_lowercase().parse().ok().map(Json::Bool),
            ParameterType::List if text.starts_with('[') => Json::parse(text.as_bytes()).ok(),
            ParameterType::List if has_numbers => {
                let numbers = Json::parse(format!("[{text}]").as_bytes());
                Some(numbers.unwrap_or_else(|_| Json::comma_separated(text)))
            }
            ParameterType::List => Some(Json::comma_separated(text)),
        };
        value.unwrap_or_else(|| given.clone())
    }

    /// What a value of this type is, as an error says it.
    fn expectation(self) -> &'static str {
        match self {
            ParameterType::String => "text",
            ParameterType::Number => "a number",
            ParameterType::Boolean => "`true` or `false`",
            ParameterType::Path => "a path",
            ParameterType::List => "a list",
        }
    }
}

impl Parameters {
    /// `value` as a parameter of this type has it, or else what it would have to be. A relative
    /// path starts in `folder`.
    pub(super) fn typed(
        &self,
        value: &Json,
        kind: ParameterType,
        folder: &Path,
    ) -> Result<Json, &'static str> {
        match (kind, value) {
            (ParameterType::Path, Json::String(path)) if !path.trim().is_empty() => {
                self.absolute(path, folder)
            }
            (ParameterType::String, Json::String(_))
            | (ParameterType::Number, Json::Number(_))
            | (ParameterType::Boolean, Json::Bool(_))
            | (ParameterType::List, Json::Array(_)) => Ok(value.clone()),
            _ => Err(kind.expectation()),
        }
    }

    /// Links are not followed, as they are not in the paths of calls.
    fn absolute(&self, written: &str, folder: &Path) -> Result<Json, &'static str> {
        let joined = match (Path::new(written).strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ if written.starts_with('~') => {
                return Err("a path without this `~`, whose folder is not known");
            }
            _ => self.working_folder.join(folder).join(written),
        };
        let mut path = PathBuf::new();
        for component in joined.components() {
            if component == Component::ParentDir {
                path.pop();
            } else {
                path.push(component);
            }
        }
        match path.to_str() {
            Some(text) if path.is_absolute() => Ok(text.into()),
            _ => Err("an absolute path"),
        }
    }
}
