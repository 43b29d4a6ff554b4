//! A value that is looked for in trusted text.

use memchr::memmem::Finder;

use super::{
    links::{authority, before_opening, rest_of_link, without_opening, without_port},
    passage::{ECHO, TRUSTED},
    tokens::{ends_before, is_untouched, push_folded, starts_after, unspaced_script},
};
use crate::{
    json::{Json, Number},
    meter::{Halt, Meter},
};

/// Scanning this much text costs one step.
const BYTES_PER_STEP: usize = 256;

/// A value, with what may stand around it where it occurs.
pub(crate) struct Needle {
    /// The ways in which it may be written.
    spellings: Vec<Finder<'static>>,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    /// Text that is never part of a link's target, as an e-mail address.
    Exact,
    /// Other text. It may be a link that was written without its opening.
    Word,
    /// It may be followed by zeros that add nothing.
    Number { has_fraction: bool },
    /// A link without its opening and its last `/`.
    Link { needs_opening: bool },
    /// The host of a link, without `www.`.
    Host { needs_opening: bool },
}

fn folded(text: &str) -> String {
    let mut folded = String::new();
    push_folded(text.trim(), &mut folded);
    folded
}

/// `1234567.5` as `1,234,567.5`.
fn with_commas(number: &str) -> String {
    let whole_length = number.find('.').unwrap_or(number.len());
    let mut grouped = String::new();
    for (index, character) in number.char_indices() {
        let follows_digit = grouped.ends_with(|c: char| c.is_ascii_digit());
        if follows_digit && index < whole_length && (whole_length - index).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(character);
    }
    grouped
}

impl Needle {
    fn new(spellings: &[&str], kind: Kind) -> Needle {
        let finders = spellings.iter().map(|text| Finder::new(text).into_owned());
        Needle {
            spellings: finders.collect(),
            kind,
        }
    }

    /// The needle for a string or a number as a whole.
    pub(crate) fn of(value: &Json) -> Needle {
        let text = folded(&value.to_plain());
        // Text such as `1e5` is more often an id than a number.
        let is_id = value.as_str().is_some() && text.contains('e');
        if !is_id && let Some(number) = Number::parse(&text).and_then(|number| number.to_decimal())
        {
            return Needle::of_number(&number.normalize().to_string());
        }
        let target = without_opening(&text);
        let host = authority(target.unwrap_or(&text));
        // Before an `@`, `www.` is part of a name.
        if host.contains('@') || host.is_empty() {
            return Needle::new(&[&text], Kind::Exact);
        }
        let is_bare_link =
            host.contains('.') && text.contains('/') && !text.contains(char::is_whitespace);
        if target.is_none() && !is_bare_link {
            return Needle::new(&[&text], Kind::Word);
        }
        let link = target.unwrap_or(&text);
        // A user who says "internal" has not named `http://internal`.
        let needs_opening = !host.contains('.');
        Needle::new(
            &[link.strip_suffix('/').unwrap_or(link)],
            Kind::Link { needs_opening },
        )
    }

    /// The needle for the host of `link`. Where parsers differ on the host, it is the whole link.
    pub(crate) fn of_host(link: &str) -> Needle {
        let text = folded(link);
        let host = without_port(authority(without_opening(&text).unwrap_or(&text)));
        if host.is_empty() || host.contains(['@', '\\', '%']) || host.contains(char::is_control) {
            return Needle::new(&[&text], Kind::Exact);
        }
        let needs_opening = !host.contains('.');
        Needle::new(&[host], Kind::Host { needs_opening })
    }

    fn of_number(plain: &str) -> Needle {
        let kind = Kind::Number {
            has_fraction: plain.contains('.'),
        };
        match with_commas(plain) {
            grouped if grouped == plain => Needle::new(&[plain], kind),
            grouped => Needle::new(&[plain, &grouped], kind),
        }
    }

    /// A text that is the same for all spellings of the value.
    pub(crate) fn identity(&self) -> Json {
        let spelling = self.spellings.first().map_or(&[][..], Finder::needle);
        let is_host = matches!(self.kind, Kind::Host { .. });
        Json::list([
            Json::from(is_host),
            String::from_utf8_lossy(spelling).as_ref().into(),
        ])
    }

