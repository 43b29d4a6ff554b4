//! What is known of common programs. The facts are in `programs.ini`, which also explains its keys.

use std::sync::{LazyLock, OnceLock};

use foldhash::HashMap;

static PROGRAMS: LazyLock<HashMap<&'static str, Program>> = LazyLock::new(|| {
    let mut programs = HashMap::default();
    for section in include_str!("programs.ini").split("\n[").skip(1) {
        let (header, body) = section.split_once(']').unwrap_or_default();
        let (names, subcommands) = header.split_once(' ').unwrap_or((header, ""));
        for name in names.split('|') {
            let program: &mut Program = programs.entry(name).or_default();
            program.sections.push((subcommands, body));
        }
    }
    programs
});

/// The sections for one program. They are read when a line first runs it.
#[derive(Default)]
struct Program {
    /// Each with the subcommands in its header.
    sections: Vec<(&'static str, &'static str)>,
    grammar: OnceLock<Grammar>,
}

/// How a program or one of its subcommands reads its words.
#[derive(Debug, Default)]
pub(super) struct Grammar {
    /// The names of a subcommand, which all mean the same.
    pub(super) names: Vec<&'static str>,
    options: Vec<OptionSpec>,
    /// Each key other than those that list options, with its words.
    facts: HashMap<&'static str, Vec<&'static str>>,
    traits: Vec<&'static str>,
    subcommands: Vec<Grammar>,
}

/// One option.
#[derive(Debug)]
pub(super) struct OptionSpec {
    /// They all mean the same.
    pub(super) names: Vec<&'static str>,
    pub(super) takes: Takes,
}

/// What follows an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Takes {
    Nothing,
    /// A value in the same word, or else the next word.
    Value,
    /// A value only if it is in the same word, as in `sed -i.bak`.
    AttachedValue,
    TwoValues,
}

impl Grammar {
    /// The grammar of a program, by its base name. `python3.12` has that of `python`.
    pub(super) fn of(program: &str) -> Option<&'static Grammar> {
        let without_version = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let program = PROGRAMS
            .get(program)
            .or_else(|| PROGRAMS.get(without_version.to_ascii_lowercase().as_str()))?;
        Some(program.grammar.get_or_init(|| {
            let mut grammar = Grammar::default();
            for (subcommands, body) in &program.sections {
                grammar.add(subcommands, body);
            }
            grammar
        }))
    }

    /// Adds the `body` of a section to the subcommand that `path` leads to.
    fn add(&mut self, path: &'static str, body: &'static str) {
        if path.is_empty() {
            return body.lines().for_each(|line| self.add_line(line));
        }
        let (first, rest) = path.split_once(' ').unwrap_or((path, ""));
        let names: Vec<_> = first.split('|').collect();
        let is_named = |known: &&mut Grammar| names.iter().any(|name| known.names.contains(name));
        match self.subcommands.iter_mut().find(is_named) {
            Some(subcommand) => subcommand.add(rest, body),
            None => {
                let subcommand = Grammar {
                    names,
                    ..Grammar::default()
                };
                self.subcommands.push_mut(subcommand).add(rest, body);
            }
        }
    }

    fn add_line(&mut self, line: &'static str) {
        let mut words = line.split_whitespace();
        let (Some(key), Some("=")) = (words.next(), words.next()) else {
            return;
        };
        let takes = match key {
            "switches" => Takes::Nothing,
            "values" => Takes::Value,
            "attached" => Takes::AttachedValue,
            "pairs" => Takes::TwoValues,
            "traits" => return self.traits.extend(words),
            _ => return self.facts.entry(key).or_default().extend(words),
        };
        for option in words {
            let names = option.split('|').collect();
            self.options.push(OptionSpec { names, takes });
        }
    }

    /// The words under `key`.
    pub(super) fn fact(&self, key: &str) -> &[&'static str] {
        self.facts.get(key).map_or(&[], Vec::as_slice)
    }

    pub(super) fn has_trait(&self, name: &str) -> bool {
        self.traits.contains(&name)
    }

    pub(super) fn has_subcommands(&self) -> bool {
        !self.subcommands.is_empty() || self.has_trait("subcommands")
    }

    pub(super) fn subcommand(&self, name: &str) -> Option<&Grammar> {
        self.subcommands
            .iter()
            .find(|subcommand| subcommand.names.contains(&name))
    }

    pub(super) fn option(&self, name: &str) -> Option<&OptionSpec> {
        self.options
            .iter()
            .find(|option| option.names.contains(&name))
    }

    /// The one option whose long name starts with `start`.
    pub(super) fn option_starting(&self, start: &str) -> Option<&OptionSpec> {
        let is_meant =
            |option: &&OptionSpec| option.names.iter().any(|name| name.starts_with(start));
        let mut meant = self.options.iter().filter(is_meant);
        match (meant.next(), meant.next()) {
            (Some(only), None) => Some(only),
            _ => None,
        }
    }
}

/// A slip in the table would otherwise go unseen, and leave a program unguarded.
#[test]
fn the_table_uses_only_keys_traits_and_options_that_it_explains() {
    fn check(grammar: &Grammar, parent: Option<&Grammar>, explained: &[&str]) {
        for name in &grammar.traits {
            assert!(explained.contains(name), "the trait {name}");
        }
        for (key, words) in &grammar.facts {
            assert!(explained.contains(key), "the key {key}");
            for word in words {
                let is_option = grammar.option(word).is_some()
                    || parent.is_some_and(|parent| parent.option(word).is_some());
                assert!(is_option || explained.contains(word), "{key} = {word}");
            }
        }
        for subcommand in &grammar.subcommands {
            check(subcommand, Some(grammar), explained);
        }
    }
    let table = include_str!("programs.ini");
    let terms = table.lines().filter_map(|line| line.strip_prefix("#   "));
    let explained: Vec<_> = terms.filter_map(|line| line.split(' ').next()).collect();
    for program in PROGRAMS.keys() {
        check(Grammar::of(program).unwrap(), None, &explained);
    }
    for line in table
        .lines()
        .filter(|line| line.starts_with(char::is_alphabetic))
    {
        assert_eq!(line.split(' ').nth(1), Some("="), "{line}");
    }
}
