//! Commands that run others: `sudo`, `sh -c`, `xargs` and their like.

use smallvec::smallvec;

use super::{
    Walked, Walker, find,
    simple::{Invocation, Process},
    source_map::SourceMap,
    state::{Outcome, State, Value, gather},
};
use crate::shell::{ALL_UNKNOWN, options::Arguments, word::Word};

/// The operands with which a shell or `source` reads its script from standard input.
const STANDARD_INPUT: [&str; 3] = ["-", "/dev/stdin", "/dev/fd/0"];

impl Walker<'_, '_> {
    /// Lists what the command at `position` runs, and gives the outcome of both. `None` if it runs
    /// nothing. `inner` is `state` in the folder that the command's options change to.
    pub(super) fn run_wrapped(
        &mut self,
        wrapper: &Invocation,
        arguments: &Arguments,
        position: usize,
        state: &State,
        mut inner: State,
    ) -> Walked<Option<Outcome>> {
        if arguments.grammars.is_empty() || arguments.has_flag_under("unless") {
            return Ok(None);
        }
        let sets_home = |word: &Word| word.text.starts_with("HOME=");
        if arguments.has_trait("other-user") || wrapper.words.iter().any(sets_home) {
            inner.set("HOME", Value::UNKNOWN);
        }
        if arguments.has_flag_under("login") {
            inner.folders = smallvec![None];
        }
        let outer_wrapper = self.setting.wrapper.replace(position);
        let outcome = self.nested(|walker| walker.wrapped(wrapper, arguments, inner))?;
        self.setting.wrapper = outer_wrapper;
        let Some(mut outcome) = outcome else {
            return Ok(None);
        };

        let end = self.next_position();
        if let Some(part) = self.findings.parts.get_mut(position) {
            part.ends_before = end;
        }
        if arguments.has_trait("hides-status") || arguments.has_flag_under("detaches") {
            return Ok(Some(Outcome::regardless(state.clone())));
        }
        if !arguments.has_trait("same-shell") {
            outcome = Outcome {
                success: state.after_process(&outcome.success),
                failure: state.clone(),
            };
        }
        if arguments.has_trait("replaces-shell") && wrapper.process != Process::Other {
            gather(&mut self.jumps.exit, &outcome.success);
            outcome.success.is_reachable = false;
        }
        Ok(Some(outcome))
    }

    fn wrapped(
        &mut self,
        wrapper: &Invocation,
        arguments: &Arguments,
        state: State,
    ) -> Walked<Option<Outcome>> {
        let words = wrapper.words.get(1..).unwrap_or_default();
        if let Some(line) = arguments
            .flags_under("line")
            .find_map(|flag| flag.value.as_ref())
        {
            return self.run_line(line, state.of_new_shell()).map(Some);
        }
        if arguments.has_trait("shell") || arguments.has_trait("source") {
            return self.run_shell(arguments, &state);
        }
        if arguments.has_trait("find") {
            return self.run_found(words, arguments, &state);
        }
        // After an option that the table does not know, either of two words may be the program.
        let mut outcome: Option<Outcome> = None;
        for &start in &arguments.wrapped_at {
            self.findings.spend(size_of_val(words))?;
            let inner = wrapped_words(words.get(start..).unwrap_or_default(), arguments);
            let own = if arguments.has_trait("joins") {
                let texts: Vec<_> = inner.iter().map(|word| word.text.as_str()).collect();
                self.run_line(&Word::of(texts.join(" ")), state.of_new_shell())?
            } else {
                self.run_words(&inner, process_under(wrapper, arguments), state.clone())?
            };
            match &mut outcome {
                Some(earlier) => earlier.merge(&own),
                None => outcome = Some(own),
            }
        }
        Ok(outcome)
    }

    fn run_words(&mut self, words: &[Word], process: Process, state: State) -> Walked<Outcome> {
        let start = words.first().map_or(0, |word| word.written.start);
        let end = words.iter().map(|word| word.written.end).max().unwrap_or(0);
        let invocation = Invocation {
            words,
            text: self.source.get(start..end).unwrap_or_default(),
            process,
        };
        self.run(invocation, state)
    }

