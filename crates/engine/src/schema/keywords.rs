//! The keywords that a schema may use, and which of them hold subschemas.
//!
//! The compiler and the schema for editors read the same lists, so they accept the same keywords.

use super::Mode;
use crate::{
    json::Text,
    yaml::{Kind, Node, Pair},
};

/// The values of `on_violation`.
pub(crate) const MODES: [(&str, Mode); 5] = [
    ("suggest_clamp", Mode::Clamp),
    ("suggest_truncate", Mode::Truncate),
    ("suggest_remove", Mode::Remove),
    ("block", Mode::Block),
    ("warn", Mode::Warn),
];

const HOLD_ONE: &str = "additionalItems additionalProperties contains contentSchema else if \
    items not propertyNames then unevaluatedItems unevaluatedProperties";
const HOLD_A_LIST: &str = "allOf anyOf oneOf prefixItems";
/// The keywords that hold a map of subschemas, separated by spaces.
pub(super) const HOLD_A_MAP: &str =
    "$defs definitions dependencies dependentSchemas patternProperties properties";

/// The keywords that hold one subschema, a list of them, and a map of them, separated by spaces.
pub(crate) const SUBSCHEMA_KEYWORDS: [&str; 3] = [HOLD_ONE, HOLD_A_LIST, HOLD_A_MAP];

/// The keywords that hold no subschema, Assay's additions included, separated by spaces.
pub(crate) const VALUE_KEYWORDS: &str = "$anchor $comment $dynamicAnchor $dynamicRef $id $ref \
    $schema $vocabulary const contentEncoding contentMediaType default dependentRequired \
    deprecated description enum examples except exclusiveMaximum exclusiveMinimum follow_links \
    format hosts max maxContains maxItems maxLength maxProperties maximum message min minContains \
    minItems minLength minProperties minimum multipleOf on_violation pattern readOnly relative_to \
    required sql title type under uniqueItems writeOnly";

/// Every keyword of the lists above.
pub(super) fn all() -> impl Iterator<Item = &'static str> {
    with_subschemas().chain(VALUE_KEYWORDS.split(' '))
}

/// The keywords that hold subschemas, in any form.
pub(super) fn with_subschemas() -> impl Iterator<Item = &'static str> {
    SUBSCHEMA_KEYWORDS.iter().flat_map(|list| list.split(' '))
}

/// A schema that is written directly inside another.
pub(super) struct Subschema<'n> {
    pub(super) keyword: &'static str,
    /// Its key or index, if the keyword holds a map or a list.
    pub(super) key: Option<Text>,
    pub(super) node: &'n Node,
}

impl Subschema<'_> {
    /// The JSON pointer from its parent, without the leading `/`: `items`, `properties/name`.
    pub(super) fn relative_pointer(&self) -> String {
        match &self.key {
            Some(key) => format!("{}/{}", self.keyword, super::escape(key)),
            None => self.keyword.to_owned(),
        }
    }
}

/// The direct subschemas of `schema`, in the order written.
pub(super) fn subschemas(schema: &Node) -> Vec<Subschema<'_>> {
    let mut found = Vec::new();
    for Pair { key, value, .. } in schema.pairs() {
        let Some(keyword) = with_subschemas().find(|keyword| keyword == key) else {
            continue;
        };
        let mut add = |key, node| found.push(Subschema { keyword, key, node });
        if HOLD_A_MAP.split(' ').any(|name| name == keyword) {
            for pair in value.pairs() {
                add(Some(pair.key.clone()), &pair.value);
            }
        } else if let Kind::List(items) = &value.kind {
            for (index, item) in items.iter().enumerate() {
                add(Some(index.to_string().into()), item);
            }
        } else if !value.is_null() {
            // A property may be listed with no rules, but an empty `not:` is a mistake. It is
            // skipped, so that the validator sees the `null` and reports it.
            add(None, value);
        }
    }
    found
}
