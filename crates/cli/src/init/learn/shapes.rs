//! The shape of an id, as a pattern that all recorded values have.
//!
//! A pattern that is too tight refuses the next real id. So a run of digits may have any length,
//! and a prefix is spelt out only if enough conversations show it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use assay_engine::json::Text;

use super::support::Support;

/// Fewer values than this say little about those to come.
const MIN_DISTINCT_VALUES: usize = 3;
const MAX_PREFIXES: usize = 4;
const MAX_RUNS: usize = 8;
/// The characters besides letters and digits that an id with a shape may hold.
const MARKS: &str = "_-#:./";

/// The values that ids of one name have had.
#[derive(Default)]
pub(super) struct Ids {
    distinct: HashSet<Text>,
    /// What comes before the digits at the end.
    prefixes: BTreeMap<String, Support>,
}

impl Ids {
    pub(super) fn note(&mut self, value: &Text, conversation: usize) {
        self.distinct.insert(value.clone());
        if self.prefixes.len() <= MAX_PREFIXES {
            let prefix = value.trim_end_matches(|c: char| c.is_ascii_digit());
            self.prefixes
                .entry(prefix.to_owned())
                .or_default()
                .note(conversation);
        }
    }

    /// The tightest pattern that the values bear out, if they have a shape. `anywhere` has these
    /// values, and those of the same name deeper within arguments.
    pub(super) fn pattern(&self, anywhere: &Ids) -> Option<String> {
        // To have met only one kind of id among several is more likely chance than a rule.
        if self.prefixes.len() * 2 > anywhere.prefixes.len() {
            self.own_pattern()
        } else {
            anywhere.own_pattern()
        }
    }

    fn own_pattern(&self) -> Option<String> {
        let is_simple = |value: &Text| {
            !value.is_empty()
                && value
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || MARKS.contains(c))
        };
        if self.distinct.len() < MIN_DISTINCT_VALUES || !self.distinct.iter().all(is_simple) {
            return None;
        }
        let pattern = self
            .by_prefix()
            .or_else(|| self.by_runs())
            .or_else(|| self.by_length())?;
        Some(format!("^{pattern}$"))
    }

    /// `#W123`, or `card_1` and `gift_2`: a few prefixes, each before a number.
    fn by_prefix(&self) -> Option<String> {
        let is_numbered = |value: &Text| value.ends_with(|c: char| c.is_ascii_digit());
        // A digit in a prefix may be a year, which will change.
        let is_settled = |(prefix, support): (&String, &Support)| {
            support.is_enough() && !prefix.contains(|c: char| c.is_ascii_digit())
        };
        if self.prefixes.len() > MAX_PREFIXES
            || !self.prefixes.iter().all(is_settled)
            || !self.distinct.iter().all(is_numbered)
        {
            return None;
        }
        let prefixes = Vec::from_iter(
            self.prefixes
                .keys()
                .map(|prefix| prefix.replace('.', "[.]")),
        );
        Some(match prefixes.as_slice() {
            [only] => format!("{only}[0-9]+"),
            several => format!("({})[0-9]+", several.join("|")),
        })
    }

    /// `ann_lee_12`: the same kinds of character in the same order.
    fn by_runs(&self) -> Option<String> {
        let orders = BTreeSet::from_iter(self.distinct.iter().map(|value| runs(value)));
        match orders.first() {
            Some(order) if orders.len() == 1 && order.len() <= MAX_RUNS => Some(order.concat()),
            _ => None,
        }
    }

    /// `OI5L9G`, or a UUID: the same length, from the same kinds of character.
    fn by_length(&self) -> Option<String> {
        let lengths = BTreeSet::from_iter(self.distinct.iter().map(|value| value.len()));
        let (Some(length), 1) = (lengths.first(), lengths.len()) else {
            return None;
        };
        let characters = self.distinct.iter().flat_map(|value| value.chars());
        let mut kinds = BTreeSet::from_iter(characters.map(kind_of));
        // Within brackets, only a last `-` is itself.
        let dash = if kinds.remove("-") { "-" } else { "" };
        Some(format!("[{}{dash}]{{{length}}}", String::from_iter(kinds)))
    }
}

/// A character's kind, as it stands within the brackets of a pattern.
fn kind_of(character: char) -> String {
    match character {
        'a'..='z' => "a-z".to_owned(),
        'A'..='Z' => "A-Z".to_owned(),
        '0'..='9' => "0-9".to_owned(),
        mark => mark.to_string(),
    }
}

/// A pattern for each mark, and for each run of letters or digits of one kind.
fn runs(value: &str) -> Vec<String> {
    let mut runs = Vec::new();
    for character in value.chars() {
        if !character.is_ascii_alphanumeric() {
            runs.push(character.to_string().replace('.', "[.]"));
            continue;
        }
        let run = format!("[{}]+", kind_of(character));
        if runs.last() != Some(&run) {
            runs.push(run);
        }
    }
    runs
}
