//! Reading the parameters that several tools have.

use assay_engine::{Entry, json::Json};

use crate::failure::Failure;

/// The `args` of a question or of an entry. Text is the agent's mistake, for the policy to judge.
pub(super) fn args(owner: &Json) -> Result<Option<&Json>, Failure> {
    match owner.given("args") {
        args @ (None | Some(Json::Object(_) | Json::String(_))) => Ok(args),
        Some(_) => Err(Failure::InvalidRequest("`args` must be an object, or text")),
    }
}

/// The `context` of a question.
pub(super) fn context(question: &Json) -> Result<Option<Json>, Failure> {
    let context = Entry::parse_context(question).map_err(Failure::InvalidRequest)?;
    Ok(context.cloned())
}

/// One item of `previous_calls` or of a trace.
pub(super) fn entry(item: &Json) -> Result<Entry, Failure> {
    args(item)?;
    Entry::parse(item).map_err(Failure::InvalidRequest)
}

/// The items of a parameter that must be a list.
pub(super) fn list<'a>(value: Option<&'a Json>, hint: &'static str) -> Result<&'a [Json], Failure> {
    value
        .and_then(Json::as_array)
        .ok_or(Failure::InvalidRequest(hint))
}
