//! The patterns of `matches()`, which CEL defines as those of RE2.
//!
//! The `regex` crate reads a few things in another way. Above all its `\d`, `\w`, `\s` and `\b`
//! take in all of Unicode, so `^\w+$` would pass a Cyrillic look-alike of `admin`.

use regex::Regex;

/// Compiles a regular expression, or says in one line what is wrong with it.
pub(crate) fn compile_pattern(pattern: &str) -> Result<Regex, String> {
    Regex::new(&translate(pattern)).map_err(|error| {
        let report = error.to_string();
        let cause = report.lines().last().unwrap_or("");
        format!("not a valid pattern: {cause}")
    })
}

/// An RE2 pattern in the syntax of the `regex` crate.
fn translate(pattern: &str) -> String {
    let mut translated = String::new();
    let mut rest = pattern;
    let mut is_in_class = false;
    while let Some((character, after)) = split_first(rest) {
        rest = after;
        match character {
            '\\' => rest = translate_escape(rest, &mut translated),
            '[' if !is_in_class => {
                is_in_class = true;
                translated.push('[');
                // At the start of a class, a `]` is a member and does not end it.
                for leading in ['^', ']'] {
                    if let Some(after) = rest.strip_prefix(leading) {
                        translated.push(leading);
                        rest = after;
                    }
                }
            }
            '[' if let Some((name, after)) = named_class(rest) => {
                translated += &format!("[:{name}:]");
                rest = after;
            }
            // RE2 has no nested classes, and no `&&` or `~~` between them.
            '[' | '&' | '~' if is_in_class => translated.extend(['\\', character]),
            ']' => {
                is_in_class = false;
                translated.push(']');
            }
            _ => translated.push(character),
        }
    }
    translated
}

/// Translates the escape whose backslash came before `text`, and gives what follows it.
fn translate_escape<'p>(text: &'p str, translated: &mut String) -> &'p str {
    let Some((letter, rest)) = split_first(text) else {
        translated.push('\\');
        return text;
    };
    match letter {
        'd' => translated.push_str("[0-9]"),
        'D' => translated.push_str("[^0-9]"),
        'w' => translated.push_str("[0-9A-Za-z_]"),
        'W' => translated.push_str("[^0-9A-Za-z_]"),
        's' => translated.push_str(r"[\t\n\f\r\x20]"),
        'S' => translated.push_str(r"[^\t\n\f\r\x20]"),
        'b' => translated.push_str(r"(?-u:\b)"),
        'B' => translated.push_str(r"(?-u:\B)"),
        // To the `regex` crate, these would be the ends of a word.
        '<' | '>' => translated.push(letter),
        'Q' => {
            let (quoted, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
            translated.push_str(&regex::escape(quoted));
            return after;
        }
        _ => translated.extend(['\\', letter]),
    }
    rest
}

/// The name in `[:alpha:]` and what follows it, where `text` starts after the `[`.
fn named_class(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = text.strip_prefix(':')?.split_once(':')?;
    Some((name, rest.strip_prefix(']')?))
}

fn split_first(text: &str) -> Option<(char, &str)> {
    let mut characters = text.chars();
    Some((characters.next()?, characters.as_str()))
}

#[test]
fn patterns_mean_what_they_do_in_re2() {
    for (pattern, text, expected) in [
        (r"^\w+$", "admin_1", true),
        (r"^\w+$", "\u{430}dmin", false),
        (r"^[\w.]+$", "caf\u{e9}", false),
        (r"^[^\W]$", "\u{e9}", false),
        (r"^\W$", "\u{e9}", true),
        (r"^\d$", "\u{ff11}", false),
        (r"^\D$", "\u{ff11}", true),
        (r"\s", "\u{a0}\u{b}", false),
        (r"^\S\s$", "\u{a0} ", true),
        (r"\bDROP\b", "\u{6267}DROP x", true),
        (r"\BROP", "\u{6267}ROP", false),
        (r"^\p{L}+$", "caf\u{e9}", true),
        (r"^\\d$", r"\d", true),
        (r"^[]\d]+$", "]1", true),
        (r"^[^]a]$", "]", false),
        (r"^[[:alpha:]&]+$", "a&", true),
        (r"^[a&&b[]+$", "a&b[", true),
        (r"^\<b\>$", "<b>", true),
        (r"^\Qa.\d\E+$", r"a.\dd", true),
    ] {
        let is_match = compile_pattern(pattern).unwrap().is_match(text);
        assert_eq!(is_match, expected, "{pattern} on {text}");
    }
}
