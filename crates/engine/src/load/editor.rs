//! A JSON Schema of the policy file, with which editors complete keys and mark mistakes.
//!
//! It is made from the tables that the loader reads, so it cannot fall behind the language. A form
//! is a named shape of value, defined under `$defs`.

use assay_syntax::sql::{Dialect, Kind};
use serde_json::{Map, Value, json};

use super::{
    keys::{self, RuleKeys},
    parameter_values::PARAMETER_TYPES,
};
use crate::{
    schema::{MODES, SQL_KEYS, SUBSCHEMA_KEYWORDS, Types, VALUE_KEYWORDS},
    yaml::Key,
};

/// The schema of a policy file, as indented JSON text.
pub fn editor_schema() -> String {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Assay policy",
        "allOf": [object(keys::POLICY, 0)],
        "$defs": forms(),
    });
    format!("{schema:#}\n")
}

/// The definition of every form that a [`Key`] names.
fn forms() -> Value {
    let prerequisite = json!({ "anyOf": [form("selector"), object(keys::PREREQUISITE, 1)] });
    let choice = json!({ "anyOf": [form("text"), object(keys::CHOICE, 1)] });
    json!({
        "allow_ask_or_deny": choice_of(&["allow", "ask", "deny"]),
        "allow_or_deny": choice_of(&["allow", "deny"]),
        "amount": or_parameter(json!({ "type": "number", "minimum": 0 })),
        "anything": {},
        "approval": { "anyOf": [form("expression"), object(keys::APPROVAL, 0)] },
        "arguments": map_of(form("closed_schema")),
        "ask_or_warn": choice_of(&["ask", "block", "warn"]),
        "checks": one_or_many(object(keys::CHECK, 1)),
        "clamp_or_warn": choice_of(&["suggest_clamp", "block", "warn"]),
        "closed_schema": argument_schema("closed_schema", UnknownKeywords::Refused),
        "duration": { "type": "string" },
        "expression": { "type": ["string", "boolean", "number"] },
        "expressions": map_of(json!(true)),
        "facts": map_of(object(keys::FACT, 1)),
        "flag": or_parameter(json!({ "type": "boolean" })),
        "groups": map_of(form("names")),
        "match": choice_of(&["whole", "links", "hosts"]),
        "names": one_or_many(form("text")),
        "on_missing": choice_of(&["suggest_call", "block"]),
        "open_schema": argument_schema("open_schema", UnknownKeywords::Allowed),
        "origins": map_of(json!({ "anyOf": [form("names"), object(keys::ORIGIN, 1)] })),
        "parameter_type": { "enum": PARAMETER_TYPES.map(|(name, _)| name) },
        "params": map_of(object(keys::PARAMETER, 1)),
        "prerequisites": one_or_many(prerequisite),
        "results": one_or_many(object(keys::RESULT_RULE, 0)),
        "rules": one_or_many(rule()),
        "same": { "anyOf": [form("names"), map_of(form("text"))] },
        "scope": choice_of(&["conversation", "global"]),
        "selector": one_or_many(choice),
        "shell": map_of(object(keys::SHELL, 1)),
        "sources": map_of(one_or_many(object(keys::SOURCE, 1))),
        "sql_dialect": choice_of(&Dialect::NAMES),
        "sql_statements": one_or_many(choice_of(&Kind::NAMED.map(|(name, _)| name))),
        "sql_where": choice_of(&["required"]),
        "text": { "type": ["string", "number"] },
        "tools": map_of(json!({ "anyOf": [{ "type": "null" }, object(keys::ENTRY, 0)] })),
        "version": { "enum": [1, "1"] },
        "warn": choice_of(&["warn", "block"]),
    })
}

/// An item of `rules`, whose keys depend on its `type`.
fn rule() -> Value {
    let by_type = keys::RULE_TYPES.map(|(name, rule_type)| {
        let RuleKeys { own, required } = rule_type.keys();
        json!({
            "if": { "properties": { "type": { "const": name } } },
            "then": object(own.iter().chain(keys::ANY_RULE), required),
        })
    });
    json!({
        "type": "object",
        "required": ["type"],
        "properties": { "type": { "enum": keys::RULE_TYPES.map(|(name, _)| name) } },
        "allOf": by_type,
    })
}

