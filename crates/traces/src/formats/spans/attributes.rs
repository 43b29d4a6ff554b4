//! A span's attributes as plain JSON, so that a convention need not know how they were exported.

use std::collections::BTreeMap;

use assay_engine::json::{Json, MAX_DEPTH, Number, Text};

/// The attributes of a span or of one of its events, by their dotted names.
#[derive(Default)]
pub(super) struct Attributes(BTreeMap<Text, Json>);

impl Attributes {
    /// Reads OTLP's list of pairs, a flat map, a map nested at the dots, or a table's columns.
    pub(super) fn of(holder: &Json) -> Attributes {
        let mut attributes = Attributes::default();
        match holder.get("attributes") {
            Some(Json::Array(pairs)) => {
                for (name, value) in decode_pairs(pairs).members() {
                    attributes.add(name.clone(), value);
                }
            }
            Some(map) => {
                for (name, value) in map.members() {
                    attributes.add(name.clone(), value);
                }
            }
            None => {
                for (column, value) in holder.members() {
                    if let Some(name) = column.strip_prefix("attributes.") {
                        attributes.add(name.into(), value);
                    }
                }
            }
        }
        attributes
    }

    fn add(&mut self, name: Text, value: &Json) {
        if *value != Json::Null {
            self.0.insert(name, value.clone());
        }
    }

    /// The attribute with this name.
    pub(super) fn get(&self, name: &str) -> Option<&Json> {
        if let Some(value) = self.0.get(name) {
            return Some(value);
        }
        let (first, rest) = name.split_once('.')?;
        rest.split('.').try_fold(self.0.get(first)?, Json::given)
    }

    /// The attribute with this name, if it is text.
    pub(super) fn str(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str()
    }

    /// The first of these attributes that there is.
    pub(super) fn first(&self, names: &[&str]) -> Option<Json> {
        names.iter().find_map(|name| self.get(name)).cloned()
    }

    /// Every name with its value.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &Json)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// A list that is spread over many attributes, such as `NAME.0.role` and `NAME.1.role`.
    pub(super) fn list(&self, name: &str) -> Option<Json> {
        if let Some(list @ Json::Array(_)) = self.get(name) {
            return Some(list.clone());
        }
        let mut leaves = Vec::new();
        for (full_name, value) in self.iter() {
            if let Some(path) = full_name.strip_prefix(name)
                && let Some(path) = path.strip_prefix('.')
            {
                leaves.push((path, value));
            }
        }
        let list = nest(leaves, MAX_DEPTH);
        list.as_array().is_some().then_some(list)
    }
}

/// The value that has each of `leaves` at its dotted path. Numbers in a path are places in a list.
fn nest(leaves: Vec<(&str, &Json)>, levels_left: usize) -> Json {
    if let Some((_, value)) = leaves.iter().find(|(path, _)| path.is_empty()) {
        return (*value).clone();
    }
    if leaves.is_empty() || levels_left == 0 {
        return Json::Null;
    }
    let mut children: BTreeMap<(Option<usize>, &str), Vec<_>> = BTreeMap::new();
    for (path, value) in leaves {
        let (key, rest) = path.split_once('.').unwrap_or((path, ""));
        let child = children.entry((key.parse().ok(), key)).or_default();
        child.push((rest, value));
    }
    let is_list = children.keys().all(|(place, _)| place.is_some());
    let members = children
        .into_iter()
        .map(|((_, key), leaves)| (Text::from(key), nest(leaves, levels_left - 1)));
    if is_list {
        Json::list(members.map(|(_, item)| item))
    } else {
        members.collect()
    }
}

/// Decodes OTLP's `AnyValue`: an object whose one key names the type of what it holds.
fn decode_any_value(value: &Json) -> Json {
    let Some((kind, inner)) = value.members().first() else {
        return Json::Null;
    };
    match (kind.as_str(), inner) {
        ("arrayValue", _) => Json::list(inner.items("values").iter().map(decode_any_value)),
        ("kvlistValue", _) => decode_pairs(inner.items("values")),
        ("intValue", Json::String(digits)) => {
            Number::parse(digits).map_or(Json::Null, Json::Number)
        }
        _ => inner.clone(),
    }
}

fn decode_pairs(pairs: &[Json]) -> Json {
    // A list of pairs may repeat a key, which an object must not.
    let mut members = BTreeMap::new();
    for pair in pairs {
        if let Some(key) = pair.text("key")
            && let Some(value) = pair.get("value")
        {
            members.insert(key.clone(), decode_any_value(value));
        }
    }
    members.into_iter().collect()
}
