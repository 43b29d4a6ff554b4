//! The keys that `same`, `per` and a fact's `key` take from a call.

use smallvec::SmallVec;

use super::watch::{Breach, CallView};
use crate::{
    call::Call,
    json::{Json, Path, Text, display_path},
    object,
};

/// Where one part of a key comes from.
#[derive(Clone, PartialEq)]
pub(crate) enum KeyName {
    Argument(Path),
    /// A field of the context, and a path inside it.
    Context(Text, Path),
}

/// The names of the values that make up a key.
#[derive(Clone, Default)]
pub(crate) struct KeyNames(pub(crate) Vec<KeyName>);

/// The values that two calls must agree on, by their names in each.
#[derive(Clone, Default)]
pub(crate) struct Same {
    pub(crate) later: KeyNames,
    pub(crate) earlier: KeyNames,
}

/// The values of a key.
pub(super) type Key<'a> = SmallVec<[&'a Json; 2]>;

impl KeyName {
    /// Its value in a call, unless that is absent, null or not known.
    pub(super) fn value_in<'a>(&self, call: &'a Call) -> Option<&'a Json> {
        match self {
            KeyName::Argument(path) if call.has_glob_at(path) => None,
            KeyName::Argument(_) => {
                let value = self.value_among(call.args.as_ref());
                value.filter(|value| !call.is_unknown(value))
            }
            KeyName::Context(field, path) => given_at(call.context_field(field)?, path),
        }
    }

    /// The same for an argument, among the members of `holder`.
    pub(super) fn value_among<'a>(&self, holder: Option<&'a Json>) -> Option<&'a Json> {
        given_at(holder?, self.argument()?)
    }

    fn argument(&self) -> Option<&Path> {
        match self {
            KeyName::Argument(path) => Some(path),
            KeyName::Context(..) => None,
        }
    }

    /// Why a call that lacks it is refused.
    pub(super) fn lacking(&self) -> Breach {
        match self {
            KeyName::Argument(path) => Breach::LacksArgument(path.clone()),
            KeyName::Context(field, _) => Breach::LacksContext(field.clone()),
        }
    }

    /// As a policy writes it.
    fn written(&self) -> String {
        match self {
            KeyName::Argument(path) => display_path(path),
            KeyName::Context(field, path) if path.is_empty() => format!("context.{field}"),
            KeyName::Context(field, path) => format!("context.{field}.{}", display_path(path)),
        }
    }
}

fn given_at<'a>(holder: &'a Json, path: &Path) -> Option<&'a Json> {
    holder.at(path).filter(|value| !matches!(value, Json::Null))
}

impl KeyNames {
    /// The call's key, or the first name that the call lacks.
    pub(super) fn of<'a>(&self, view: CallView<'a>) -> Result<Key<'a>, &KeyName> {
        let mut key = Key::new();
        for name in &self.0 {
            match name.value_in(view.call) {
                Some(value) => key.push(value),
                // A real key is never null, so null serves a plan as "whichever the agent picks".
                None if view.is_planned && name.argument().is_some() => key.push(&Json::Null),
                None => return Err(name),
            }
        }
        Ok(key)
    }

    /// Those of the names that are arguments.
    pub(crate) fn paths(&self) -> impl Iterator<Item = Path> {
        self.0.iter().filter_map(KeyName::argument).cloned()
    }

    /// Whether a part of the key comes from the context.
    pub(crate) fn reads_context(&self) -> bool {
        self.0.iter().any(|name| name.argument().is_none())
    }

    /// Arguments that hold these values under these names.
    pub(super) fn arguments<'a>(&self, values: impl IntoIterator<Item = &'a Json>) -> Json {
        let mut args = object! {};
        for (name, value) in self.0.iter().zip(values) {
            if *value != Json::Null
                && let Some(path) = name.argument()
                && let Some(extended) = args.with_at(path, value.clone())
            {
                args = extended;
            }
        }
        args
    }

    /// Its part of a rule's fingerprint. An argument may be called `context` too.
    pub(crate) fn canonical(&self) -> String {
        let canonical = |name: &KeyName| match name {
            KeyName::Argument(_) => Json::from(name.written()),
            KeyName::Context(..) => Json::list([name.written()]),
        };
        Json::list(self.0.iter().map(canonical)).to_text()
    }

    /// As in ` with the same order_id`.
    pub(super) fn phrase(&self, lead: &str) -> String {
        if self.0.is_empty() {
            return String::new();
        }
        let names: Vec<_> = self.0.iter().map(KeyName::written).collect();
        format!(" {lead} {}", names.join(" and "))
    }
}
