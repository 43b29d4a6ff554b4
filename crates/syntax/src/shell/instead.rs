//! Putting other words in the place of those that a pattern has matched.

use std::ops::Range;

use super::{
    command::Command,
    line::Line,
    options::{Flag, OperandCertainty},
    pattern::{Fit, Pattern, Variant, one_flag_fit},
    word::{Word, quote},
};
use crate::splice::Splice;

/// A command to use in the place of another.
#[derive(Debug)]
pub struct Replacement {
    /// Its outermost wrapper comes first.
    variant: Variant,
}

/// The changes to one command.
#[derive(Default)]
struct Changes {
    splices: Vec<Splice>,
    /// The flags that change, each with its new text, which may be empty.
    flags: Vec<(Flag, String)>,
}

impl Replacement {
    /// Reads a command of plain words, or says what is wrong with it.
    pub fn parse(text: &str) -> Result<Replacement, &'static str> {
        const NOT_PLAIN: &str = "expected one command of plain words";
        if text.contains(['*', '|', '\\', '#']) {
            return Err(NOT_PLAIN);
        }
        let pattern = Pattern::parse(text).map_err(|_| NOT_PLAIN)?;
        let variant = pattern.variants.into_iter().next().ok_or(NOT_PLAIN)?;
        Ok(Replacement { variant })
    }

    /// Whether the part at `position`, which fits `pattern`, already is this command.
    pub fn is_in_place(&self, pattern: &Pattern, line: &Line, position: usize) -> bool {
        let Some(command) = line.command(position) else {
            return false;
        };
        let own = self.variant.innermost();
        let fits_from = |start| self.variant.fit(line, start) == Fit::Yes;
        let is_wrapped_as_wanted =
            own.fit_alone(command) == Fit::Yes && line.wrappers_of(position).any(fits_from);
        if !fits_from(position) && !is_wrapped_as_wanted {
            return false;
        }
        // With both `--force` and `--force-with-lease`, the first still has its effect.
        let fits = |wanted: &Flag, flag| one_flag_fit(wanted, flag, &command.arguments) != Fit::No;
        let mut refused = pattern.variants.iter().flat_map(|variant| &variant.flags);
        let flags = &command.arguments.flags;
        !refused.any(|wanted| {
            let stays = |flag| {
                own.flags
                    .iter()
                    .chain(&self.variant.flags)
                    .any(|kept| fits(kept, flag))
            };
            flags.iter().any(|flag| fits(wanted, flag) && !stays(flag))
        })
    }

    /// The changes to the line that turn the part at `position`, which fits `pattern`, into this
    /// command. `None` if that cannot be done by replacing plain words.
    pub fn changes(&self, pattern: &Pattern, line: &Line, position: usize) -> Option<Vec<Splice>> {
        let mut variants = pattern.variants.iter();
        let old = variants.find(|variant| variant.fit(line, position) == Fit::Yes)?;
        let command = line.command(position)?;
        // There the name is that of a module or a package, and no other command can stand.
        let mut wrappers = line
            .wrappers_of(position)
            .filter_map(|outer| line.command(outer));
        if wrappers.any(|wrapper| wrapper.arguments.has_trait("runner")) {
            return None;
        }
        let mut changes = Changes::default();
        if old.wrapped.is_none() {
            let new = self.variant.innermost();
            let wrappers = self.variant.text.strip_suffix(&new.text)?;
            changes.replace_command(command, old, new, wrappers)?;
        } else {
            changes.replace_wrapper(line, position, old, &self.variant)?;
        }
        changes.finish()
    }
}

/// A flag of a pattern as it is written there, with its value.
fn written(flag: &Flag) -> String {
    match &flag.value {
        Some(value) if flag.is_value_attached && !flag.is_letter() => {
            format!("{}={}", flag.name, value.text)
        }
        Some(value) => format!("{} {}", flag.name, value.text),
        None => flag.name.to_string(),
    }
}

impl Changes {
    /// Gives the place of a word to `text`, if it has one.
    fn put(&mut self, place: Option<Range<usize>>, text: String) -> Option<()> {
        self.splices.push(Splice {
            place: place?,
            text,
        });
        Some(())
    }

    fn insert_after(&mut self, word: &Word, texts: &[String]) -> Option<()> {
        if !texts.is_empty() {
            let end = word.span.as_ref()?.end;
            self.put(Some(end..end), format!(" {}", texts.join(" ")))?;
        }
        Some(())
    }

