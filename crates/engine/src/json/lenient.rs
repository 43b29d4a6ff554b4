//! Reading JSON as real tools write it: with a byte order mark, half of an emoji, `NaN` or a
//! repeated key.
//!
//! This is for what tools answer, never for what they are sent. Where the text gives no one value,
//! a number stands in that is too large for any expression to read. So a rule that needs that value
//! fails, and a rule that needs only the rest works.

use std::borrow::Cow;

use foldhash::HashMap;
use jiter::{Jiter, Peek};

use super::{Json, Number, Object, Text};

/// Stands for `NaN` and `Infinity`, and with a minus sign for `-Infinity`.
const NOT_FINITE: &str = "1e999999";
/// Stands for the value of a key that is repeated with different values.
const AMBIGUOUS: &str = "2e999999";

impl Json {
    /// What stands for a part of a result that JSON cannot hold. No expression can read it.
    pub fn unreadable() -> Json {
        Json::Number(Number::from_display(NOT_FINITE))
    }

    /// Whether this stands for `NaN` or an infinity.
    pub fn is_not_finite(&self) -> bool {
        self.as_number()
            .is_some_and(|number| number.as_str().trim_start_matches('-') == NOT_FINITE)
    }

    /// Whether this stands for the different values of a repeated key.
    pub fn is_ambiguous(&self) -> bool {
        self.as_number()
            .is_some_and(|number| number.as_str() == AMBIGUOUS)
    }

    /// The object, list or string that `text` is the JSON text of.
    pub(crate) fn in_text(text: &str) -> Option<Json> {
        let start = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if !start.starts_with(['{', '[', '"']) {
            return None;
        }
        Json::parse_lenient(start.as_bytes()).ok()
    }

    /// The same, where `text` may also hold several objects or lists in a row, as JSON Lines do.
    pub(crate) fn all_in_text(text: &str) -> Option<Vec<Json>> {
        if let Some(only) = Json::in_text(text) {
            return Some(vec![only]);
        }
        let mut values = Vec::new();
        let mut rest = text.trim();
        while rest.starts_with(['{', '[']) {
            let mut tokens = Jiter::new(rest.as_bytes()).with_allow_inf_nan();
            tokens.next_skip().ok()?;
            let (value, after) = rest.split_at_checked(tokens.current_index())?;
            values.push(Json::in_text(value)?);
            rest = after.trim_start();
        }
        if values.is_empty() || !rest.is_empty() {
            return None;
        }
        Some(values)
    }

    /// What is inside `{"result": …}`, with JSON text decoded. The Python MCP SDK wraps so whatever
    /// a tool returns that is no object.
    pub(crate) fn inside_result(&self) -> Option<Json> {
        let [(key, inner)] = self.members() else {
            return None;
        };
        let decoded = inner.as_str().and_then(Json::in_text);
        (key == "result").then(|| decoded.unwrap_or_else(|| inner.clone()))
    }

    /// Whether `test` holds of this value, or of any inside it.
    pub fn any_part(&self, test: &impl Fn(&Json) -> bool) -> bool {
        let items = self.as_array().unwrap_or_default().iter();
        let mut parts = items.chain(self.members().iter().map(|(_, member)| member));
        test(self) || parts.any(|part| part.any_part(test))
    }

    /// `text` with this value added to the list that the keys of `path` lead to. Every other byte
    /// stays, so nothing that a lenient reading would change is lost.
    pub fn append_within(&self, text: &[u8], path: &[&str]) -> Option<Vec<u8>> {
        let mended = mend(text);
        let mut tokens = Jiter::new(&mended).with_allow_inf_nan();
        for key in path {
            let mut found = tokens.next_object().ok()??;
            while found != *key {
                tokens.next_skip().ok()?;
                found = tokens.next_key().ok()??;
            }
        }
        if tokens.peek().ok()? != Peek::Array {
            return None;
        }
        tokens.next_skip().ok()?;
        let (before, closing) = text.split_at_checked(tokens.current_index() - 1)?;
        let mut extended = before.to_vec();
        if !before.trim_ascii_end().ends_with(b"[") {
            extended.push(b',');
        }
        self.write(&mut extended);
        extended.extend(closing);
        Some(extended)
    }
}

