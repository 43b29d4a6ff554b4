//! Looking through what no reader took, for anything like a call or a result.
//!
//! Formats change, and users wrap them. A key that a reader does not know must not hide a call.

use assay_engine::json::Json;
use foldhash::HashSet;

use super::{
    fields::{first_given, parse_arguments},
    piece::Piece,
};
use crate::{
    fragment::Fragment,
    repeats::{hash, hash_json},
};

const NAME_KEYS: [&str; 4] = ["name", "toolName", "tool_name", "tool"];
const ARGUMENT_KEYS: [&str; 3] = ["arguments", "args", "input"];
const CALL_ID_KEYS: [&str; 6] = [
    "call_id",
    "callId",
    "tool_call_id",
    "toolCallId",
    "tool_use_id",
    "toolUseId",
];
/// Google's calls and results need no id, and are known by these keys.
const ID_FREE_KEYS: [&str; 4] = [
    "functionCall",
    "function_call",
    "functionResponse",
    "function_response",
];

/// How much an object must look like a call to count as one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Likeness {
    /// A name with arguments or a response is enough. This is for the inside of a message.
    Slight,
    /// It needs an id too. Beside a conversation, users keep labels such as the expected calls.
    Strong,
}

/// Fails if one of `members` holds a call or a result that is not also among `read`.
pub(crate) fn check<'a>(
    members: impl Iterator<Item = (&'a str, &'a Json)>,
    likeness: Likeness,
    read: &[Piece],
) -> Result<(), String> {
    let mut known = None;
    for (key, member) in members {
        let mut suspects = Vec::new();
        collect(member, None, likeness, &mut suspects);
        for suspect in suspects {
            let known = known.get_or_insert_with(|| signatures(read));
            if !suspect.iter().any(|signature| known.contains(signature)) {
                return Err(format!(
                    "`{key}` holds something like a tool's call or result, in a form that is not known"
                ));
            }
        }
    }
    Ok(())
}

/// The members of `value` that are under none of `keys`.
pub(crate) fn members_but<'a>(
    value: &'a Json,
    keys: &'a [&str],
) -> impl Iterator<Item = (&'a str, &'a Json)> {
    let members = value.members().iter();
    members
        .filter(|(key, _)| !keys.contains(&key.as_str()))
        .map(|(key, member)| (key.as_str(), member))
}

/// Adds two hashes for each suspect. It has been read if either is the signature of a fragment.
fn collect(value: &Json, outer_id: Option<&Json>, likeness: Likeness, found: &mut Vec<[u64; 2]>) {
    for item in value.as_array().unwrap_or_default() {
        collect(item, None, likeness, found);
    }
    if value.members().is_empty() {
        return;
    }
    let call_id = first_given(value, &CALL_ID_KEYS);
    let id = call_id.or(value.given("id")).or(outer_id);
    let id_text = id.map(Json::to_plain).unwrap_or_default();
    // Many things have an `id`, a `name` and an `input`, such as the cases of an evaluation.
    let is_marked =
        call_id.is_some() || first_given(value, &["type", "arguments", "args"]).is_some();
    let is_like_enough = (id.is_some() && is_marked) || likeness == Likeness::Slight;
    let name = first_given(value, &NAME_KEYS).and_then(Json::as_str);

    if let Some(name) = name
        && let Some(args) = first_given(value, &ARGUMENT_KEYS)
        && is_like_enough
    {
        let args = hash_json(Some(&parse_arguments(args)));
        return found.push([hash(("call", name, id_text.as_str())), hash((name, args))]);
    }
    let has_value = ["output", "content", "result"]
        .iter()
        .any(|key| value.get(key).is_some());
    let is_named_response = name.is_some() && value.given("response").is_some() && is_like_enough;
    if (call_id.is_some() && has_value) || is_named_response {
        let by_id = hash(("result", id_text.as_str()));
        return found.push([by_id, by_id]);
    }
    for (key, member) in value.members() {
        match key.as_str() {
            "function" | "custom" => collect(member, id, likeness, found),
            key if ID_FREE_KEYS.contains(&key) => collect(member, None, Likeness::Slight, found),
            _ => collect(member, None, likeness, found),
        }
    }
}

fn signatures(read: &[Piece]) -> HashSet<u64> {
    let mut signatures = HashSet::default();
    for piece in read {
        let Piece::Fragment { placed, .. } = piece else {
            continue;
        };
        let (id, recorded) = match &placed.fragment {
            Fragment::Call(id, recorded) => (id.as_str(), recorded),
            Fragment::Hosted(recorded, _) => ("", recorded),
            Fragment::Result(id, _) => {
                signatures.insert(hash(("result", id.as_str())));
                continue;
            }
            _ => continue,
        };
        let name = recorded.call.tool.as_str();
        signatures.insert(hash((name, hash_json(recorded.call.args.as_ref()))));
        if !id.is_empty() {
            signatures.insert(hash(("call", name, id)));
        }
    }
    signatures
}