    /// For a pattern such as `python -m pip`: all up to the wrapped program gives way.
    fn replace_wrapper(
        &mut self,
        line: &Line,
        position: usize,
        old: &Variant,
        new: &Variant,
    ) -> Option<()> {
        let wrapper = line.command(position)?;
        let inner = line.command(line.run_by(position).next()?)?;
        let old_inner = old.wrapped.as_deref()?;
        let has_only_those_words = wrapper.arguments.flags.len() == old.flags.len()
            && old_inner.wrapped.is_none()
            && old_inner.fit_alone(inner) == Fit::Yes;
        if !has_only_those_words {
            return None;
        }
        let new_inner = new.innermost();
        self.splices.push(Splice {
            place: wrapper.program_word.span.as_ref()?.start
                ..inner.program_word.span.as_ref()?.start,
            text: new.text.strip_suffix(&new_inner.text)?.into(),
        });
        self.replace_command(inner, old_inner, new_inner, "")
    }

    /// `wrappers` is the text to put before the program.
    fn replace_command(
        &mut self,
        command: &Command,
        old: &Variant,
        new: &Variant,
        wrappers: &str,
    ) -> Option<()> {
        if new.program != command.program || !wrappers.is_empty() {
            let program = new.text.split(' ').next()?;
            self.put(
                command.program_word.span.clone(),
                format!("{wrappers}{program}"),
            )?;
        }
        let mut last_word = &command.program_word;
        let mut new_words = new.words.iter().map(ToString::to_string);
        for operand in command.arguments.operands.iter().take(old.words.len()) {
            if operand.certainty == OperandCertainty::Doubtful && operand.synonyms.is_empty() {
                return None;
            }
            last_word = &operand.word;
            let text = new_words.next().unwrap_or_default();
            if text != last_word.text {
                self.put(last_word.span.clone(), text)?;
            }
        }
        let mut additions: Vec<_> = new_words.collect();
        additions.extend(self.replace_flags(command, old, new));
        self.insert_after(last_word, &additions)
    }

    /// Gives the new flags that have no old one whose place they could take.
    fn replace_flags(&mut self, command: &Command, old: &Variant, new: &Variant) -> Vec<String> {
        let arguments = &command.arguments;
        let fits = |wanted: &Flag, flag: &Flag| one_flag_fit(wanted, flag, arguments) == Fit::Yes;
        let is_lacking = |wanted: &&Flag| !arguments.flags.iter().any(|flag| fits(wanted, flag));
        let mut lacking = new.flags.iter().filter(is_lacking);
        for flag in &arguments.flags {
            let Some(matched) = old.flags.iter().find(|wanted| fits(wanted, flag)) else {
                continue;
            };
            if new.flags.iter().any(|kept| fits(kept, flag)) {
                continue;
            }
            let mut flag = flag.clone();
            let mut text = String::new();
            if let Some(successor) = lacking.next() {
                text = written(successor);
                // A value of which neither text speaks is the caller's, and stays.
                if matched.value.is_none() && successor.value.is_none() {
                    text += &kept_value(&mut flag, successor);
                }
            }
            self.flags.push((flag, text));
        }
        let rest: Vec<_> = lacking.map(written).collect();
        match self.flags.last_mut() {
            Some((_, text)) if !rest.is_empty() => *text = format!("{text} {}", rest.join(" ")),
            _ => return rest,
        }
        Vec::new()
    }

    fn finish(mut self) -> Option<Vec<Splice>> {
        let flags = std::mem::take(&mut self.flags);
        for in_one_word in
            flags.chunk_by(|(one, _), (other, _)| one.word.written == other.word.written)
        {
            let (first, _) = in_one_word.first()?;
            self.put(
                first.word.span.clone(),
                respelt(&first.word.text, in_one_word),
            )?;
            for (flag, _) in in_one_word {
                if let Some(value) = &flag.value
                    && !flag.is_value_attached
                {
                    self.put(value.span.clone(), String::new())?;
                }
            }
        }
        Some(self.splices)
    }
}

/// Takes the value from `flag`, so that it is not dropped, and gives what must follow `successor`.
fn kept_value(flag: &mut Flag, successor: &Flag) -> String {
    match flag.value.take() {
        Some(value) if flag.is_value_attached => {
            let separator = if successor.is_letter() { " " } else { "=" };
            format!("{separator}{}", quote(&value.text))
        }
        _ => String::new(),
    }
}

/// A word with new texts for some of its flags. The other letters of a bundle stay around them.
fn respelt(word: &str, changed: &[(Flag, String)]) -> String {
    let mut texts = Vec::new();
    let mut copied = 1;
    let letters = |range: Range<usize>| match word.get(range) {
        None | Some("") => String::new(),
        Some(letters) => quote(&format!("-{letters}")).into_owned(),
    };
    for (flag, text) in changed {
        texts.push(letters(copied..flag.bytes.start));
        texts.push(text.clone());
        copied = flag.bytes.end;
    }
    texts.push(letters(copied..word.len()));
    texts.retain(|text| !text.is_empty());
    texts.join(" ")
}
