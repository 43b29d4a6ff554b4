//! The builtins that change the shell itself, and the commands whose output the line spells out.

use smallvec::smallvec;

use super::{
    Walked, Walker,
    simple::folders_at,
    state::{Outcome, State, Value, add_folders, gather},
};
use crate::shell::{UNKNOWN, options::Arguments, tree::is_name, word::Word};

impl Walker<'_, '_> {
    /// The outcome of a command that runs in the line's own shell, and wraps no other.
    pub(super) fn builtin(
        &mut self,
        program: &str,
        words: &[Word],
        arguments: &Arguments,
        mut state: State,
    ) -> Outcome {
        match program {
            "cd" | "pushd" | "popd" => return change_folder(program, arguments, state),
            "set" => set_options(words, &mut state),
            "shift" => state.forget_arguments(),
            "trap" => self.set_trap(arguments, &state),
            // A script may set any variable.
            "source" | "." => state.forget(|name| name != "HOME"),
            "exit" => {
                let status = words.first().and_then(|word| word.text.parse::<u8>().ok());
                if status.is_none_or(|status| status == 0) {
                    gather(&mut self.jumps.exit, &state);
                }
                state.is_reachable = false;
            }
            "break" | "continue" if self.jumps.is_in_loop => self.skip_rest(&mut state),
            "return" if self.jumps.is_in_function => self.skip_rest(&mut state),
            "printf"
                if !words
                    .first()
                    .is_some_and(|word| word.text.starts_with("-v")) => {}
            "read" | "unset" | "mapfile" | "readarray" | "getopts" | "let" | "printf"
            | "declare" | "typeset" | "local" => forget_named(words, &mut state),
            _ => {}
        }
        Outcome::regardless(state)
    }

    fn skip_rest(&mut self, state: &mut State) {
        gather(&mut self.jumps.skip, state);
        state.is_reachable = false;
    }

    fn set_trap(&mut self, arguments: &Arguments, state: &State) {
        if let [code, _signal, ..] = arguments.operands.as_slice()
            && code.word.text != "-"
        {
            self.jumps.traps.push((code.word.clone(), state.clone()));
        }
    }

    /// Lists the code of a trap, which may run in any state that `state` stands for.
    pub(super) fn run_trap(&mut self, code: &Word, state: State) -> Walked<()> {
        let start = self.next_position();
        let mut names = self.functions.iter().map(|function| function.name);
        let may_exit = code.text.contains("exit") || names.any(|name| code.text.contains(name));
        self.findings.is_status_trapped |= may_exit;
        if self.call(std::slice::from_ref(code), &state)?.is_none() {
            let map = self.map.within(code, self.source);
            self.other_script(&code.text, map, state)?;
        }
        self.put_in_background(start);
        Ok(())
    }

    /// Notes what a command prints, so that a shell which is fed by it can be read.
    pub(super) fn note_printed(&mut self, program: &str, words: &[Word]) {
        self.printed = match program {
            "cat" if words.iter().all(|word| word.text == "-") => self.setting.input.clone(),
            "tee" => self.setting.input.clone(),
            "echo" => Some(echoed(words).into()),
            "printf" => Some(formatted(words).into()),
            _ => None,
        };
    }
}

fn change_folder(program: &str, arguments: &Arguments, state: State) -> Outcome {
    let mut moved = state.clone();
    let target = arguments.operands.first().map(|operand| &operand.word);
    let is_searched_for = |target: &Word| {
        let is_stack_place = program == "pushd" && target.text.starts_with('+');
        is_stack_place
            || (state.variable("CDPATH").is_some() && !target.text.starts_with(['/', '.']))
    };
    moved.folders = match (program, target) {
        ("pushd" | "popd", _) if !arguments.flags.is_empty() => smallvec![None],
        ("popd", None) if !state.pushed_folders.is_empty() => state.pushed_folders.clone(),
        ("cd", None) => folders_at(&state.folders, &Word::of(state.value("HOME").text)),
        ("cd" | "pushd", Some(target)) if target.text == "-" => state.previous_folders.clone(),
        ("cd" | "pushd", Some(target)) if !is_searched_for(target) => {
            folders_at(&state.folders, target)
        }
        _ => smallvec![None],
    };
    moved.previous_folders = state.folders.clone();
    if program == "pushd" {
        add_folders(&mut moved.pushed_folders, &state.folders);
    }
    if moved.variable("PWD").is_some() {
        moved.set("PWD", Value::UNKNOWN);
    }
    Outcome {
        success: moved,
        failure: state,
    }
}

fn set_options(words: &[Word], state: &mut State) {
    let mut previous = "";
    for word in words {
        let is_option_name = previous.starts_with(['-', '+']) && previous.contains('o');
        if word.known().is_none() {
            state.has_pipefail = false;
        } else if is_option_name && word.text == "pipefail" {
            state.has_pipefail = previous.starts_with('-');
        }
        if word.text == "--" || !(is_option_name || word.text.starts_with(['-', '+'])) {
            return state.forget_arguments();
        }
        previous = &word.text;
    }
}

/// Makes each variable unknown that one of `words` may name.
fn forget_named(words: &[Word], state: &mut State) {
    for word in words {
        let (target, _) = word.text.split_once('=').unwrap_or((&word.text, ""));
        if target.contains(UNKNOWN) {
            return state.forget(|_| true);
        }
        let target = target.strip_prefix("-v").unwrap_or(target);
        let names = target.split(|c: char| c != '_' && !c.is_ascii_alphanumeric());
        for name in names.filter(|name| is_name(name)) {
            state.set(name, Value::UNKNOWN);
            state.forget(|known| known.strip_suffix("()") == Some(name));
        }
    }
}

/// Shells differ on the escapes of `echo`, so text with any but a line break is unknown.
fn with_line_breaks(text: &str) -> String {
    let text = text.replace("\\n", "\n");
    if text.contains('\\') {
        return UNKNOWN.into();
    }
    text
}

fn echoed(words: &[Word]) -> String {
    let texts = words.iter().map(|word| word.text.as_str());
    let is_option = |text: &&str| matches!(*text, "-n" | "-e" | "-E" | "-ne" | "-en");
    with_line_breaks(&texts.skip_while(is_option).collect::<Vec<_>>().join(" "))
}

/// What `printf` prints, if its format has no more than one `%s`.
fn formatted(words: &[Word]) -> String {
    let Some((format, values)) = words.split_first() else {
        return String::new();
    };
    /// The format is repeated for each value.
    const MAX_REPEATED_BYTES: usize = 64;
    let format = with_line_breaks(&format.text);
    match (format.matches('%').count(), format.split_once("%s")) {
        (0, _) => format,
        (1, Some((before, after))) if format.len() <= MAX_REPEATED_BYTES => {
            let texts = values.iter().flat_map(|value| [before, &value.text, after]);
            texts.collect()
        }
        _ => UNKNOWN.into(),
    }
}
