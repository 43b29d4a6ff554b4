//! The escapes of `$'…'`.

use std::{iter::Peekable, str::Chars};

use crate::shell::UNKNOWN;

/// The text that `escaped` stands for. A character that depends on the locale is unknown.
pub(super) fn decode(escaped: &str) -> String {
    let mut text = String::new();
    let mut chars = escaped.chars().peekable();
    while let Some(c) = chars.next() {
        if c != '\\' {
            text.push(c);
            continue;
        }
        if chars.peek().is_some_and(|next| next.is_digit(8)) {
            text.push(numbered(&mut chars, 8, 3));
            continue;
        }
        match chars.next().unwrap_or('\\') {
            'a' => text.push('\x07'),
            'b' => text.push('\x08'),
            'e' | 'E' => text.push('\x1b'),
            'f' => text.push('\x0c'),
            'n' => text.push('\n'),
            'r' => text.push('\r'),
            't' => text.push('\t'),
            'v' => text.push('\x0b'),
            'x' => text.push(numbered(&mut chars, 16, 2)),
            'u' => text.push(numbered(&mut chars, 16, 4)),
            'U' => text.push(numbered(&mut chars, 16, 8)),
            'c' => text.push(UNKNOWN),
            same @ ('\\' | '\'' | '"' | '?') => text.push(same),
            other => text.extend(['\\', other]),
        }
    }
    text
}

/// The character whose number comes next, in at most `length` digits.
fn numbered(chars: &mut Peekable<Chars>, radix: u32, length: usize) -> char {
    let mut digits = String::new();
    while digits.len() < length
        && let Some(digit) = chars.next_if(|c| c.is_digit(radix))
    {
        digits.push(digit);
    }
    match u8::from_str_radix(&digits, radix) {
        Ok(byte) if byte.is_ascii() => char::from(byte),
        _ => UNKNOWN,
    }
}
