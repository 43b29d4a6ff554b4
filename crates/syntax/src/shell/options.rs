//! Sorts the words of a command into flags and operands, as its program would.

use std::ops::Range;

use smallvec::SmallVec;
use smol_str::{SmolStr, format_smolstr};

use super::{
    UNKNOWN,
    programs::{Grammar, OptionSpec, Takes},
    word::Word,
};

/// The words after a program, sorted.
#[derive(Clone, Debug, Default)]
pub(super) struct Arguments {
    pub(super) flags: Vec<Flag>,
    pub(super) operands: Vec<Operand>,
    /// The program's grammar, and then that of each subcommand.
    pub(super) grammars: SmallVec<[&'static Grammar; 2]>,
    /// How many operands lead up to the last subcommand, with that one.
    leading_operands: usize,
    /// For a wrapper: the positions of the words that may be the program that it runs.
    pub(super) wrapped_at: SmallVec<[usize; 1]>,
}

/// One option as it is used.
#[derive(Clone, Debug)]
pub(super) struct Flag {
    /// As it is written, without a value.
    pub(super) name: SmolStr,
    pub(super) spec: Option<&'static OptionSpec>,
    pub(super) value: Option<Word>,
    /// The word that holds it, and its own bytes there, an attached value included.
    pub(super) word: Word,
    pub(super) bytes: Range<usize>,
    pub(super) is_value_attached: bool,
}

/// A word that is no option.
#[derive(Clone, Debug)]
pub(super) struct Operand {
    pub(super) word: Word,
    pub(super) certainty: OperandCertainty,
    /// All names of the subcommand that it is.
    pub(super) synonyms: &'static [&'static str],
}

/// Whether a word is really an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum OperandCertainty {
    Certain,
    /// It follows a long option that the table does not list. Few of those take a value.
    Likely,
    /// It follows an option of which nothing is known.
    Doubtful,
}

impl Flag {
    /// Whether it is the option `name`, in any of its spellings.
    pub(super) fn is(&self, name: &str) -> bool {
        self.name == name || self.spec.is_some_and(|spec| spec.names.contains(&name))
    }

    /// Whether it is one letter of a word such as `-rf`.
    pub(super) fn is_letter(&self) -> bool {
        self.bytes.start > 0
    }
}

impl Arguments {
    /// Sorts `words`, which come after `program`.
    pub(super) fn read(program: &str, words: &[Word]) -> Arguments {
        Reader::new(program, words, false).read()
    }

    /// The same for a pattern, where an option is often named without its value.
    pub(super) fn read_pattern(program: &str, words: &[Word]) -> Arguments {
        Reader::new(program, words, true).read()
    }

    /// What the innermost subcommand has under `key`.
    pub(super) fn fact(&self, key: &str) -> &'static [&'static str] {
        self.grammars
            .last()
            .map_or(&[], |grammar| grammar.fact(key))
    }

    /// Whether the program or one of its subcommands has this trait.
    pub(super) fn has_trait(&self, name: &str) -> bool {
        self.grammars.iter().any(|grammar| grammar.has_trait(name))
    }

    /// The flags that are one of the options under `key`.
    pub(super) fn flags_under(&self, key: &str) -> impl Iterator<Item = &Flag> {
        let names = self.fact(key);
        self.flags
            .iter()
            .filter(move |flag| names.iter().any(|name| flag.is(name)))
    }

    pub(super) fn has_flag_under(&self, key: &str) -> bool {
        self.flags_under(key).next().is_some()
    }

    /// The folders that options such as `git -C` change to, in order.
    pub(super) fn folder_changes(&self) -> impl Iterator<Item = &Word> {
        let changes_folder = |flag: &&Flag| {
            let Some(spec) = flag.spec else {
                return false;
            };
            // After `git commit`, `-C` is another option.
            let mut listed = self.grammars.iter().flat_map(|grammar| {
                let names = grammar.fact("folder").iter();
                names.filter_map(|name| grammar.option(name))
            });
            listed.any(|option| std::ptr::eq(option, spec))
        };
        let flags = self.flags.iter().filter(changes_folder);
        flags.filter_map(|flag| flag.value.as_ref())
    }

    /// The operands after the subcommands.
    pub(super) fn own_operands(&self) -> &[Operand] {
        self.operands
            .get(self.leading_operands..)
            .unwrap_or_default()
    }
}

