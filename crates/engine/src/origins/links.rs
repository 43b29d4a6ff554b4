//! Finding the links in text, and their parts.

/// What a link starts with. None of it counts when two are compared.
const SCHEMES: [&str; 2] = ["https://", "http://"];
const WWW: &str = "www.";

/// What may follow a link in a sentence, or close the brackets and emphasis around it.
const CLOSING: [char; 14] = [
    '.', ',', ';', ':', '!', '?', '\'', '"', ')', ']', '}', '*', '_', '`',
];

/// Whether no link runs across this character.
fn ends_link(character: char) -> bool {
    character.is_whitespace()
        || character.is_control()
        || matches!(
            character,
            '<' | '>' | '“' | '”' | '‘' | '’' | '«' | '»' | '…'
        )
        || matches!(
            character,
            '、' | '，' | '；' | '！' | '（' | '）' | '「' | '」'
        )
}

/// The start of `text` that belongs to a link which has begun before it or with it.
pub(super) fn rest_of_link(text: &str) -> &str {
    let mut characters = text.char_indices();
    // In Markdown, `](` parts a link's label from its target.
    let end = characters.find(|(index, character)| {
        ends_link(*character) || text.split_at(*index).1.starts_with("](")
    });
    let (run, _) = text.split_at(end.map_or(text.len(), |(index, _)| index));
    run.trim_end_matches(|character| CLOSING.contains(&character) || character == '。')
}

fn strip_ignoring_case<'t>(text: &'t str, prefix: &str) -> Option<&'t str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

/// `link` without its scheme and `www.`. `None` if it starts with neither.
pub(super) fn without_opening(link: &str) -> Option<&str> {
    let after_scheme = SCHEMES
        .iter()
        .find_map(|scheme| strip_ignoring_case(link, scheme));
    strip_ignoring_case(after_scheme.unwrap_or(link), WWW).or(after_scheme)
}

/// `text` without the scheme and `www.` at its end. `None` if it ends with neither.
pub(super) fn before_opening(text: &str) -> Option<&str> {
    let before_www = text.strip_suffix(WWW);
    let rest = before_www.unwrap_or(text);
    let before_scheme = SCHEMES.iter().find_map(|scheme| rest.strip_suffix(scheme));
    before_scheme.or(before_www)
}

/// The part of a link, without its opening, that says where it leads.
pub(super) fn authority(link: &str) -> &str {
    link.split(['/', '?', '#']).next().unwrap_or(link)
}

/// An authority without its port.
pub(super) fn without_port(authority: &str) -> &str {
    match authority.rsplit_once(':') {
        Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => host,
        _ => authority,
    }
}

/// Each `http(s)://` or `www.` link in `text`, less closing punctuation.
pub(crate) fn links_in(text: &str) -> Vec<&str> {
    let mut links = Vec::new();
    let mut searched_until = 0;
    for (start, _) in text.match_indices(['h', 'H', 'w', 'W']) {
        let (before, rest) = text.split_at(start);
        // As in "awww.".
        let is_in_word =
            rest.starts_with(['w', 'W']) && before.ends_with(|c: char| c.is_ascii_alphanumeric());
        if start < searched_until || is_in_word || without_opening(rest).is_none() {
            continue;
        }
        let link = rest_of_link(rest);
        searched_until = start + link.len();
        if without_opening(link).is_some_and(|target| !target.is_empty()) {
            links.push(link);
        }
    }
    links
}
