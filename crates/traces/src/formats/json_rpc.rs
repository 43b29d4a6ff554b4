//! MCP JSON-RPC logs: bare messages, or requests paired with their responses.
//!
//! One tool call may take several requests: the server may ask for input and await a retry, or
//! start a task whose result is fetched later. Between requests, the call waits under an id that is
//! made from its request state or its task's id.

use assay_engine::{
    Outcome,
    json::{Json, Text},
    object,
};

use super::{piece::Piece, sink::Sink, unread::members_but};
use crate::{
    Recorded,
    answer::Answer,
    fragment::{Fragment, Rpc},
};

/// Whether this entry of a log holds a message, or is a note on the connection.
pub(super) fn recognises(entry: &Json) -> bool {
    messages(entry).next().is_some() || entry.str("type") == Some("lifecycle")
}

/// Reads the messages in one entry of a log.
pub(super) fn read(entry: &Json, sink: &mut Sink) -> Result<(), String> {
    for message in messages(entry) {
        let id = Text::from(message.get("id").unwrap_or(&Json::Null).to_text());
        let rpc = match (message.str("method"), message.get("result")) {
            (Some("initialize"), _) => {
                sink.pieces.push(Piece::NewSession);
                continue;
            }
            (Some("tools/call"), _) => {
                read_call(message, id, sink)?;
                continue;
            }
            (Some("tasks/result"), _) => Rpc::Rename {
                from: awaiting_task(params(message)),
                to: id,
            },
            (Some(_), _) => Rpc::OtherRequest(id),
            (None, Some(result)) => read_result(id, result),
            (None, None) if message.get("params").is_some() => {
                return Err("a request has no `method`".into());
            }
            (None, None) => Rpc::Error(id, Box::new(answer_of_error(message))),
        };
        sink.fragment(Fragment::Rpc(rpc));
    }
    Ok(())
}

fn messages(entry: &Json) -> impl Iterator<Item = &Json> {
    [Some(entry), entry.get("request"), entry.get("response")]
        .into_iter()
        .flatten()
        .filter(|message| message.get("jsonrpc").is_some())
}

fn params(message: &Json) -> &Json {
    message.get("params").unwrap_or(&Json::Null)
}

fn read_call(message: &Json, id: Text, sink: &mut Sink) -> Result<(), String> {
    let params = params(message);
    let args = params.given("arguments").cloned();
    let mut others = members_but(params, &["arguments", "_meta", "task", "inputResponses"]);
    if let Some((key, _)) = others.find(|(_, member)| member.as_object().is_some())
        && args.is_none()
    {
        sink.problem(format!("`arguments` is missing, and `{key}` is not known"));
    }
    let recorded = Box::new(Recorded {
        // These are the very arguments that the server got.
        may_be_wrapped: false,
        ..sink.recorded(message, params.get("name"), args.or(Some(object! {})))?
    });
    let is_retry = params.get("requestState").is_some() || params.get("inputResponses").is_some();
    if is_retry {
        sink.fragment(Fragment::Rpc(Rpc::Retry {
            from: awaiting_retry(params),
            to: id,
            recorded,
        }));
    } else {
        sink.fragment(Fragment::Call(id, recorded));
    }
    sink.fragment(Fragment::TurnEnd);
    Ok(())
}

fn read_result(id: Text, result: &Json) -> Rpc {
    let result_type = result.str("resultType");
    if result_type == Some("input_required") {
        return Rpc::Rename {
            from: id,
            to: awaiting_retry(result),
        };
    }
    if is_tool_result(result) {
        let answer = Answer::new(Outcome::from_mcp(result), Some(result));
        return Rpc::Result(id, Box::new(answer));
    }
    let task = result.get("task");
    if result_type == Some("task") || task.is_some() {
        return Rpc::Rename {
            from: id,
            to: awaiting_task(task.unwrap_or(result)),
        };
    }
    // What is left may be the state of a task that was polled.
    let outcome = match (result.str("status"), result.get("result")) {
        (Some("completed"), Some(tool_result)) => Some(Outcome::from_mcp(tool_result)),
        _ => Outcome::from_stopped_task(result),
    };
    match outcome {
        Some(outcome) => Rpc::Result(awaiting_task(result), Box::new(outcome.into())),
        None => Rpc::OtherResult(id),
    }
}

/// What a response without a result says of its call.
fn answer_of_error(response: &Json) -> Answer {
    match response.given("error") {
        Some(error) => Answer::new(Outcome::from_rpc_error(error), Some(error)),
        None => Outcome::Unknown.into(),
    }
}

/// The server's own requests have ids too, and the results of sampling (with a `role`) and of
/// elicitation (with an `action`) even have `content`.
fn is_tool_result(result: &Json) -> bool {
    let has = |key| result.get(key).is_some();
    (has("content") || has("structuredContent") || has("isError")) && !has("role") && !has("action")
}

/// The id under which a call waits for the retry that has the `requestState` of `holder`.
fn awaiting_retry(holder: &Json) -> Text {
    let state = holder.get("requestState").unwrap_or(&Json::Null);
    format!("retry {state}").into()
}

/// The id under which a call waits for the task that has the `taskId` of `holder`.
fn awaiting_task(holder: &Json) -> Text {
    let task_id = holder.get("taskId").unwrap_or(&Json::Null);
    format!("task {task_id}").into()
}
