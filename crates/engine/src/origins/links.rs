//! Finding the links in text, and their parts.

/// What a link starts with. None of it counts when two are compared.
const SCHEMES: [&str; 2] = ["https://", "http://"];
const WWW: &str = "www.";

/// What may follow a link in a sentence, or close the brackets and emphasis around it.
const CLOSING: &str = ".,;:!?'\")]}*_`|([。";
/// Punctuation that is written without spaces around it, and that no link in prose holds.
const TYPOGRAPHIC: &str = "“”‘’«»…—、，；！（）「」。";
/// A link that follows one of these is another link, and no part of the one before.
const SEPARATORS: &str = ",;|\"'()[]*";

fn is_blank(character: char) -> bool {
    character.is_whitespace() || character.is_control() || matches!(character, '<' | '>')
}

/// Whether a link that has come as far as `before` is over where `after` starts.
fn is_break(before: &str, after: &str) -> bool {
    after.starts_with(|first| TYPOGRAPHIC.contains(first))
        // In Markdown, these part a link's label from its target, and the target from what follows.
        || after.starts_with("](")
        || (after.starts_with(')') && !before.contains('('))
        || (before.ends_with(|last| SEPARATORS.contains(last)) && without_opening(after).is_some())
}

/// Whether a parser that does not stop where `after` starts could be led to another host.
fn could_change_host(after: &str) -> bool {
    // The next link answers for itself.
    let end = after.char_indices().find(|&(index, next)| {
        is_blank(next) || next == '/' || link_target_at(after, index).is_some()
    });
    let run = end.map_or(after, |(index, _)| after.split_at(index).0);
    let has_label_after = |dot: char| {
        let mut labels = run.split(dot).skip(1);
        labels.any(|label| label.starts_with(|first: char| first.is_ascii_alphanumeric()))
    };
    run.contains('@') || has_label_after('.') || has_label_after('。')
}

/// The start of `text` that belongs to a link. `text` follows the link's opening, or a part of it.
pub(super) fn rest_of_link(text: &str) -> &str {
    let mut is_in_authority = true;
    let mut is_doubtful = false;
    // Only what follows the last `)` says whether a bracket is open.
    let mut after_bracket = 0;
    let mut end = text.len();
    for (index, character) in text.char_indices() {
        let (before, after) = text.split_at(index);
        if !is_doubtful && is_break(before.split_at(after_bracket).1, after) {
            is_doubtful = is_in_authority && could_change_host(after);
            if !is_doubtful {
                end = index;
                break;
            }
        }
        if is_blank(character) {
            end = index;
            break;
        }
        is_in_authority &= !matches!(character, '/' | '?' | '#');
        if character == ')' {
            after_bracket = index;
        }
    }
    text.split_at(end)
        .0
        .trim_end_matches(|last| CLOSING.contains(last))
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

/// The text after the opening of the link that starts at `start`, if one does.
fn link_target_at(text: &str, start: usize) -> Option<&str> {
    let (before, rest) = text.split_at(start);
    // As in "awww.", or after the scheme that it belongs to.
    let is_continued = rest.starts_with(['w', 'W'])
        && (before.ends_with(|last: char| last.is_ascii_alphanumeric()) || before.ends_with("://"));
    if is_continued {
        return None;
    }
    let target = without_opening(rest)?;
    // A browser skips these.
    Some(target.trim_start_matches(['\t', '\n', '\r']))
}

/// Where each link starts, and the text after its opening. One may start inside another.
fn openings(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.match_indices(['h', 'H', 'w', 'W'])
        .filter_map(|(start, _)| Some((start, link_target_at(text, start)?)))
}

/// The link of `text` from `start` to the end of `part`, which is the beginning of `target`.
fn link_up_to<'t>(text: &'t str, start: usize, target: &str, part: &str) -> &'t str {
    let end = text.len() - target.len() + part.len();
    text.get(start..end).unwrap_or(text)
}

/// Each `http(s)://` or `www.` link in `text`, less closing punctuation.
pub(crate) fn links_in(text: &str) -> Vec<&str> {
    let mut links = Vec::new();
    let mut searched_until = 0;
    for (start, target) in openings(text) {
        if start < searched_until {
            continue;
        }
        let rest = rest_of_link(target);
        if !rest.is_empty() {
            let link = link_up_to(text, start, target, rest);
            searched_until = start + link.len();
            links.push(link);
        }
    }
    links
}

/// The same as far as their hosts and ports, with the links that stand inside other links.
pub(crate) fn sites_in(text: &str) -> Vec<&str> {
    /// No host is longer, and a text of nothing but openings must not be read again and again.
    const MAX_BYTES: usize = 300;
    let mut sites = Vec::new();
    for (start, target) in openings(text) {
        let (near, _) = target.split_at(target.floor_char_boundary(MAX_BYTES));
        let mut site = authority(rest_of_link(near));
        // What is not seen may hold an `@`, and the real host after it.
        if near.len() < target.len() && !near.contains(|next| is_blank(next) || next == '/') {
            site = near;
        }
        if !site.is_empty() {
            sites.push(link_up_to(text, start, target, site));
        }
    }
    sites
}
