//! Edits that change what a value says. Each needs the consent of the field's `on_violation`.

use super::{
    clamp,
    edit::{Action, Edit, Effect},
    is_optional,
};
use crate::{
    json::Json,
    schema::{Fault, Mode, Problem, Site},
};

/// The edit that the policy consents to for this fault of `value`, if there is one.
pub(super) fn propose<'p>(root: &Site<'p>, fault: &Fault<'p>, value: &Json) -> Option<Edit> {
    let changed = match (fault.cursor.mode, &fault.problem, value) {
        (
            Mode::Clamp,
            Problem::Bound(_) | Problem::Type(_) | Problem::Keyword("multipleOf"),
            Json::Number(number),
        ) => clamp::nearest(&root.at(&fault.path), fault.cursor, number)?,
        (Mode::Clamp, Problem::Sql(objection), Json::String(text))
            if objection.key == "max_rows" =>
        {
            let extras = fault.cursor.shape.extras.as_ref()?;
            extras.sql.as_ref()?.clamp(text)?.into()
        }
        (Mode::Truncate, Problem::Keyword(keyword @ ("maxLength" | "maxItems")), _) => {
            let limit = fault.cursor.shape.written(keyword)?.as_number()?;
            let length = usize::try_from(limit.to_decimal()?).ok()?;
            truncate(&root.at(&fault.path), value, length)?
        }
        _ => return remove(root, fault),
    };
    Some(Edit::new(&fault.path, Action::Set(changed), Effect::Lossy))
}

/// Leaves out the innermost optional field around the fault that `suggest_remove` covers.
pub(super) fn remove(root: &Site, fault: &Fault) -> Option<Edit> {
    if fault.cursor.mode != Mode::Remove || root.blocks(&fault.path) {
        return None;
    }
    let longest = match fault.problem {
        // A missing field cannot be removed, but an object around it can.
        Problem::Missing => fault.path.len() - 1,
        _ => fault.path.len(),
    };
    let shortest = fault.cursor.mode_depth().saturating_sub(root.depth);
    let path = (shortest..=longest)
        .rev()
        .filter_map(|length| fault.path.get(..length))
        .find(|path| is_optional(root, path))?;
    Some(Edit::new(path, Action::Remove, Effect::Lossy))
}

/// The first `length` characters or items. A path, a URL or SQL is never cut: it would mean
/// something else.
fn truncate(site: &Site, value: &Json, length: usize) -> Option<Json> {
    let is_language = site
        .cursors
        .iter()
        .filter_map(|cursor| cursor.shape.extras.as_ref())
        .any(|extras| extras.expects_language());
    match value {
        Json::String(text) if !is_language => {
            Some(text.chars().take(length).collect::<String>().into())
        }
        Json::Array(items) => Some(Json::list(items.iter().take(length))),
        _ => None,
    }
}