/// The number that `token` is, or else the one that stands for it.
pub(super) fn number(token: &[u8]) -> Number {
    match token {
        b"NaN" | b"Infinity" => Number::from_display(NOT_FINITE),
        b"-Infinity" => Number::from_display(format_args!("-{NOT_FINITE}")),
        _ => Number::from_token(token),
    }
}

/// The object with each key once.
pub(super) fn merge_repeated_keys(object: &Object) -> Object {
    let mut members: Vec<(Text, Json)> = Vec::new();
    let mut positions = HashMap::default();
    for (key, value) in object.members() {
        let position = *positions.entry(key).or_insert(members.len());
        match members.get_mut(position) {
            None => members.push((key.clone(), value.clone())),
            Some((_, earlier)) if earlier == value => {}
            Some((_, earlier)) => *earlier = Json::Number(Number::from_display(AMBIGUOUS)),
        }
    }
    Object::new(members.into_iter())
}

/// `text` with spaces for a byte order mark, and `\ufffd` for each half of a surrogate pair that
/// stands alone. Both are as long as what they replace, so offsets stay right.
pub(super) fn mend(text: &[u8]) -> Cow<'_, [u8]> {
    const BOM: &[u8] = "\u{feff}".as_bytes();
    const ESCAPE_BYTES: usize = r"\ufffd".len();
    let mut mended = Cow::Borrowed(text);
    let mut overwrite = |start: usize, new: &[u8]| {
        mended
            .to_mut()
            .splice(start..start + new.len(), new.iter().copied());
    };
    if text.trim_ascii_start().starts_with(BOM) {
        overwrite(text.len() - text.trim_ascii_start().len(), b"   ");
    }
    let mut position = 0;
    while let Some(byte) = text.get(position) {
        if *byte != b'\\' {
            position += 1;
            continue;
        }
        let following = escaped_unit(text, position + ESCAPE_BYTES);
        position += match (escaped_unit(text, position), following) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => 2 * ESCAPE_BYTES,
            (Some(0xd800..0xe000), _) => {
                overwrite(position, br"\ufffd");
                ESCAPE_BYTES
            }
            // The next byte is skipped too, since it may be an escaped backslash.
            _ => 2,
        };
    }
    mended
}

/// The UTF-16 unit that a `\u` escape at `start` gives.
fn escaped_unit(text: &[u8], start: usize) -> Option<u16> {
    let digits = text.get(start..)?.strip_prefix(br"\u")?.get(..4)?;
    u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_tools_write_is_read() {
        for (text, expected) in [
            ("\u{feff}{\"a\": 1}", r#"{"a":1}"#),
            (r#""cut \ud83d""#, "\"cut \u{fffd}\""),
            (
                r#""\ude00\ud83d\ud83d\ude00""#,
                "\"\u{fffd}\u{fffd}\u{1f600}\"",
            ),
            (r#"["\\ud83d", NaN]"#, r#"["\\ud83d",1e999999]"#),
            ("[Infinity, -Infinity, -1]", "[1e999999,-1e999999,-1]"),
            (r#"{"a":1,"b":2,"a":1.0}"#, r#"{"a":1,"b":2}"#),
            (r#"{"a":1,"a":2,"a":1}"#, r#"{"a":2e999999}"#),
        ] {
            assert!(Json::parse(text.as_bytes()).is_err(), "{text}");
            let read = Json::parse_lenient(text.as_bytes()).unwrap();
            assert_eq!(read.to_text(), expected);
        }
    }

    #[test]
    fn appending_keeps_every_other_byte() {
        for (text, expected) in [
            (
                r#"{"n": NaN, "r": {"c": [ ]}}"#,
                Some(r#"{"n": NaN, "r": {"c": [ true]}}"#),
            ),
            (
                r#"{"r": {"c": ["\ud83d", []] }}"#,
                Some(r#"{"r": {"c": ["\ud83d", [],true] }}"#),
            ),
            (r#"{"r": {"c": null}}"#, None),
            (r#"{"r": {}}"#, None),
        ] {
            let appended = Json::Bool(true).append_within(text.as_bytes(), &["r", "c"]);
            assert_eq!(appended.as_deref(), expected.map(str::as_bytes));
        }
    }
}
