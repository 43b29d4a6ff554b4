//! A JSON Schema of the policy file, made from the tables that the loader reads.

use serde_json::{Map, Value, json};

use super::keys;
use crate::{
    schema::{MODES, SUBSCHEMA_KEYWORDS, Types, VALUE_KEYWORDS},
    yaml::Key,
};

fn form(name: &str) -> Value {
    json!({ "$ref": format!("#/$defs/{name}") })
}

fn map_of(value: Value) -> Value {
    json!({ "type": ["object", "null"], "additionalProperties": value })
}

fn one_or_many(item: Value) -> Value {
    json!({ "anyOf": [item, { "type": ["array", "null"], "items": item }] })
}

/// An object with these keys, of which the first `required` must be there.
fn object<'k>(keys: impl IntoIterator<Item = &'k Key, IntoIter: Clone>, required: usize) -> Value {
    let keys = keys.into_iter();
    let described = |key: &Key| {
        (
            key.name.to_owned(),
            json!({ "$ref": format!("#/$defs/{}", key.form), "description": key.about }),
        )
    };
    json!({
        "type": "object",
        "properties": keys.clone().map(described).collect::<Map<_, _>>(),
        "required": keys.take(required).map(|key| key.name).collect::<Vec<_>>(),
        "additionalProperties": false,
    })
}

/// JSON Schema's keywords with our additions. `name` is the form of its subschemas.
fn field_schema(name: &str, open: bool) -> Value {
    let [one, list, map] = SUBSCHEMA_KEYWORDS;
    let mut keywords = Map::new();
    for (names, value) in [
        (VALUE_KEYWORDS, json!(true)),
        (one, one_or_many(form(name))),
        (list, one_or_many(form(name))),
        (map, map_of(one_or_many(form(name)))),
    ] {
        keywords.extend(
            names
                .split(' ')
                .map(|keyword| (keyword.to_owned(), value.clone())),
        );
    }
    let mut types: Vec<_> = Types::NAMED.iter().map(|(name, _)| json!(name)).collect();
    types.push(Value::Null);
    let ours = [
        ("dependencies", json!({ "type": "object" })),
        ("type", one_or_many(json!({ "enum": types }))),
        (
            "min",
            json!({ "type": "number", "description": "The least that is allowed." }),
        ),
        (
            "max",
            json!({ "type": "number", "description": "The most that is allowed." }),
        ),
        (
            "required",
            json!({ "type": ["boolean", "array"], "description": "`true` if this argument must be there." }),
        ),
        (
            "under",
            json!({ "$ref": "#/$defs/names", "description": "Folders in which this absolute path must lie." }),
        ),
        (
            "hosts",
            json!({ "$ref": "#/$defs/names", "description": "Hosts on which this URL must be." }),
        ),
        (
            "on_violation",
            json!({ "enum": MODES.map(|(name, _)| name), "description": "Which fixes may be offered." }),
        ),
    ];
    keywords.extend(ours.map(|(keyword, value)| (keyword.to_owned(), value)));
    json!({ "type": ["object", "boolean", "null"], "properties": keywords, "additionalProperties": open })
}

pub fn editor_schema() -> String {
    let rule = |(name, kind): (&str, keys::RuleType)| {
        let (own, required) = kind.keys();
        json!({ "if": { "properties": { "type": { "const": name } } }, "then": object(own.iter().chain(keys::ANY_RULE), required) })
    };
    let any_rule = json!({
        "type": "object",
        "required": ["type"],
        "properties": { "type": { "enum": keys::RULE_TYPES.map(|(name, _)| name) } },
        "allOf": keys::RULE_TYPES.map(rule),
    });
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Assay policy",
        "allOf": [object(keys::POLICY, 0)],
        "$defs": {
            "allow_or_deny": { "enum": ["allow", "deny"] },
            "amount": { "type": "number", "minimum": 0 },
            "approval": { "anyOf": [form("expression"), object(keys::APPROVAL, 0)] },
            "arguments": map_of(form("closed_schema")),
            "checks": one_or_many(object(keys::CHECK, 1)),
            "clamp_or_block": { "enum": ["suggest_clamp", "block"] },
            "closed_schema": field_schema("closed_schema", false),
            "duration": { "type": "string" },
            "expression": { "type": ["string", "boolean", "number"] },
            "expressions": map_of(json!(true)),
            "facts": map_of(object(keys::FACT, 1)),
            "flag": { "type": "boolean" },
            "groups": map_of(form("names")),
            "names": one_or_many(form("text")),
            "on_missing": { "enum": ["suggest_call", "block"] },
            "open_schema": field_schema("open_schema", true),
            "prerequisites": one_or_many(json!({ "anyOf": [form("selector"), object(keys::PREREQUISITE, 1)] })),
            "rules": one_or_many(any_rule),
            "same": { "anyOf": [form("names"), map_of(form("text"))] },
            "scope": { "enum": ["conversation", "global"] },
            "selector": one_or_many(json!({ "anyOf": [form("text"), object(keys::CHOICE, 1)] })),
            "text": { "type": ["string", "number"] },
            "tools": map_of(json!({ "anyOf": [{ "type": "null" }, object(keys::ENTRY, 0)] })),
            "version": { "enum": [1, "1"] },
            "warn": { "enum": ["warn", "block"] },
        },
    });
    format!("{schema:#}\n")
}