    /// Whether one of the `passages`, which are joined, vouches for the value.
    pub(crate) fn is_vouched_for(&self, passages: &str, meter: &Meter) -> Result<bool, Halt> {
        let bytes = passages.as_bytes();
        let is_whole = |before: &str, token: &str, after: &str| self.is_whole(before, token, after);
        for spelling in &self.spellings {
            meter.spend(1 + bytes.len() / BYTES_PER_STEP)?;
            let mut from = 0;
            while let Some(found) = find(spelling, passages, from, is_whole, meter)? {
                let (before, after) = bytes.split_at(found);
                let start = memchr::memrchr(ECHO, before).unwrap_or(0);
                let passage_so_far = before.split_at(start).1;
                if let Some(echo_length) = memchr::memchr(TRUSTED, passage_so_far)
                    && let Some(echo) = passages.get(start..start + echo_length)
                    && !self.is_echoed_in(echo, meter)?
                {
                    return Ok(true);
                }
                // The call's own arguments held the value, so the rest of its passage says nothing.
                from = found + memchr::memchr(ECHO, after).unwrap_or(after.len());
            }
        }
        Ok(false)
    }

    /// A tool may take a value out of a path or a list that it was sent, so here a part is enough.
    fn is_echoed_in(&self, args: &str, meter: &Meter) -> Result<bool, Halt> {
        for spelling in &self.spellings {
            if find(spelling, args, 0, is_untouched, meter)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether `token` is the value, and not just a part of the text around it.
    fn is_whole(&self, before: &str, token: &str, after: &str) -> bool {
        let stands_alone = |after| starts_after(before, token) && ends_before(token, after);
        let opened = before_opening(before).is_some_and(|before| starts_after(before, token));
        match self.kind {
            Kind::Number { has_fraction } => {
                // `-5` and `.5` are other numbers.
                let is_changed = before.ends_with(['-', '−'])
                    || before.strip_suffix('.').is_some_and(|start| {
                        !start.ends_with(char::is_alphanumeric) && !start.ends_with('.')
                    });
                !is_changed && stands_alone(without_idle_zeros(after, has_fraction))
            }
            Kind::Word if opened => token.contains('.') && is_whole_link(token, after),
            Kind::Exact | Kind::Word => stands_alone(after),
            Kind::Link { needs_opening } => {
                (opened || (!needs_opening && starts_after(before, token)))
                    && is_whole_link(token, after)
            }
            Kind::Host { .. } if opened => {
                without_port(authority(link_remainder(token, after))).is_empty()
            }
            Kind::Host { needs_opening } => !needs_opening && stands_alone(after),
        }
    }
}

/// Where `spelling` first stands, at the offset `from` or later, so that `fits` holds of the text
/// before it, itself and the text after it.
fn find(
    spelling: &Finder,
    text: &str,
    mut from: usize,
    fits: impl Fn(&str, &str, &str) -> bool,
    meter: &Meter,
) -> Result<Option<usize>, Halt> {
    let length = spelling.needle().len();
    while let Some(offset) = text
        .as_bytes()
        .get(from..)
        .and_then(|rest| spelling.find(rest))
    {
        meter.spend(1 + length / BYTES_PER_STEP)?;
        let (before, rest) = text.split_at(from + offset);
        let (token, after) = rest.split_at(length);
        if fits(before, token, after) {
            return Ok(Some(before.len()));
        }
        from = before.len() + 1;
    }
    Ok(None)
}

fn without_idle_zeros(after: &str, has_fraction: bool) -> &str {
    match after.strip_prefix(".0") {
        _ if has_fraction => after.trim_start_matches('0'),
        Some(fraction) => fraction.trim_start_matches('0'),
        None => after,
    }
}

/// What belongs to the link of which `token` is the start. A sentence in a script without spaces
/// goes on right after a link.
fn link_remainder<'t>(token: &str, after: &'t str) -> &'t str {
    let script_of = |character: Option<char>| unspaced_script(character?);
    let next = script_of(after.chars().next());
    if after.starts_with('。') || (next.is_some() && next != script_of(token.chars().next_back()))
    {
        return "";
    }
    // No remainder that matters is longer, and a text without spaces must not be read again and again.
    const MAX_BYTES: usize = 300;
    rest_of_link(after.split_at(after.floor_char_boundary(MAX_BYTES)).0)
}

/// Whether nothing but a last `/` follows `token` in its link.
fn is_whole_link(token: &str, after: &str) -> bool {
    matches!(link_remainder(token, after), "" | "/")
}
