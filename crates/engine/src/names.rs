//! Comparing names that a person or a model may have misspelt.

use sha2::{Digest, Sha256};

fn significant(name: &str) -> impl Iterator<Item = char> {
    // Through upper case first, so that `ſ` and `s` meet, as they do in case-blind JSON decoders.
    name.chars()
        .filter(|c| !matches!(c, '_' | '-'))
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
}

/// The name without letter case, `_` and `-`.
pub(crate) fn fold(name: &str) -> smol_str::SmolStr {
    if name.is_ascii() {
        return name
            .chars()
            .filter(|c| !matches!(c, '_' | '-'))
            .map(|c| c.to_ascii_lowercase())
            .collect();
    }
    significant(name).collect()
}

/// The known name that `name` was probably meant to be.
pub fn closest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST: usize = 100;
    if name.len() > LONGEST {
        return None;
    }
    let name = fold(name);
    let distance = |candidate: &str| {
        let candidate = fold(candidate);
        let edits = strsim::osa_distance(&name, &candidate);
        let shorter = name.len().min(candidate.len());
        let contained = shorter >= 4
            && (candidate.contains(name.as_str()) || name.contains(candidate.as_str()));
        (edits <= (name.len() / 3).clamp(1, 3) && edits < shorter || contained).then_some(edits)
    };
    let close = known
        .into_iter()
        .filter(|it| it.len() <= LONGEST)
        .filter_map(|it| Some((distance(it)?, it)));
    // A letter is more often dropped than added.
    close
        .min_by_key(|(edits, it)| (*edits, std::cmp::Reverse(it.len()), *it))
        .map(|(_, it)| it)
}

/// Text cut to a length that fits in a message.
pub(crate) fn brief(text: &str) -> String {
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{}…", text.split_at(end).0),
        None => text.to_owned(),
    }
}

pub(crate) fn sha256(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))
}

/// A number that stands for a text in stored state, so it may never change between versions.
pub(crate) fn digest(text: &str) -> u64 {
    Sha256::digest(text)
        .iter()
        .take(8)
        .fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}
