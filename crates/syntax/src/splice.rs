//! Changing some places of a text, and leaving every other byte as it was sent.

use std::ops::Range;

/// New text for one place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Splice {
    pub(crate) place: Range<usize>,
    pub(crate) text: String,
}

/// `text` with these changes. `None` if two of them disagree about a place.
pub fn splice(text: &str, mut changes: Vec<Splice>) -> Option<String> {
    changes.sort_by_key(|change| (change.place.start, change.place.end));
    // The body of a loop asks for the same change in each round.
    changes.dedup();
    let mut changed = String::new();
    let mut copied = 0;
    for change in changes {
        changed += text.get(copied..change.place.start)?;
        let is_before_word = text
            .get(change.place.end..)?
            .starts_with(char::is_alphanumeric);
        // A word that is dropped takes the space before it along.
        if change.text.is_empty() && changed.ends_with(' ') && !is_before_word {
            changed.pop();
        }
        changed += &change.text;
        copied = change.place.end;
    }
    Some(changed + text.get(copied..)?)
}
