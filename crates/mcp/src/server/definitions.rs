//! The server's tools as `tools/list` shows them, in words that a model can use unaided.

use assay_engine::json::Json;
use assay_runtime::advisory::Tool;
use serde_json::{Value, json};

/// The list of every tool's definition.
pub(super) fn all() -> Option<Json> {
    let definitions = Value::from(Tool::ALL.map(definition));
    Json::parse(definitions.to_string().as_bytes()).ok()
}

fn definition(tool: Tool) -> Value {
    json!({
        "name": tool.name(),
        "title": title(tool),
        "description": description(tool),
        "inputSchema": input_schema(tool),
        "outputSchema": output_schema(tool),
        "annotations": { "readOnlyHint": true, "idempotentHint": true, "openWorldHint": false },
    })
}

fn title(tool: Tool) -> &'static str {
    match tool {
        Tool::CheckArgs => "Check a call's arguments",
        Tool::CheckSequence => "Check the order of calls",
        Tool::PolicyDecide => "Decide a call",
        Tool::ExplainTrace => "Explain a trace",
        Tool::CheckCoverage => "Measure rule coverage",
    }
}

fn description(tool: Tool) -> &'static str {
    match tool {
        Tool::CheckArgs => {
            "Check a tool's name and arguments against the policy before you call it. If `allowed` \
             is false, `violations` says why, and `fixed_args`, when present, is a complete set of \
             arguments that passes (`lossless: false` means that it changes what the call does). \
             It does not look at earlier calls: if the answer has `not_checked`, also ask \
             assay_policy_decide."
        }
        Tool::CheckSequence => {
            "Check whether a tool may be called now, given the calls made so far. If `allowed` is \
             false and `next_calls` is present, make those calls in order, with the arguments \
             shown, and ask again. It does not check argument values: assay_policy_decide checks \
             everything."
        }
        Tool::PolicyDecide => {
            "Decide a tool call against the whole policy. Ask this before any call that changes \
             something. `decision` is `allow` (go ahead), `ask` (get a person's approval first) or \
             `deny`. With `deny`, use `fixed_args` if present, or make the `next_calls` in order \
             and ask again; with neither, read `violations` and do not repeat the call unchanged."
        }
        Tool::ExplainTrace => {
            "Replay a list of calls. `steps` gives the decision that each would have got at its \
             place, and `unmet` lists the rules that demand a call which never came."
        }
        Tool::CheckCoverage => {
            "Measure which of the policy's rules some traces exercise. `allowed` says whether \
             `coverage_pct` reaches `threshold`, and `not_exercised` lists the rules that had no \
             call to judge."
        }
    }
}

fn input_schema(tool: Tool) -> Value {
    let (names, required, _) = tool.parameters();
    let properties: Value = names
        .iter()
        .map(|name| (*name, parameter_schema(name)))
        .collect();
    json!({
        "type": "object",
        "properties": properties,
        "required": names.get(..required),
        "additionalProperties": false,
    })
}

fn parameter_schema(name: &str) -> Value {
    match name {
        "args" => arguments_schema("The arguments that you want to send, as an object."),
        "previous_calls" => calls_schema(
            "Every call that has run in this conversation, oldest first; [] if none has. Give \
             `args` and `result` too, since a bare name proves nothing about them. Leave out calls \
             that were refused.",
        ),
        "context" => context_schema(),
        "trace" => calls_schema("The calls, oldest first."),
        "traces" => json!({
            "type": "array",
            "items": calls_schema("One conversation's calls, oldest first."),
        }),
        "threshold" => json!({
            "type": "number",
            "minimum": 0,
            "maximum": 100,
            "default": 80,
            "description": "The coverage to reach, in percent.",
        }),
        // The others are `target_tool` and `candidate_tool`.
        _ => json!({
            "type": "string",
            "description": "The exact name of the tool that you want to call.",
        }),
    }
}

fn context_schema() -> Value {
    json!({
        "type": "object",
        "description": "Who is asking, where the policy declares a context. Only the host knows it: \
            never make one up.",
    })
}

fn arguments_schema(description: &str) -> Value {
    json!({ "anyOf": [{ "type": "object" }, { "type": "string" }], "description": description })
}

/// A list of calls, each a tool's name or an object, with any messages among them.
fn calls_schema(description: &str) -> Value {
    let entry = json!({
        "type": "object",
        "properties": {
            "tool": { "type": "string" },
            "args": arguments_schema("The arguments that it was called with."),
            "result": { "description": "What it returned." },
            "error": {
                "anyOf": [{ "type": "boolean" }, { "type": "string" }],
                "description": "True, or a message, if it failed.",
            },
            "time": { "type": "string", "format": "date-time" },
            "context": context_schema(),
            "cwd": { "type": "string", "description": "The folder in which its shell line started." },
            "approved": { "type": "boolean", "description": "True if a person approved it." },
        },
        "required": ["tool"],
        "additionalProperties": false,
    });
    let message = json!({
        "type": "object",
        "properties": {
            "role": { "type": "string", "enum": ["user", "system", "assistant"] },
            "content": { "type": "string" },
            "time": { "type": "string", "format": "date-time" },
        },
        "required": ["role", "content"],
        "additionalProperties": false,
    });
    json!({
        "type": "array",
        "items": { "anyOf": [{ "type": "string" }, entry, message] },
        "description": description,
    })
}

/// Keys of a payload, each with its JSON type.
type TypedKeys = &'static [(&'static str, &'static str)];

const COMMON_KEYS: TypedKeys = &[("allowed", "boolean"), ("error", "object")];
const DECISION_KEYS: TypedKeys = &[
    ("decision", "string"),
    ("reason", "string"),
    ("violations", "array"),
    ("more_violations", "integer"),
];
const ARGUMENT_KEYS: TypedKeys = &[
    ("suggested_fix", "object"),
    ("fixed_args", "object"),
    ("lossless", "boolean"),
    ("needs_approval", "boolean"),
    ("warnings", "array"),
];
const SEQUENCE_KEYS: TypedKeys = &[
    ("missing", "array"),
    ("suggestion", "string"),
    ("next_calls", "array"),
];
const TRACE_KEYS: TypedKeys = &[
    ("steps", "array"),
    ("unmet", "array"),
    ("warnings", "array"),
];
const COVERAGE_KEYS: TypedKeys = &[
    ("coverage_pct", "number"),
    ("rules", "array"),
    ("not_exercised", "array"),
];

/// Only `allowed` is required, since some clients hold the error payload against this schema too.
fn output_schema(tool: Tool) -> Value {
    let groups: &[TypedKeys] = match tool {
        Tool::CheckArgs => &[DECISION_KEYS, ARGUMENT_KEYS, &[("not_checked", "array")]],
        Tool::CheckSequence => &[DECISION_KEYS, SEQUENCE_KEYS],
        Tool::PolicyDecide => &[
            DECISION_KEYS,
            ARGUMENT_KEYS,
            SEQUENCE_KEYS,
            &[("checks", "object")],
        ],
        Tool::ExplainTrace => &[TRACE_KEYS],
        Tool::CheckCoverage => &[COVERAGE_KEYS],
    };
    let keys = groups.iter().copied().flatten().chain(COMMON_KEYS);
    let properties: Value = keys
        .map(|(key, kind)| (*key, json!({ "type": kind })))
        .collect();
    json!({ "type": "object", "properties": properties, "required": ["allowed"] })
}
