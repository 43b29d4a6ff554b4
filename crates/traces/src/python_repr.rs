//! Reading Python's `repr` of plain data, which some instrumentation writes in place of JSON.
//!
//! The two differ only in their strings and in three words, so the text is translated to JSON.

use std::str::Chars;

use assay_engine::json::{Json, write_string};

/// Python's words, each with JSON's.
const WORDS: [(&str, &str); 3] = [("True", "true"), ("False", "false"), ("None", "null")];

/// The value that `text` stands for. `None` if JSON has no such value.
pub(crate) fn parse(text: &str) -> Option<Json> {
    Json::parse(&translate(text)?).ok()
}

/// The result that `text` stands for, if it is a dictionary or a list and is not JSON already. A part
/// such as a date or an object is one that no expression can read.
pub fn parse_result(text: &str) -> Option<Json> {
    // Prose may stand in brackets too, so only what starts with a dictionary is read in part.
    if !text.trim_start_matches('[').starts_with("{'") {
        return parse_collection(text);
    }
    Json::parse_lenient(&translate(text)?).ok()
}

/// JSON for the same value, with `NaN` for each part that it cannot hold.
fn translate(text: &str) -> Option<Vec<u8>> {
    let mut json = Vec::new();
    let mut chars = text.chars();
    loop {
        if let Some(word) = take_word(&mut chars) {
            json.extend(word.bytes());
        }
        let is_in_number = json.last().is_some_and(u8::is_ascii_digit);
        let rest = chars.clone();
        match chars.next() {
            None => return Some(json),
            Some(quote @ ('\'' | '"')) => write_string(&take_string(&mut chars, quote)?, &mut json),
            Some(c) if matches!(c, '<' | '(') || (c.is_alphabetic() && !is_in_number) => {
                chars = after_object(rest)?;
                json.pop_if(|last| *last == b'-');
                json.extend(b"NaN");
            }
            Some(other) => json.push(u8::try_from(other).ok()?),
        }
    }
}

/// What follows a part like `date(2026, 1, 1)`, `b'x'` or `<Order object at 0x1>`.
fn after_object(mut chars: Chars) -> Option<Chars> {
    let mut depth = 0_usize;
    loop {
        let rest = chars.clone();
        match chars.next()? {
            ',' | '}' | ']' if depth == 0 => return Some(rest),
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' => depth = depth.checked_sub(1)?,
            quote @ ('\'' | '"') => drop(take_string(&mut chars, quote)?),
            _ => {}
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
        let text = chars.as_str();
        if let Some(rest) = text.strip_prefix(python).or(text.strip_prefix(json))
            && !rest.starts_with(char::is_alphanumeric)
        {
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
