//! The keys that `same`, `per` and a fact's `key` take from a call.

use smallvec::SmallVec;

use super::watch::CallView;
use crate::{
    json::{Json, Path, display_path},
    object,
};

/// The arguments whose values make up a key.
#[derive(Clone, Default)]
pub(crate) struct KeyNames(pub(crate) Vec<Path>);

/// The arguments that two calls must agree on, by their names in each.
#[derive(Clone, Default)]
pub(crate) struct Same {
    pub(crate) later: KeyNames,
    pub(crate) earlier: KeyNames,
}

/// The values of a key.
pub(super) type Key<'a> = SmallVec<[&'a Json; 2]>;

/// The value at `path`, unless it is absent or null.
pub(super) fn value_at<'a>(source: Option<&'a Json>, path: &Path) -> Option<&'a Json> {
    source?
        .at(path)
        .filter(|value| !matches!(value, Json::Null))
}

impl KeyNames {
    /// The call's key, or the first name that the call lacks.
    pub(super) fn of<'a>(&self, view: CallView<'a>) -> Result<Key<'a>, &Path> {
        let mut key = Key::new();
        for path in &self.0 {
            match value_at(view.call.args.as_ref(), path) {
                Some(value) => key.push(value),
                // A real key is never null, so null serves a plan as "whichever the agent picks".
                None if view.is_planned => key.push(&Json::Null),
                None => return Err(path),
            }
        }
        Ok(key)
    }

    /// Arguments that hold these values under these names.
    pub(super) fn arguments<'a>(&self, values: impl IntoIterator<Item = &'a Json>) -> Json {
        let mut args = object! {};
        for (path, value) in self.0.iter().zip(values) {
            if *value != Json::Null
                && let Some(extended) = args.with_at(path, value.clone())
            {
                args = extended;
            }
        }
        args
    }

    /// Its part of a rule's fingerprint.
    pub(crate) fn canonical(&self) -> String {
        Json::list(self.0.iter().map(|path| display_path(path))).to_text()
    }

    /// As in ` with the same order_id`.
    pub(super) fn phrase(&self, lead: &str) -> String {
        if self.0.is_empty() {
            return String::new();
        }
        let names: Vec<_> = self.0.iter().map(|path| display_path(path)).collect();
        format!(" {lead} {}", names.join(" and "))
    }
}
