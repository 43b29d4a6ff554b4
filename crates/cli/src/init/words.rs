//! The words in the names of tools and arguments, which are all that says what they are for.

/// A tool with one of these in its name, and no verb of writing before it, is taken to change nothing.
const READ_VERBS: &[&str] = &[
    "browse",
    "calculate",
    "check",
    "count",
    "describe",
    "fetch",
    "find",
    "get",
    "glob",
    "grep",
    "inspect",
    "list",
    "load",
    "look",
    "lookup",
    "query",
    "read",
    "retrieve",
    "search",
    "show",
    "think",
    "validate",
    "verify",
    "view",
];
const WRITE_VERBS: &[&str] = &[
    "add", "append", "book", "cancel", "create", "delete", "edit", "insert", "mark", "modify",
    "post", "remove", "send", "set", "update", "write",
];

/// The words of `getOrder`, `get_order` or `get-order`, in lower case.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for character in name.chars() {
        if character.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(character.to_lowercase());
        previous = character;
    }
    let words = spaced.split(|character: char| !character.is_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

fn is_among(word: &str, nouns: &[&str]) -> bool {
    nouns.contains(&word)
        || word
            .strip_suffix('s')
            .is_some_and(|one| nouns.contains(&one))
}

/// Whether some word of `name` is one of these nouns, or its plural.
pub(super) fn has_word(name: &str, nouns: &[&str]) -> bool {
    words(name).iter().any(|word| is_among(word, nouns))
}

/// Whether the last word of `name` is one of these nouns, or its plural.
pub(super) fn last_word_is(name: &str, nouns: &[&str]) -> bool {
    words(name).last().is_some_and(|word| is_among(word, nouns))
}

/// Whether a tool is taken to change something. One whose name does not say is.
pub(super) fn is_write(tool: &str) -> bool {
    let words = words(tool);
    // `get_or_create` may write, though it starts like a read.
    for pair in words.windows(2) {
        if let [joiner, verb] = pair
            && ["or", "and"].contains(&joiner.as_str())
            && WRITE_VERBS.contains(&verb.as_str())
        {
            return true;
        }
    }
    for word in words {
        if WRITE_VERBS.contains(&word.as_str()) {
            return true;
        }
        if READ_VERBS.contains(&word.as_str()) {
            return false;
        }
    }
    true
}

/// Whether an argument's name says that it picks out a record, as `order_id` or `flightNumber` does.
pub(super) fn is_id(field: &str) -> bool {
    last_word_is(field, &["id", "uuid", "sku"])
        || (last_word_is(field, &["number"]) && words(field).len() > 1)
}
