//! What the hook remembers beside the history of calls, in the same store.

use std::time::{Duration, Instant};

use assay_engine::{
    Cell, CellKey, Cells, CellsMut,
    json::{Json, Text},
    object,
};
use assay_runtime::{
    DEFAULT_TIMEOUT, Failure,
    store::{Access, Store},
};

/// How long an idle session is kept. People resume one after days.
pub(super) const TIME_TO_LIVE: Duration = Duration::from_secs(30 * 24 * 3600);
const PROJECT_POLICY_NOTE: &str = "hook project policy";
const MAX_REFUSALS: usize = 10;
const MAX_REASON_CHARS: usize = 300;

/// Replaces a note by what `change` makes of it, and gives it as it was. Without a `session`, it is
/// one note for all.
fn swap(
    store: &dyn Store,
    session: Option<&str>,
    name: &str,
    change: impl Fn(&Json) -> Json,
) -> Result<Json, Failure> {
    let mut key = CellKey::note(name);
    key.global = session.is_none();
    let access = Access {
        conversation: session,
        time_to_live: TIME_TO_LIVE,
        deadline: Instant::now() + DEFAULT_TIMEOUT,
    };
    let mut old = Json::Null;
    store.transact(&access, &mut |cells| {
        old = cells
            .get(&key)?
            .and_then(Cell::into_note)
            .unwrap_or(Json::Null);
        let new = change(&old);
        if new != old {
            cells.put(key.clone(), Some(Cell::from_note(new)));
        }
        Ok(())
    })?;
    Ok(old)
}

/// The folder of the session's first event. If this is the first, that is `cwd`.
pub(super) fn first_folder(
    store: &dyn Store,
    session: &str,
    cwd: Option<&Text>,
) -> Result<Option<Text>, Failure> {
    let first = |old: &Json| old.as_text().or(cwd).cloned();
    let old = swap(store, Some(session), "hook folder", |old| {
        first(old).map_or(Json::Null, Json::from)
    })?;
    Ok(first(&old))
}

/// Notes whether the model has been sent back since the user last spoke, and says whether it had.
pub(super) fn set_sent_back(
    store: &dyn Store,
    session: &str,
    is_sent_back: bool,
) -> Result<bool, Failure> {
    let old = swap(store, Some(session), "hook sent back", |_| {
        is_sent_back.into()
    })?;
    Ok(old == Json::Bool(true))
}

/// Notes whether the project has a policy of its own as the user speaks.
pub(super) fn set_has_project_policy(
    store: &dyn Store,
    session: &str,
    has_policy: bool,
) -> Result<(), Failure> {
    swap(store, Some(session), PROJECT_POLICY_NOTE, |_| {
        has_policy.into()
    })
    .map(drop)
}

pub(super) fn had_project_policy(store: &dyn Store, session: &str) -> Result<bool, Failure> {
    Ok(swap(store, Some(session), PROJECT_POLICY_NOTE, Json::clone)? == Json::Bool(true))
}

/// Keeps a refusal for `assay hook status`.
pub(super) fn add_refusal(
    store: &dyn Store,
    cwd: Option<&Text>,
    tool: &str,
    reason: &str,
) -> Result<(), Failure> {
    let refusal = object! {
        "time" => format!("{:.0}", jiff::Timestamp::now()),
        "cwd" => cwd,
        "tool" => tool,
        "reason" => reason.chars().take(MAX_REASON_CHARS).collect::<String>(),
    };
    let with_new_one = |old: &Json| {
        let mut list = old.as_array().unwrap_or_default().to_vec();
        if list.first() != Some(&refusal) {
            list.insert(0, refusal.clone());
        }
        list.truncate(MAX_REFUSALS);
        Json::list(list)
    };
    swap(store, None, "hook refusals", with_new_one).map(drop)
}

/// The latest refusals, newest first.
pub(super) fn refusals(store: &dyn Store) -> Result<Json, Failure> {
    swap(store, None, "hook refusals", Json::clone)
}
