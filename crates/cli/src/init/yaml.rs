//! Writing names into a policy.

use assay_engine::json::Json;

/// A name as YAML reads it back: bare if it can only be text, else quoted.
pub(super) fn yaml_scalar(name: &str) -> String {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    let is_keyword = matches!(name.to_lowercase().as_str(), "true" | "false" | "null");
    if is_word && !is_keyword {
        name.to_owned()
    } else {
        Json::from(name).to_text()
    }
}
