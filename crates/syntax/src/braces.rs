//! Brace lists, as in `a.{js,ts}` and `{1..3}`. A backslash keeps the next character plain.

/// A word may stand for this many.
const MAX_WORDS: usize = 256;
/// Each opening brace costs a pass over the word.
const MAX_BRACES: usize = 32;
/// A longer word with a list in it is not expanded.
const MAX_BYTES: usize = 1024;

/// A list, with the text around it.
struct List<'a> {
    before: &'a str,
    items: Vec<String>,
    after: &'a str,
}

/// The words that `word` stands for, in order. `None` if they are too many, or too long.
pub(crate) fn expand(word: &str) -> Option<Vec<String>> {
    if unescaped(word).filter(|(_, c)| *c == '{').count() > MAX_BRACES {
        return None;
    }
    let mut words = Vec::new();
    let mut pending = vec![word.to_owned()];
    while let Some(word) = pending.pop() {
        match first_list(&word) {
            Some(_) if word.len() > MAX_BYTES => return None,
            Some(list) => {
                for item in list.items.iter().rev() {
                    pending.push([list.before, item, list.after].concat());
                    if words.len() + pending.len() > MAX_WORDS {
                        return None;
                    }
                }
            }
            None => words.push(word),
        }
    }
    Some(words)
}

/// Each character that is not escaped, with its place.
fn unescaped(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut is_escaped = false;
    text.char_indices().filter(move |(_, c)| {
        let counts = !is_escaped;
        is_escaped = counts && *c == '\\';
        counts
    })
}

fn first_list(word: &str) -> Option<List<'_>> {
    unescaped(word)
        .filter(|(_, c)| *c == '{')
        .find_map(|(start, _)| list_at(word, start))
}

/// The list that the brace at `start` opens, if it opens one.
fn list_at(word: &str, start: usize) -> Option<List<'_>> {
    let inside = word.get(start + 1..)?;
    let mut items = Vec::new();
    let mut item_start = 0;
    let mut depth = 0;
    for (place, c) in unescaped(inside) {
        match c {
            '{' => depth += 1,
            '}' if depth > 0 => depth -= 1,
            ',' if depth == 0 => {
                items.push(inside.get(item_start..place)?.to_owned());
                item_start = place + 1;
            }
            '}' => {
                let last = inside.get(item_start..place)?;
                if items.is_empty() {
                    items = sequence(last)?;
                } else {
                    items.push(last.to_owned());
                }
                return Some(List {
                    before: word.get(..start)?,
                    items,
                    after: inside.get(place + 1..)?,
                });
            }
            _ => {}
        }
    }
    None
}

/// The members of `1..5`, `01..10..2` or `a..e`, as far as the first that is one too many.
fn sequence(range: &str) -> Option<Vec<String>> {
    let (first, rest) = range.split_once("..")?;
    let (last, step) = rest.split_once("..").unwrap_or((rest, "1"));
    let step = step.parse::<i32>().ok()?.unsigned_abs().max(1);
    if let (Ok(from), Ok(to)) = (first.parse(), last.parse()) {
        let is_padded = |number: &str| {
            let digits = number.trim_start_matches('-');
            digits.len() > 1 && digits.starts_with('0')
        };
        let mut width = 0;
        if is_padded(first) || is_padded(last) {
            width = first.len().max(last.len()).min(MAX_BYTES);
        }
        let numbers = steps(from, to, step);
        return Some(numbers.map(|number| format!("{number:0width$}")).collect());
    }
    let (&[from], &[to]) = (first.as_bytes(), last.as_bytes()) else {
        return None;
    };
    if !from.is_ascii_alphabetic() || !to.is_ascii_alphabetic() {
        return None;
    }
    let letters = steps(from.into(), to.into(), step);
    Some(letters.map(|code| char::from(code as u8).into()).collect())
}

fn steps(from: i64, to: i64, step: u32) -> impl Iterator<Item = i128> {
    let count = (from.abs_diff(to) / u64::from(step)).min(MAX_WORDS as u64);
    let direction = if to < from { -1 } else { 1 };
    (0..=count).map(move |taken| i128::from(from) + direction * i128::from(taken * u64::from(step)))
}
