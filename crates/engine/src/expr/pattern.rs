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
    while let Some((character, after)) = split_first(rest) {
        rest = after;
        match character {
            '\\' => rest = translate_escape(rest, &mut translated),
            '[' => rest = translate_class(rest, &mut translated),
            '{' if !starts_with_count(rest) => translated.push_str(r"\{"),
            _ => translated.push(character),
        }
    }
    translated
}

/// Whether `text` starts with something like `2,5}`. Before anything else, a `{` is just itself.
///
/// RE2 would also take a slip such as `{,5}` for text, and the rule would silently never match.
fn starts_with_count(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',' || c == ' ');
    rest.len() < text.len() && rest.starts_with('}')
}

/// Translates the class whose `[` came before `text`, and gives what follows it.
fn translate_class<'p>(text: &'p str, translated: &mut String) -> &'p str {
    translated.push('[');
    let mut rest = text;
    if let Some(after) = rest.strip_prefix('^') {
        translated.push('^');
        rest = after;
    }
    // At the start of a class, a `]` is a member and does not end it.
    rest = translate_member(rest, translated);
    while !rest.is_empty() {
        if let Some(after) = rest.strip_prefix(']') {
            translated.push(']');
            return after;
        }
        rest = translate_member(rest, translated);
    }
    rest
}

/// Translates the character, range or set with which `text` starts, inside a class.
fn translate_member<'p>(text: &'p str, translated: &mut String) -> &'p str {
    const SETS: [char; 8] = ['d', 'D', 'w', 'W', 's', 'S', 'p', 'P'];
    if let Some((name, after)) = text.strip_prefix('[').and_then(named_class) {
        translated.push_str(&format!("[:{name}:]"));
        return after;
    }
    let is_set = text
        .strip_prefix('\\')
        .is_some_and(|escape| escape.starts_with(SETS));
    let rest = translate_character(text, translated);
    match rest.strip_prefix('-') {
        Some(end) if !is_set && !end.starts_with(']') => {
            translated.push('-');
            translate_character(end, translated)
        }
        _ => rest,
    }
}

/// RE2 has no nested classes, and no `--`, `&&` or `~~` between them. So signs are escaped.
fn translate_character<'p>(text: &'p str, translated: &mut String) -> &'p str {
    match split_first(text) {
        Some(('\\', rest)) => translate_escape(rest, translated),
        Some((character, rest)) => {
            translated.push_str(&regex::escape(&character.to_string()));
            rest
        }
        None => text,
    }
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
        'p' | 'P' | 'x' | 'u' | 'U' => return translate_argument(letter, rest, translated),
        _ => translated.extend(['\\', letter]),
    }
    rest
}

/// Translates an escape such as `\p{Greek}`, `\pL` or `\x41`, where `text` follows its `letter`.
fn translate_argument<'p>(letter: char, text: &'p str, translated: &mut String) -> &'p str {
    let braced = text.strip_prefix('{').and_then(|rest| rest.split_once('}'));
    let length = match letter {
        'x' => 2,
        'u' => 4,
        'U' => 8,
        _ => 1,
    };
    let (argument, rest) = braced
        .or_else(|| text.split_at_checked(length))
        .unwrap_or(("", text));
    translated.push_str(&match (letter, argument.strip_prefix('^')) {
        ('p', Some(name)) => format!(r"\P{{{name}}}"),
        ('P', Some(name)) => format!(r"\p{{{name}}}"),
        _ => format!(r"\{letter}{{{argument}}}"),
    });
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
        (r"^[+--]+$", "+,-", true),
        (r"^[--/]+$", "-./", true),
        (r"^[a-c--e]$", "B", true),
        (r"^[]-a]+$", "]^a", true),
        (r"^[\w-.]+$", "a-.", true),
        (r"^[\x41-\x43-]+$", "B-", true),
        (r"^\${a}b{1, 2}c{2}d{1,}$", "${a}bbccd", true),
        (r"^\p{^L}\P{^L}\pL\x{e9}$", "1ab\u{e9}", true),
        (r"^\<b\>$", "<b>", true),
        (r"^\Qa.\d\E+$", r"a.\dd", true),
    ] {
        let is_match = compile_pattern(pattern).unwrap().is_match(text);
        assert_eq!(is_match, expected, "{pattern} on {text}");
    }
}

#[test]
fn a_count_without_its_least_is_an_error() {
    assert!(compile_pattern("a{,2}").is_err());
}