/// `arguments` refuses a keyword that it does not know, and `schema` allows one.
#[derive(PartialEq)]
enum UnknownKeywords {
    Allowed,
    Refused,
}

/// The form `name`: a JSON Schema with Assay's additions, whose subschemas have the same form.
fn argument_schema(name: &str, unknown: UnknownKeywords) -> Value {
    let [holding_one, holding_list, holding_map] = SUBSCHEMA_KEYWORDS;
    let mut keywords = Map::new();
    for (names, value) in [
        (VALUE_KEYWORDS, json!(true)),
        (holding_one, one_or_many(form(name))),
        (holding_list, one_or_many(form(name))),
        (holding_map, map_of(one_or_many(form(name)))),
    ] {
        for keyword in names.split(' ') {
            keywords.insert(keyword.to_owned(), value.clone());
        }
    }
    for (keyword, value) in special_keywords() {
        keywords.insert(keyword.to_owned(), value);
    }
    json!({
        "type": ["object", "boolean", "null"],
        "properties": keywords,
        "additionalProperties": unknown == UnknownKeywords::Allowed,
    })
}

/// The keywords that Assay adds to JSON Schema, and those that need a form of their own.
fn special_keywords() -> [(&'static str, Value); 13] {
    let mut types: Vec<_> = Types::NAMED.iter().map(|(name, _)| json!(name)).collect();
    types.push(Value::Null);
    let number = || or_parameter(json!({ "type": "number" }));
    let flag_or_list = or_parameter(json!({ "type": ["boolean", "array"] }));
    let modes = choice_of(&MODES.map(|(name, _)| name));
    [
        ("dependencies", json!({ "type": "object" })),
        ("type", one_or_many(json!({ "enum": types }))),
        ("min", described(number(), "The least that is allowed.")),
        ("max", described(number(), "The most that is allowed.")),
        (
            "required",
            described(flag_or_list, "`true` if this argument must be there."),
        ),
        (
            "under",
            described(
                form("names"),
                "Folders in which this absolute path must lie.",
            ),
        ),
        (
            "except",
            described(form("names"), "Globs that this path may not match."),
        ),
        (
            "relative_to",
            described(form("text"), "The folder in which a relative path starts."),
        ),
        (
            "follow_links",
            described(form("flag"), "Also judge the place that links lead to."),
        ),
        (
            "sql",
            described(object(SQL_KEYS, 1), "What this text of SQL may do."),
        ),
        (
            "hosts",
            described(form("names"), "Hosts on which this URL must be."),
        ),
        (
            "message",
            described(form("text"), "What the agent is told if this is broken."),
        ),
        (
            "on_violation",
            described(modes, "Which fixes may be offered."),
        ),
    ]
}

/// An object with these keys, of which the first `required` must be there.
fn object<'k>(keys: impl IntoIterator<Item = &'k Key, IntoIter: Clone>, required: usize) -> Value {
    let keys = keys.into_iter();
    let mut properties = Map::new();
    for key in keys.clone() {
        properties.insert(key.name.to_owned(), described(form(key.form), key.about));
    }
    json!({
        "type": "object",
        "properties": properties,
        "required": keys.take(required).map(|key| key.name).collect::<Vec<_>>(),
        "additionalProperties": false,
    })
}

fn described(mut schema: Value, description: &str) -> Value {
    if let Value::Object(keywords) = &mut schema {
        keywords.insert("description".to_owned(), description.into());
    }
    schema
}

/// A reference to the form `name`.
fn form(name: &str) -> Value {
    json!({ "$ref": format!("#/$defs/{name}") })
}

/// A value of this form, or a parameter in its place.
fn or_parameter(value: Value) -> Value {
    json!({ "anyOf": [value, { "type": "string", "pattern": r"^\$\{\w+\}$" }] })
}

fn choice_of(words: &[&str]) -> Value {
    or_parameter(json!({ "enum": words }))
}

fn map_of(value: Value) -> Value {
    json!({ "type": ["object", "null"], "additionalProperties": value })
}

fn one_or_many(item: Value) -> Value {
    json!({ "anyOf": [item, { "type": ["array", "null"], "items": item }] })
}