    /// Lists the script that is the text of `word`.
    fn run_line(&mut self, word: &Word, state: State) -> Walked<Outcome> {
        let map = self.map.within(word, self.source);
        let success = self.other_script(&word.text, map, state.clone())?;
        Ok(Outcome {
            success,
            failure: state,
        })
    }

    /// `sh -c LINE`, or a shell that is fed a text. A script in a file is not seen.
    fn run_shell(&mut self, arguments: &Arguments, outer: &State) -> Walked<Option<Outcome>> {
        let has_flag = |name| arguments.flags.iter().any(|flag| flag.is(name));
        let operands: Vec<_> = arguments
            .operands
            .iter()
            .map(|operand| operand.word.clone())
            .collect();
        let mut state = outer.of_new_shell();
        state.has_pipefail = arguments.flags.iter().any(|flag| {
            flag.name == "-o"
                && flag
                    .value
                    .as_ref()
                    .is_some_and(|value| value.text == "pipefail")
        });
        let reads_input = match operands.split_first() {
            Some((line, values)) if has_flag("-c") => {
                state.set_arguments(values, 0);
                return self.run_line(line, state).map(Some);
            }
            Some((script, _)) => has_flag("-s") || STANDARD_INPUT.contains(&script.text.as_str()),
            None => true,
        };
        if !reads_input {
            return Ok(None);
        }
        let Some(script) = self.setting.input.take() else {
            return Ok(None);
        };
        // Any command of it may read the rest as its own input, so its status proves nothing.
        self.other_script(&script, SourceMap::default(), state)?;
        Ok(Some(Outcome::regardless(outer.clone())))
    }

    /// The commands of `find -exec`.
    fn run_found(
        &mut self,
        words: &[Word],
        arguments: &Arguments,
        state: &State,
    ) -> Walked<Option<Outcome>> {
        let mut outcome = None;
        for action in find::actions(words) {
            let mut inner = state.clone();
            let mut found = find::found(arguments);
            if action.runs_beside_file {
                inner.folders = smallvec![None];
                found = find::made_absolute(&found, &state.folders);
            }
            for glob in &found {
                self.findings.spend(action.bytes_with(glob))?;
                let words = action.words_with(glob);
                outcome = Some(self.run_words(&words, Process::Other, inner.clone())?);
            }
        }
        Ok(outcome)
    }
}

fn process_under(wrapper: &Invocation, arguments: &Arguments) -> Process {
    match wrapper.process {
        Process::Other => Process::Other,
        _ if !arguments.has_trait("same-shell") => Process::Other,
        // As a keyword, `time` changes nothing about its command.
        _ if wrapper
            .words
            .first()
            .is_some_and(|word| word.text == "time") =>
        {
            wrapper.process
        }
        _ => Process::SameWithoutFunctions,
    }
}

/// The words of the command that a wrapper runs, from those that it was given for it.
fn wrapped_words(given: &[Word], arguments: &Arguments) -> Vec<Word> {
    let mut words = given.to_vec();
    if let Some(program) = words.first_mut() {
        if let Some(value) = arguments
            .flags_under("runs")
            .find_map(|flag| flag.value.as_ref())
        {
            program.clone_from(value);
        }
        // A package may be named with its version, as in `npx jest@29`.
        if arguments.has_trait("runner")
            && let Some((name, _)) = program.text.rsplit_once('@')
            && !name.is_empty()
        {
            *program = program.derive(name);
        }
    }
    if arguments.has_trait("supplies") {
        supply_unknown(&mut words, arguments);
    }
    words
}

/// Adds what `xargs` reads from its input: in place of a placeholder, or else at the end.
fn supply_unknown(words: &mut Vec<Word>, arguments: &Arguments) {
    let Some(flag) = arguments.flags_under("placeholder").last() else {
        return words.push(Word::unknown());
    };
    let placeholder = flag.value.as_ref().map_or("{}", |value| &value.text);
    for word in words {
        if !placeholder.is_empty() && word.text.contains(placeholder) {
            *word = word.derive(word.text.replace(placeholder, ALL_UNKNOWN));
        }
    }
}
