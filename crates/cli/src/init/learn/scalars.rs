//! Walking the texts and numbers of a value.

use assay_engine::json::Json;

use super::runs::{is_plain_field, is_scalar};

/// Visits each text and number, with its path as a source writes it. A key that is data, such as
/// an id, is visited too.
pub(super) fn each_scalar<'v>(
    value: &'v Json,
    path: &mut Vec<&'v str>,
    visit: &mut impl FnMut(&[&str], &Json),
) {
    if is_scalar(value) {
        visit(path, value);
    }
    for item in value.as_array().unwrap_or_default() {
        each_scalar(item, path, visit);
    }
    for (key, member) in value.members() {
        let is_data = !is_plain_field(key) || key.chars().filter(char::is_ascii_digit).count() > 1;
        if is_data {
            path.push("@keys");
            visit(path, &key.into());
            path.pop();
        }
        path.push(if is_data { "*" } else { key });
        each_scalar(member, path, visit);
        path.pop();
    }
}
