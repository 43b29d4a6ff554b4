//! Patterns for one name.

use glob::Pattern;

/// Whether `name` fits a pattern in which `*` stands for any run of characters, and no other
/// character is special.
pub fn matches_stars(pattern: &str, name: &str) -> bool {
    // Most patterns that are tried do not fit, and the first byte tells.
    if !pattern.starts_with('*') && pattern.bytes().next() != name.bytes().next() {
        return false;
    }
    let Some((prefix, after_prefix)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let (middle, suffix) = after_prefix.rsplit_once('*').unwrap_or(("", after_prefix));
    let Some(rest) = name.strip_prefix(prefix) else {
        return false;
    };
    let Some(mut rest) = rest.strip_suffix(suffix) else {
        return false;
    };
    // The earliest match of each part leaves the most room for the parts after it.
    for part in middle.split('*') {
        let Some((_, after)) = rest.split_once(part) else {
            return false;
        };
        rest = after;
    }
    true
}

/// The characters that make a word a glob.
pub(crate) const WILDCARDS: [char; 3] = ['*', '?', '['];

/// A pattern with `*`, `?` and `[…]`. `None` if it is malformed.
pub(crate) fn compile(glob: &str) -> Option<Pattern> {
    let mut text = String::new();
    for c in glob.replace("[^", "[!").chars() {
        // Inside a name, several stars mean no more than one.
        if c != '*' || !text.ends_with('*') {
            text.push(c);
        }
    }
    Pattern::new(&text).ok()
}

/// Whether a shell could expand `glob` to `name`. There, no wildcard matches a leading dot.
pub(crate) fn may_expand_to(glob: &str, name: &str) -> bool {
    /// Matching recurses at each star.
    const MAX_BYTES: usize = 255;
    if name.starts_with('.') && !glob.starts_with('.') {
        return false;
    }
    let has_named_class = glob.contains("[:");
    if has_named_class || glob.len() > MAX_BYTES {
        return true;
    }
    compile(glob).is_some_and(|pattern| pattern.matches(name))
}

#[test]
fn a_star_stands_for_any_run() {
    for (pattern, name, expected) in [
        ("*", "", true),
        ("read_*_secret", "read_db_secret", true),
        ("read_*_secret", "read_secret", false),
        ("*a*b*", "xaybz", true),
        ("*a*b*", "xbyaz", false),
        ("a?", "ab", false),
    ] {
        assert_eq!(
            matches_stars(pattern, name),
            expected,
            "{pattern} on {name}"
        );
    }
}
