//! Command patterns, such as `git push --force`: a program, its first operands, and flags.
//!
//! A pattern is read by the same table as a command, so the two agree on what a flag is.

use smallvec::{SmallVec, smallvec};
use smol_str::SmolStr;

use super::{
    UNKNOWN,
    command::Command,
    line::Line,
    options::{Arguments, Flag, Operand, OperandCertainty},
    word::Word,
};
use crate::wildcard::{matches_stars, may_expand_to};

/// How many commands the alternatives of one pattern may spell.
const MAX_VARIANTS: usize = 1024;
const MAX_PIECES: usize = 64;

/// How a command fits a pattern, from the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    /// It depends on how the program reads its options.
    Perhaps,
    /// It depends on a word that is not known.
    Unknown,
    Yes,
}

/// A program, its first operands and some flags. Each may have `*`, and alternatives with `|`.
#[derive(Debug)]
pub struct Pattern {
    /// One for each choice of the alternatives.
    pub(super) variants: Vec<Variant>,
}

/// A pattern without alternatives.
#[derive(Debug)]
pub(super) struct Variant {
    /// As a line.
    pub(super) text: String,
    pub(super) program: SmolStr,
    pub(super) words: Vec<SmolStr>,
    pub(super) flags: Vec<Flag>,
    /// What the program must run, if it is a wrapper and the pattern goes on.
    pub(super) wrapped: Option<Box<Variant>>,
}

impl Pattern {
    /// Reads a pattern, or says what is wrong with it.
    pub fn parse(text: &str) -> Result<Pattern, &'static str> {
        if text.contains([';', '&', '<', '>', '(', ')', '\'', '"', '`', '$', UNKNOWN]) {
            return Err("a pattern is one command, with no quotes, variables or operators");
        }
        if text.split_whitespace().count() > MAX_PIECES {
            return Err("a pattern has at most 64 pieces");
        }
        let mut choices = vec![Vec::new()];
        for piece in text.split_whitespace() {
            if piece.split('|').any(str::is_empty) {
                return Err("`|` stands between alternatives, with no spaces around it");
            }
            if choices.len() * piece.split('|').count() > MAX_VARIANTS {
                return Err("its alternatives spell more than 1,024 commands");
            }
            for start in std::mem::take(&mut choices) {
                for alternative in piece.split('|') {
                    choices.push([start.as_slice(), &[Word::of(alternative)]].concat());
                }
            }
        }
        let variants = choices.iter().map(|words| Variant::of(words));
        match variants.collect() {
            Some(variants) => Ok(Pattern { variants }),
            None => Err("a pattern starts with a program"),
        }
    }

    /// The commands that it spells out in full, with no `*`.
    pub fn examples(&self) -> impl Iterator<Item = &str> {
        let texts = self.variants.iter().map(|variant| variant.text.as_str());
        texts.filter(|text| !text.contains('*'))
    }

    /// How the part at `position` fits.
    pub fn fit(&self, line: &Line, position: usize) -> Fit {
        let fits = self.variants.iter();
        let best = fits.map(|variant| variant.fit(line, position)).max();
        best.unwrap_or(Fit::No)
    }
}

impl Variant {
    pub(super) fn of(words: &[Word]) -> Option<Variant> {
        let (first, rest) = words.split_first()?;
        if first.text.starts_with('-') || first.text.contains('=') {
            return None;
        }
        let program = first.text.rsplit('/').next()?;
        let mut arguments = Arguments::read_pattern(program, rest);
        let mut wrapped = None;
        if let Some(&start) = arguments.wrapped_at.first() {
            let inner = rest.get(start..)?;
            wrapped = Variant::of(inner).map(Box::new);
            let outer = rest.get(..start)?;
            arguments = Arguments::read_pattern(program, outer);
        }
        let texts: Vec<_> = words.iter().map(|word| word.text.as_str()).collect();
        let operands = arguments.operands.into_iter();
        Some(Variant {
            text: texts.join(" "),
            program: program.into(),
            words: operands.map(|operand| operand.word.text).collect(),
            flags: arguments.flags,
            wrapped,
        })
    }

    /// The command that its wrappers run.
    pub(super) fn innermost(&self) -> &Variant {
        self.wrapped
            .as_ref()
            .map_or(self, |wrapped| wrapped.innermost())
    }

    pub(super) fn fit(&self, line: &Line, position: usize) -> Fit {
        let Some(command) = line.command(position) else {
            return Fit::No;
        };
        let fit = self.fit_alone(command);
        match &self.wrapped {
            Some(wrapped) if fit != Fit::No => {
                let inner = line.run_by(position);
                let best = inner.map(|inner| wrapped.fit(line, inner)).max();
                fit.min(best.unwrap_or(Fit::No))
            }
            _ => fit,
        }
    }