/// Whether a character can be one more flag of a bundle. Any other starts a value.
fn may_be_letter(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '*' || c == UNKNOWN
}

/// At most how many flags `words` hold.
pub(super) fn most_flags(words: &[Word]) -> usize {
    let options = words.iter().filter_map(|word| word.text.strip_prefix('-'));
    let letters = options.map(|option| {
        option
            .chars()
            .skip(1)
            .take_while(|c| may_be_letter(*c))
            .count()
    });
    letters.map(|letters| letters + 1).sum()
}

struct Reader<'a> {
    words: &'a [Word],
    /// The position of the next word.
    next: usize,
    is_pattern: bool,
    /// What the next word is, if it is no option.
    next_certainty: OperandCertainty,
    are_options_over: bool,
    /// How many operands have come since the last subcommand, less doubtful ones and assignments.
    settled_operands: usize,
    arguments: Arguments,
}

impl<'a> Reader<'a> {
    fn new(program: &str, words: &'a [Word], is_pattern: bool) -> Self {
        let mut arguments = Arguments::default();
        arguments.grammars.extend(Grammar::of(program));
        Reader {
            words,
            next: 0,
            is_pattern,
            next_certainty: OperandCertainty::Certain,
            are_options_over: false,
            settled_operands: 0,
            arguments,
        }
    }

    fn read(mut self) -> Arguments {
        while let Some(word) = self.words.get(self.next) {
            self.next += 1;
            let certainty = std::mem::replace(&mut self.next_certainty, OperandCertainty::Certain);
            if self.next == 1 && self.is_dashless_bundle(&word.text) {
                self.read_letters(&word.derive(format!("-{}", word.text)));
            } else if self.are_options_over || !self.is_option(&word.text) {
                self.add_operand(word, certainty);
            } else if word.text == "--" {
                self.add_flag(word, 0..2, "--".into(), None);
                self.are_options_over = true;
            } else if self.is_long(&word.text) {
                self.read_long(word);
            } else {
                self.read_letters(word);
            }
        }
        self.arguments
    }

    fn is_option(&self, text: &str) -> bool {
        match text.as_bytes() {
            [b'-'] => self.spec_of("-").is_some(),
            [b'-', ..] => true,
            [b'+', _, ..] => self.arguments.has_trait("plus"),
            _ => false,
        }
    }

    /// As the `xzf` of `tar xzf a.tgz` is.
    fn is_dashless_bundle(&self, text: &str) -> bool {
        const MAX_LETTERS: usize = 16;
        self.arguments.has_trait("dashless") && !text.starts_with('-') && text.len() <= MAX_LETTERS
    }

    fn is_long(&self, text: &str) -> bool {
        let (name, _) = text.split_once('=').unwrap_or((text, ""));
        let is_number = text.bytes().skip(1).all(|byte| byte.is_ascii_digit());
        text.starts_with("--")
            || text.starts_with('+')
            || is_number
            || self.arguments.has_trait("long")
            || (name.len() > 2 && self.spec_of(name).is_some())
    }

