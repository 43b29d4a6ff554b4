//! Helpers for names and short texts: comparing them, cutting them and hashing them.
//!
//! People and models misspell names, so a comparison here overlooks letter case, `_` and `-`.

use std::cmp::Reverse;

use sha2::{Digest, Sha256};
use smol_str::SmolStr;

/// Longer names get no suggestion, since comparing two takes quadratic time.
const MAX_COMPARED_BYTES: usize = 100;
/// How much of a text a message quotes.
const MAX_QUOTED_CHARS: usize = 200;

/// The name without letter case, `_` and `-`.
pub(crate) fn fold(name: &str) -> SmolStr {
    let significant = name.chars().filter(|c| !matches!(c, '_' | '-'));
    if name.is_ascii() {
        return significant.map(|c| c.to_ascii_lowercase()).collect();
    }
    // Going through upper case makes `ſ` and `s` meet, as they do in case-blind JSON decoders.
    significant
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
        .collect()
}

/// Whether an expression can spell the name.
pub(crate) fn is_word(name: &str) -> bool {
    name.chars().all(|c| c == '_' || c.is_ascii_alphanumeric())
        && name.starts_with(|c: char| !c.is_ascii_digit())
}

/// The known name that `name` was probably meant to be.
pub fn closest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > MAX_COMPARED_BYTES {
        return None;
    }
    let name = fold(name);
    known
        .into_iter()
        .filter(|candidate| candidate.len() <= MAX_COMPARED_BYTES)
        .filter_map(|candidate| Some((edits_if_close(&name, &fold(candidate))?, candidate)))
        // The longer name wins a tie, since a letter is more often dropped than added.
        .min_by_key(|&(edits, candidate)| (edits, Reverse(candidate.len()), candidate))
        .map(|(_, candidate)| candidate)
}

/// The number of edits between two folded names, if one could be a slip for the other.
fn edits_if_close(name: &str, candidate: &str) -> Option<usize> {
    let edits = strsim::osa_distance(name, candidate);
    let shorter = name.len().min(candidate.len());
    let is_typo = edits <= (name.len() / 3).clamp(1, 3) && edits < shorter;
    let is_part = shorter >= 4 && (candidate.contains(name) || name.contains(candidate));
    if is_typo || is_part {
        Some(edits)
    } else {
        None
    }
}

/// Text cut to a length that fits in a message.
pub(crate) fn brief(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{}…", text.split_at(end).0),
        None => text.to_owned(),
    }
}

/// The SHA-256 of a text, in lower-case hexadecimal.
pub fn sha256(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))
}

/// A number that stands for a text in stored state, so it may never change between versions.
pub(crate) fn digest(text: &str) -> u64 {
    Sha256::digest(text)
        .iter()
        .take(8)
        .fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}
