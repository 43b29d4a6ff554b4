//! MCP JSON-RPC logs: bare messages, or requests paired with their responses.

use assay_engine::{
    Outcome,
    json::{Json, Text},
    object,
};

use super::{Piece, Sink};
use crate::pairing::Fragment;

const AWAITING_RETRY: &str = "retry";

fn messages(entry: &Json) -> impl Iterator<Item = &Json> {
    [Some(entry), entry.get("request"), entry.get("response")]
        .into_iter()
        .flatten()
        .filter(|it| it.get("jsonrpc").is_some())
}

pub(super) fn recognises(entry: &Json) -> bool {
    messages(entry).next().is_some() || entry.str("type") == Some("lifecycle")
}

pub(super) fn read(entry: &Json, sink: &mut Sink) -> Result<(), String> {
    for message in messages(entry) {
        let id = Text::from(message.get("id").unwrap_or(&Json::Null).to_text());
        let params = message.get("params").unwrap_or(&Json::Null);
        match (message.str("method"), message.get("result")) {
            (Some("initialize"), _) => (sink.emit)(Piece::NewSession),
            (Some("tools/call"), _) => {
                let args = params.given("arguments").cloned().unwrap_or(object! {});
                let recorded = sink.recorded(message, params.get("name"), Some(args))?;
                sink.step(
                    match params.get("requestState").or(params.get("inputResponses")) {
                        Some(_) => Fragment::Retry(
                            under(AWAITING_RETRY, params.get("requestState")),
                            id,
                            recorded,
                        ),
                        None => Fragment::Call(id, recorded),
                    },
                );
                sink.step(Fragment::TurnEnd);
            }
            (Some("tasks/result"), _) => {
                sink.step(Fragment::Rename(under("task", params.get("taskId")), id))
            }
            (Some(_), _) => sink.step(Fragment::Aside(id, true)),
            (None, None) => sink.step(Fragment::Error(id)),
            (None, Some(result)) => sink.step(answer(id, result)),
        }
    }
    Ok(())
}

fn under(kind: &str, name: Option<&Json>) -> Text {
    format!("{kind} {}", name.unwrap_or(&Json::Null)).into()
}

fn answer(id: Text, result: &Json) -> Fragment {
    let task = under("task", result.get("task").unwrap_or(result).get("taskId"));
    // The server's own requests have ids too, and a sampling result even has `content`.
    let is_tool_result = ["content", "structuredContent", "isError"]
        .iter()
        .any(|key| result.get(key).is_some())
        && result.get("role").is_none()
        && result.get("action").is_none();
    match (
        result.str("resultType"),
        result.str("status"),
        result.get("result"),
    ) {
        (Some("input_required"), ..) => {
            Fragment::Rename(id, under(AWAITING_RETRY, result.get("requestState")))
        }
        _ if is_tool_result => Fragment::Result(id, Outcome::from_mcp(result)),
        (Some("task"), ..) => Fragment::Rename(id, task),
        _ if result.get("task").is_some() => Fragment::Rename(id, task),
        (_, Some("completed"), Some(inner)) => Fragment::Result(task, Outcome::from_mcp(inner)),
        (_, Some("failed"), _) => Fragment::Result(task, Outcome::Failed),
        _ => Fragment::Aside(id, false),
    }
}