    fn spec_of(&self, name: &str) -> Option<&'static OptionSpec> {
        let (innermost, outer) = self.arguments.grammars.split_last()?;
        let mut inherited = outer.iter().filter(|grammar| grammar.has_trait("global"));
        let exact = innermost
            .option(name)
            .or_else(|| inherited.find_map(|grammar| grammar.option(name)));
        let may_be_short_for_one =
            name.starts_with("--") && !self.is_pattern && self.arguments.has_trait("abbreviates");
        if exact.is_none() && may_be_short_for_one {
            return innermost.option_starting(name);
        }
        exact
    }

    fn read_long(&mut self, word: &Word) {
        let (name, attached) = match word.text.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (word.text.as_str(), None),
        };
        self.add_flag(word, 0..word.text.len(), name.into(), attached);
    }

    fn read_letters(&mut self, word: &Word) {
        let is_dashless = self
            .words
            .get(self.next - 1)
            .is_some_and(|own| own.text != word.text);
        for (start, letter) in word.text.char_indices().skip(1) {
            let end = start + letter.len_utf8();
            let name = format_smolstr!("-{letter}");
            let rest = word.text.get(end..).unwrap_or_default();
            let takes_rest = match self.spec_of(&name) {
                _ if !rest.starts_with(may_be_letter) => true,
                // In `bash -oc x y` and `tar xfz x`, the letters go on and the value is the next word.
                Some(_) if self.arguments.has_trait("shell") || is_dashless => false,
                Some(spec) => spec.takes != Takes::Nothing,
                None => false,
            };
            if takes_rest && !rest.is_empty() {
                let value = rest.strip_prefix('=').unwrap_or(rest);
                return self.add_flag(word, start..word.text.len(), name, Some(value));
            }
            self.add_flag(word, start..end, name, None);
        }
    }

    fn add_flag(
        &mut self,
        word: &Word,
        bytes: Range<usize>,
        name: SmolStr,
        attached: Option<&str>,
    ) {
        let is_end_of_options = name == "--";
        let spec = if is_end_of_options {
            None
        } else {
            self.spec_of(&name)
        };
        let mut value = attached.map(|text| word.derive(text));
        self.next_certainty = OperandCertainty::Certain;
        match spec.map(|spec| spec.takes) {
            _ if attached.is_some() || is_end_of_options => {}
            Some(Takes::Value) => value = self.take_value(),
            Some(Takes::TwoValues) => {
                self.take_value();
                value = self.take_value();
            }
            Some(Takes::Nothing | Takes::AttachedValue) => {}
            None => self.next_certainty = self.certainty_after_unlisted(&name),
        }
        let flag = Flag {
            name,
            spec,
            value,
            word: word.clone(),
            bytes,
            is_value_attached: attached.is_some(),
        };
        // As in `python -m pytest -x`, where the value is a program and the rest are its words.
        if flag.value.is_some() && self.arguments.fact("runs").iter().any(|name| flag.is(name)) {
            self.arguments.wrapped_at.push(self.next - 1);
            self.are_options_over = true;
        }
        self.arguments.flags.push(flag);
    }

    fn take_value(&mut self) -> Option<Word> {
        let value = self.words.get(self.next)?;
        if self.is_pattern && value.text.starts_with('-') {
            return None;
        }
        self.next += 1;
        Some(value.clone())
    }

    fn certainty_after_unlisted(&self, option: &str) -> OperandCertainty {
        let Some(grammar) = self.arguments.grammars.last() else {
            return OperandCertainty::Doubtful;
        };
        if self.is_pattern || option.starts_with('+') {
            OperandCertainty::Certain
        } else if self.awaits_subcommand(grammar) || self.may_wrap_next() {
            OperandCertainty::Doubtful
        } else if option.len() > 2 {
            OperandCertainty::Likely
        } else {
            OperandCertainty::Certain
        }
    }

    fn awaits_subcommand(&self, grammar: &Grammar) -> bool {
        grammar.has_subcommands() && self.settled_operands == 0
    }

    /// Whether the next operand is the program that a wrapper runs.
    fn may_wrap_next(&self) -> bool {
        match self.settled_operands {
            0 => self.arguments.fact("runs").contains(&"first"),
            1 => self.arguments.fact("runs").contains(&"second"),
            _ => false,
        }
    }

    fn add_operand(&mut self, word: &Word, mut certainty: OperandCertainty) {
        let mut synonyms: &[&str] = &[];
        let grammar = self.arguments.grammars.last().copied();
        let is_assignment = self.arguments.has_trait("assignments") && word.text.contains('=');
        if let Some(grammar) = grammar
            && let Some(subcommand) = grammar.subcommand(&word.text)
            && self.awaits_subcommand(grammar)
        {
            synonyms = &subcommand.names;
            self.arguments.grammars.push(subcommand);
            self.arguments.leading_operands = self.arguments.operands.len() + 1;
        } else if !is_assignment && self.may_wrap_next() {
            self.arguments.wrapped_at.push(self.next - 1);
            self.are_options_over |= certainty == OperandCertainty::Certain;
        } else if self.arguments.has_trait("ordered") && certainty != OperandCertainty::Doubtful {
            self.are_options_over = true;
            certainty = OperandCertainty::Certain;
        }
        if synonyms.is_empty() && certainty != OperandCertainty::Doubtful && !is_assignment {
            self.settled_operands += 1;
        }
        self.arguments.operands.push(Operand {
            word: word.clone(),
            certainty,
            synonyms,
        });
    }
}