    /// How a command fits, whatever it goes on to run.
    pub(super) fn fit_alone(&self, command: &Command) -> Fit {
        let of_program = if matches_stars(&self.program, &command.program) {
            Fit::Yes
        } else if self.program.eq_ignore_ascii_case(&command.program) {
            // Some disks ignore letter case.
            Fit::Perhaps
        } else {
            return Fit::No;
        };
        let of_words = words_fit(&self.words, &command.arguments.operands);
        if matches!(of_words, Fit::No | Fit::Unknown) {
            return of_words;
        }
        let of_flags = self
            .flags
            .iter()
            .map(|wanted| flag_fit(wanted, &command.arguments));
        of_flags.fold(of_program.min(of_words), Fit::min)
    }
}

/// How the first of `operands` fit `wanted`, under each way of reading them.
fn words_fit(wanted: &[SmolStr], operands: &[Operand]) -> Fit {
    // Beyond this many operands that are certain, none can stand in place of a wanted word.
    let mut certain = 0;
    let mut relevant = 0;
    while let Some(operand) = operands.get(relevant)
        && certain < wanted.len()
    {
        certain += usize::from(operand.certainty == OperandCertainty::Certain);
        relevant += 1;
    }
    // For each wanted word: how it and those after it fit the operands from the current one on.
    let mut fits: SmallVec<[Fit; 4]> = smallvec![Fit::No; wanted.len()];
    for operand in operands.iter().take(relevant).rev() {
        let mut of_later_words = Fit::Yes;
        for (word, fit) in wanted.iter().zip(&mut fits).rev() {
            let as_value = *fit;
            let as_operand = match word_fit(word, operand) {
                // It may stand for the later words too.
                Fit::Unknown if operand.word.may_split => Fit::Unknown,
                own => own.min(of_later_words),
            };
            *fit = match operand.certainty {
                OperandCertainty::Certain => as_operand,
                OperandCertainty::Likely => as_operand.max(as_value.min(Fit::Perhaps)),
                OperandCertainty::Doubtful if as_operand == as_value => as_operand,
                OperandCertainty::Doubtful => as_operand.max(as_value).min(Fit::Perhaps),
            };
            of_later_words = as_value;
        }
    }
    fits.first().copied().unwrap_or(Fit::Yes)
}

fn word_fit(wanted: &str, operand: &Operand) -> Fit {
    if operand.synonyms.contains(&wanted) {
        return Fit::Yes;
    }
    text_fit(wanted, &operand.word)
}

fn text_fit(wanted: &str, word: &Word) -> Fit {
    if matches_stars(wanted, &word.text) {
        return Fit::Yes;
    }
    if word.known().is_some() {
        let may_expand = word.is_glob && may_expand_to(&word.text, wanted);
        return if may_expand { Fit::Perhaps } else { Fit::No };
    }
    // What is known of its start may already tell it apart, as in `origin/$BRANCH`.
    let start = word.text.split(UNKNOWN).next().unwrap_or_default();
    let may_be = match wanted.split_once('*') {
        Some((wanted_start, _)) => {
            wanted_start.starts_with(start) || start.starts_with(wanted_start)
        }
        None => wanted.starts_with(start),
    };
    if may_be { Fit::Unknown } else { Fit::No }
}

fn flag_fit(wanted: &Flag, arguments: &Arguments) -> Fit {
    let fits = arguments.flags.iter();
    let best = fits.map(|flag| one_flag_fit(wanted, flag, arguments)).max();
    // As `git branch -D` is `git branch -d -f`.
    if let [shorthand, parts @ ..] = arguments.fact("shorthand")
        && wanted.is(shorthand)
        && parts
            .iter()
            .all(|part| arguments.flags.iter().any(|flag| flag.is(part)))
    {
        return Fit::Yes;
    }
    best.unwrap_or(Fit::No)
}

/// How one flag of a command fits one of a pattern.
pub(super) fn one_flag_fit(wanted: &Flag, flag: &Flag, arguments: &Arguments) -> Fit {
    let is_cut_short = flag.spec.is_none()
        && flag.name.len() > 2
        && wanted.name.starts_with(flag.name.as_str())
        && arguments.has_trait("abbreviates");
    let of_name = if flag.is(&wanted.name) || matches_stars(&wanted.name, &flag.name) {
        Fit::Yes
    } else if is_cut_short {
        Fit::Perhaps
    } else {
        return Fit::No;
    };
    let Some(wanted_value) = &wanted.value else {
        return of_name;
    };
    if let Some(value) = &flag.value {
        return of_name.min(text_fit(&wanted_value.text, value));
    }
    // The table does not say that the option takes the next word, but it may.
    let mut next_words = arguments.operands.iter().filter(|operand| {
        operand.certainty != OperandCertainty::Certain
            && operand.word.written.start >= flag.word.written.end
    });
    match next_words.next() {
        Some(next) => text_fit(&wanted_value.text, &next.word).min(Fit::Perhaps),
        None => Fit::No,
    }
}
