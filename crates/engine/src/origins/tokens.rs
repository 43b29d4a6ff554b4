//! Where a token ends, and which texts are the same but for letter case.

/// Each of these is part of a token if a letter or digit lies beyond it.
const JOINERS: [char; 6] = ['.', '_', '-', '@', '+', '/'];

/// The scripts that are written without spaces, and Korean, which joins its particles to any word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Script {
    Han,
    Hangul,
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
        0xac00..=0xd7af => Script::Hangul,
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

/// Whether `token` goes on into `outward`, the characters that lead away from its `edge`.
fn goes_on(token: &str, edge: char, mut outward: impl Iterator<Item = char>) -> bool {
    /// Enough for `/../` and `--`. A longer run is a line that someone has drawn.
    const MAX_JOINERS: usize = 4;
    let Some(neighbour) = outward.next() else {
        return false;
    };
    if matches!(neighbour, ',' | '\'') && edge.is_ascii_digit() {
        return outward.next().is_some_and(|beyond| beyond.is_ascii_digit());
    }
    let joins =
        |character| JOINERS.contains(&character) || (character == '\\' && token.contains('\\'));
    let mut joiners = String::new();
    let mut beyond = Some(neighbour);
    while let Some(joiner) = beyond.filter(|next| joins(*next) && joiners.len() < MAX_JOINERS) {
        joiners.push(joiner);
        beyond = outward.next();
    }
    let is_ellipsis = joiners.len() > 1 && joiners.chars().all(|joiner| joiner == '.');
    !is_ellipsis && beyond.is_some_and(|beyond| continues(beyond, edge))
}

/// Whether `token` starts anew after the text `before`.
pub(super) fn starts_after(before: &str, token: &str) -> bool {
    let Some(first) = token.chars().next() else {
        return true;
    };
    // `/tmp` is not in `~/tmp`, nor `./a` in `../a`, nor `brien@b.com` in `o'brien@b.com`.
    let is_in_path = token.starts_with(['/', '.']) && before.ends_with(['.', '~']);
    let before_apostrophe = before.strip_suffix('\'');
    let is_in_name = before_apostrophe.is_some_and(|name| name.ends_with(char::is_alphabetic))
        && token.contains('@');
    !is_in_path && !is_in_name && !goes_on(token, first, before.chars().rev())
}

/// Whether `token` is over where the text `after` starts.
pub(super) fn ends_before(token: &str, after: &str) -> bool {
    let last = token.chars().next_back();
    last.is_none_or(|last| !goes_on(token, last, after.chars()))
}

/// Whether no letter or digit touches `token`, whatever joins it to the text around it.
pub(super) fn is_untouched(before: &str, token: &str, after: &str) -> bool {
    let touches = |neighbour: Option<char>, edge: Option<char>| {
        neighbour
            .zip(edge)
            .is_some_and(|(neighbour, edge)| edge.is_alphanumeric() && continues(neighbour, edge))
    };
    !touches(before.chars().next_back(), token.chars().next())
        && !touches(after.chars().next(), token.chars().next_back())
}
