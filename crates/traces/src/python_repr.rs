//! Reading Python's `repr` of plain data, which some instrumentation writes in place of JSON.
//!
//! The two differ only in their strings and in three words, so the text is translated to JSON.

use std::str::Chars;

use assay_engine::json::{Json, write_string};

/// Python's words, each with JSON's.
const WORDS: [(&str, &str); 3] = [("True", "true"), ("False", "false"), ("None", "null")];

/// The value that `text` stands for. `None` if JSON has no such value.
pub(crate) fn parse(text: &str) -> Option<Json> {
    let mut json = Vec::new();
    let mut chars = text.chars();
    loop {
        if let Some(word) = take_word(&mut chars) {
            json.extend(word.bytes());
        }
        match chars.next() {
            None => return Json::parse(&json).ok(),
            Some(quote @ ('\'' | '"')) => write_string(&take_string(&mut chars, quote)?, &mut json),
            Some(other) => json.push(u8::try_from(other).ok()?),
        }
    }
}

/// The dictionary or list that `text` stands for, if it is one and is not JSON already.
pub(crate) fn parse_collection(text: &str) -> Option<Json> {
    if !text.starts_with(['{', '[']) || Json::parse(text.as_bytes()).is_ok() {
        return None;
    }
    parse(text)
}

/// The string whose literal `text` starts with.
pub(crate) fn leading_string(text: &str) -> Option<String> {
    let mut chars = text.chars();
    let quote = chars.next().filter(|first| matches!(first, '\'' | '"'))?;
    take_string(&mut chars, quote)
}

/// Takes one of Python's words, if one comes next, and gives JSON's.
fn take_word(chars: &mut Chars) -> Option<&'static str> {
    for (python, json) in WORDS {
        if let Some(rest) = chars.as_str().strip_prefix(python) {
            *chars = rest.chars();
            return Some(json);
        }
    }
    None
}

/// Takes what follows an opening quote, up to and with the closing one.
fn take_string(chars: &mut Chars, quote: char) -> Option<String> {
    let mut text = String::new();
    loop {
        match chars.next()? {
            end if end == quote => return Some(text),
            '\\' => text.push(take_escape(chars)?),
            other => text.push(other),
        }
    }
}

/// Takes what follows a backslash.
fn take_escape(chars: &mut Chars) -> Option<char> {
    match chars.next()? {
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        'x' => take_code_point(chars, 2),
        'u' => take_code_point(chars, 4),
        'U' => take_code_point(chars, 8),
        other => Some(other),
    }
}

fn take_code_point(chars: &mut Chars, hex_digits: usize) -> Option<char> {
    let digits: String = chars.take(hex_digits).collect();
    char::from_u32(u32::from_str_radix(&digits, 16).ok()?)
}
