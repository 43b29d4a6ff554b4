//! Where a token ends, and which texts are the same but for letter case.

/// Each of these is part of a token if a letter or digit lies beyond it.
const JOINERS: [char; 6] = ['.', '_', '-', '@', '+', '/'];

/// The scripts that are written without spaces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Script {
    Han,
    Hiragana,
    Katakana,
    Khmer,
    Lao,
    Myanmar,
    Thai,
    Tibetan,
}

/// The script of a character, if that is written without spaces.
pub(super) fn unspaced_script(character: char) -> Option<Script> {
    Some(match u32::from(character) {
        0x0e00..=0x0e7f => Script::Thai,
        0x0e80..=0x0eff => Script::Lao,
        0x0f00..=0x0fff => Script::Tibetan,
        0x1000..=0x109f => Script::Myanmar,
        0x1780..=0x17ff => Script::Khmer,
        0x3040..=0x309f => Script::Hiragana,
        0x30a0..=0x30ff | 0x31f0..=0x31ff | 0xff66..=0xff9f => Script::Katakana,
        0x3005..=0x3007 | 0x3400..=0x9fff | 0xf900..=0xfaff | 0x2_0000..=0x3_ffff => Script::Han,
        _ => return None,
    })
}

/// Appends `text` in lower case, and without the control characters that serve as marks.
pub(super) fn push_folded(text: &str, folded: &mut String) {
    for character in text.chars() {
        match character {
            '\0'..='\u{2}' => folded.push(char::REPLACEMENT_CHARACTER),
            'ς' => folded.push('σ'),
            _ if character.is_ascii() => folded.push(character.to_ascii_lowercase()),
            _ => folded.push(lower_case(character)),
        }
    }
}

/// Only a true capital has one. The Kelvin sign is no `K`, and an address with it is another address.
fn lower_case(character: char) -> char {
    let lower = character.to_lowercase().next().unwrap_or(character);
    if lower.to_uppercase().eq([character]) {
        lower
    } else {
        character
    }
}

/// Whether `neighbour` would be read as part of a word whose outermost character is `edge`.
fn continues(neighbour: char, edge: char) -> bool {
    let is_accent = ('\u{300}'..='\u{36f}').contains(&neighbour);
    match unspaced_script(neighbour) {
        Some(script) => neighbour.is_alphanumeric() && unspaced_script(edge) == Some(script),
        None if unspaced_script(edge).is_some() => is_accent,
        None => neighbour.is_alphanumeric() || is_accent,
    }
}

/// Whether a token goes on into `outward`, the characters that lead away from its `edge`.
fn goes_on(edge: Option<char>, mut outward: impl Iterator<Item = char>) -> bool {
    let (Some(edge), Some(neighbour)) = (edge, outward.next()) else {
        return false;
    };
    match outward.next() {
        Some(beyond) if JOINERS.contains(&neighbour) => continues(beyond, edge),
        Some(beyond) if neighbour == ',' => edge.is_ascii_digit() && beyond.is_ascii_digit(),
        _ => continues(neighbour, edge),
    }
}

/// Whether `token` starts anew after the text `before`.
pub(super) fn starts_after(before: &str, token: &str) -> bool {
    !goes_on(token.chars().next(), before.chars().rev())
}

/// Whether `token` is over where the text `after` starts.
pub(super) fn ends_before(token: &str, after: &str) -> bool {
    !goes_on(token.chars().next_back(), after.chars())
}
