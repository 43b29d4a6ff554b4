//! The members of `params`: the values by which one policy serves several places.

use std::path::Path;

use super::{
    Loader, keys,
    parameter_values::{PARAMETER_TYPES, Parameters},
};
use crate::{
    json::{Json, Text},
    names::is_word,
    yaml::{Node, Pair},
};

/// A value for a parameter, before it is held to its type.
struct Candidate<'a> {
    value: Json,
    /// Where a relative path starts.
    folder: &'a Path,
    /// Where it comes from, as an error says it.
    origin: String,
}

impl Loader {
    /// Gives each parameter that a file declares its value.
    pub(super) fn read_parameters(&mut self, file: &Node, surroundings: &Parameters) {
        for pair in self.section(file, "params") {
            let name = &pair.key;
            if !is_word(name) {
                self.problems
                    .error(&pair.key_span, format!("`{name}` cannot be used as a name"))
                    .help("use letters, digits and `_`");
            } else if self.parameters.contains_key(name) {
                self.problems.error(
                    &pair.key_span,
                    format!("the parameter `{name}` is repeated"),
                );
            }
            if let Some(value) = self.parameter_value(pair, surroundings) {
                self.parameters.insert(name.clone(), value);
            }
        }
    }

    fn parameter_value(&mut self, pair: &Pair, surroundings: &Parameters) -> Option<Json> {
        let (name, declaration) = (&pair.key, &pair.value);
        let fields = self.problems.fields(declaration, keys::PARAMETER);
        let variable = fields.get("env").and_then(|node| self.problems.text(node));
        let kind = fields.require("type", &mut self.problems)?;
        let kind = self.problems.choice(kind, &PARAMETER_TYPES)?;

        // A default is held to its type even where it is not needed today.
        let mut value = None;
        let default = fields.get("default").map(default_of);
        let has_numbers = declaration
            .items("default")
            .iter()
            .any(|item| item.scalar().and_then(Json::as_number).is_some());
        let outside =
            from_outside(name, variable.as_ref(), surroundings).map(|outside| Candidate {
                value: kind.read_text(&outside.value, has_numbers),
                ..outside
            });
        for candidate in default.into_iter().chain(outside) {
            match surroundings.typed(&candidate.value, kind, candidate.folder) {
                Ok(typed) => value = Some(typed),
                Err(expected) => {
                    let origin = candidate.origin;
                    let message =
                        format!("the parameter `{name}` must be {expected}, and {origin} is not");
                    self.problems
                        .error(&pair.key_span, message)
                        .help(format!("give a value with `--param {name}=VALUE`"));
                    return None;
                }
            }
        }
        if value.is_none() {
            let or_variable = variable.map(|variable| format!(", set {variable}"));
            self.problems
                .error(
                    &pair.key_span,
                    format!("the parameter `{name}` has no value"),
                )
                .help(format!(
                    "give `--param {name}=VALUE`{}, or write a `default`",
                    or_variable.unwrap_or_default()
                ));
        }
        value
    }
}

fn default_of(default: &Node) -> Candidate<'_> {
    let file = Path::new(&default.span.source.path);
    Candidate {
        value: default.to_json(),
        folder: file.parent().unwrap_or(file),
        origin: "its default".into(),
    }
}

/// The value that was given for a parameter, or else that of its environment variable.
fn from_outside<'a>(
    name: &str,
    variable: Option<&Text>,
    surroundings: &'a Parameters,
) -> Option<Candidate<'a>> {
    if let Some(given) = surroundings.given.iter().rfind(|given| given.name == name) {
        return Some(Candidate {
            value: given.value.clone(),
            folder: &given.folder,
            origin: "the value that was given".into(),
        });
    }
    let variable = variable?;
    let content = surroundings.variable?(variable)?;
    // Null is of no type, so what is not text is reported.
    let text = content.to_str().map_or(Json::Null, Json::from);
    Some(Candidate {
        value: text,
        folder: Path::new(""),
        origin: format!("the value of {variable}"),
    })
}
