//! What the server says of itself: its versions, and its tools in words that a model can use unaided.

use assay_engine::{json::Json, object};
use assay_runtime::advisory::Tool;
use serde_json::{Value, json};

use crate::frame::{self, INVALID_PARAMS, LATEST_LEGACY, VERSIONS};

const INSTRUCTIONS: &str = "Before you call a tool that changes something, ask assay_policy_decide with the tool's name, its \
    arguments and the calls you have made so far. Go ahead only if `allowed` is true. If the answer has `fixed_args`, those \
    arguments would pass. If it has `next_calls`, make those calls in order and ask again. If `decision` is `ask`, get a \
    person's approval. An error is never permission.";

type Refusal = (i64, &'static str, Option<Json>);

/// The result of any method but `tools/call`. `None` if there is no such method.
pub(super) fn describe(
    method: &str,
    params: &Json,
    is_modern: bool,
) -> Option<Result<Json, Refusal>> {
    let info =
        object! { "name" => "assay", "title" => "Assay", "version" => env!("CARGO_PKG_VERSION") };
    // Many clients list prompts and resources unasked, and show an error where they get no list.
    let capabilities = object! { "tools" => object! {}, "prompts" => object! {}, "resources" => object! {}, "completions" => object! {} };
    let none = || Json::Array([].into());
    let (result, is_cacheable) = match (method, is_modern) {
        ("initialize", false) => {
            let version = params
                .str("protocolVersion")
                .filter(|it| frame::is_legacy(it))
                .unwrap_or(LATEST_LEGACY);
            let capabilities = capabilities.with("logging", object! {});
            (
                object! { "protocolVersion" => version, "capabilities" => capabilities, "serverInfo" => info.clone(), "instructions" => INSTRUCTIONS },
                false,
            )
        }
        ("ping" | "logging/setLevel", false) => (object! {}, false),
        ("server/discover", _) => (
            object! { "supportedVersions" => Json::list(VERSIONS), "capabilities" => capabilities, "instructions" => INSTRUCTIONS },
            true,
        ),
        ("tools/list", _) => (
            object! { "tools" => Json::parse(Value::from(Tool::ALL.map(definition)).to_string().as_bytes()).ok() },
            true,
        ),
        ("prompts/list", _) => (object! { "prompts" => none() }, true),
        ("resources/list", _) => (object! { "resources" => none() }, true),
        ("resources/templates/list", _) => (object! { "resourceTemplates" => none() }, true),
        ("completion/complete", _) => (
            object! { "completion" => object! { "values" => none() } },
            false,
        ),
        ("prompts/get", _) => return Some(Err((INVALID_PARAMS, "Prompt not found", None))),
        ("resources/read", _) => {
            let code = if is_modern { INVALID_PARAMS } else { -32002 };
            return Some(Err((
                code,
                "Resource not found",
                Some(object! { "uri" => params.get("uri") }),
            )));
        }
        _ => return None,
    };
    let modern = object! {
        "resultType" => "complete",
        "ttlMs" => is_cacheable.then_some(3_600_000usize),
        "cacheScope" => is_cacheable.then_some("public"),
        "_meta" => object! { "io.modelcontextprotocol/serverInfo" => info },
    };
    Some(Ok(result
        .members()
        .iter()
        .chain(modern.members().iter().filter(|_| is_modern))
        .cloned()
        .collect()))
}

fn definition(tool: Tool) -> Value {
    let (title, description) = match tool {
        Tool::CheckArgs => (
            "Check a call's arguments",
            "Check a tool's name and arguments against the policy before you call it. If `allowed` is false, `violations` says \
             why, and `fixed_args`, when present, is a complete set of arguments that passes (`lossless: false` means that it \
             changes what the call does). It does not look at earlier calls: if the answer has `not_checked`, also ask \
             assay_policy_decide.",
        ),
        Tool::CheckSequence => (
            "Check the order of calls",
            "Check whether a tool may be called now, given the calls made so far. If `allowed` is false and `next_calls` is \
             present, make those calls in order, with the arguments shown, and ask again. It does not check argument values: \
             assay_policy_decide checks everything.",
        ),
        Tool::PolicyDecide => (
            "Decide a call",
            "Decide a tool call against the whole policy. Ask this before any call that changes something. `decision` is \
             `allow` (go ahead), `ask` (get a person's approval first) or `deny`. With `deny`, use `fixed_args` if present, or \
             make the `next_calls` in order and ask again; with neither, read `violations` and do not repeat the call unchanged.",
        ),
        Tool::ExplainTrace => (
            "Explain a trace",
            "Replay a list of calls. `steps` gives the decision that each would have got at its place, and `unmet` lists the \
             rules that demand a call which never came.",
        ),
        Tool::CheckCoverage => (
            "Measure rule coverage",
            "Measure which of the policy's rules some traces exercise. `allowed` says whether `coverage_pct` reaches \
             `threshold`, and `not_exercised` lists the rules that had no call to judge.",
        ),
    };
    let (names, required, _) = tool.parameters();
    json!({
        "name": tool.name(),
        "title": title,
        "description": description,
        "inputSchema": {
            "type": "object",
            "properties": names.iter().map(|name| ((*name).to_owned(), parameter(name))).collect::<Value>(),
            "required": names.get(..required),
            "additionalProperties": false,
        },
        "outputSchema": output(tool),
        "annotations": { "readOnlyHint": true, "idempotentHint": true, "openWorldHint": false },
    })
}

fn parameter(name: &str) -> Value {
    let args = |description| json!({ "anyOf": [{ "type": "object" }, { "type": "string" }], "description": description });
    let calls = |description| {
        let entry = json!({
            "type": "object",
            "properties": {
                "tool": { "type": "string" },
                "args": args("The arguments that it was called with."),
                "result": { "description": "What it returned." },
                "error": { "anyOf": [{ "type": "boolean" }, { "type": "string" }], "description": "True, or a message, if it failed." },
                "time": { "type": "string", "format": "date-time" },
            },
            "required": ["tool"],
            "additionalProperties": false,
        });
        json!({ "type": "array", "items": { "anyOf": [{ "type": "string" }, entry] }, "description": description })
    };
    match name {
        "args" => args("The arguments that you want to send, as an object."),
        "previous_calls" => calls(
            "Every call that has run in this conversation, oldest first; [] if none has. Give `args` and `result` too, since a \
             bare name proves nothing about them. Leave out calls that were refused.",
        ),
        "trace" => calls("The calls, oldest first."),
        "traces" => {
            json!({ "type": "array", "items": calls("One conversation's calls, oldest first.") })
        }
        "threshold" => {
            json!({ "type": "number", "minimum": 0, "maximum": 100, "default": 80, "description": "The coverage to reach, in percent." })
        }
        _ => {
            json!({ "type": "string", "description": "The exact name of the tool that you want to call." })
        }
    }
}

/// Only `allowed` is required, since some clients hold the error payload against this schema too.
fn output(tool: Tool) -> Value {
    const ARGS: &[(&str, &str)] = &[
        ("suggested_fix", "object"),
        ("fixed_args", "object"),
        ("lossless", "boolean"),
        ("needs_approval", "boolean"),
        ("warnings", "array"),
    ];
    const SEQUENCE: &[(&str, &str)] = &[
        ("missing", "array"),
        ("suggestion", "string"),
        ("next_calls", "array"),
    ];
    const ANY: &[(&str, &str)] = &[
        ("decision", "string"),
        ("reason", "string"),
        ("violations", "array"),
        ("more_violations", "integer"),
    ];
    let keys = match tool {
        Tool::CheckArgs => [ANY, ARGS, &[("not_checked", "array")]].concat(),
        Tool::CheckSequence => [ANY, SEQUENCE].concat(),
        Tool::PolicyDecide => [ANY, ARGS, SEQUENCE, &[("checks", "object")]].concat(),
        Tool::ExplainTrace => vec![("steps", "array"), ("unmet", "array")],
        Tool::CheckCoverage => vec![
            ("coverage_pct", "number"),
            ("rules", "array"),
            ("not_exercised", "array"),
        ],
    };
    let properties = keys
        .into_iter()
        .chain([("allowed", "boolean"), ("error", "object")])
        .map(|(key, kind)| (key, json!({ "type": kind })));
    json!({ "type": "object", "properties": properties.collect::<Value>(), "required": ["allowed"] })
}
