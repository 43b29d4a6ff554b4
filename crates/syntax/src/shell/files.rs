//! The files that the words of a known program name.

use super::{
    options::{Arguments, Operand},
    word::{Place, Word},
};

const MAX_PATH_BYTES: usize = 4096;

/// A file that is read or written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub access: Access,
    pub place: Place,
}

/// What is done to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// It is deleted or moved, with all that it holds.
    Remove,
}

/// Whether a path is no file, but the terminal, a pipe or the like.
pub(super) fn is_device(path: &str) -> bool {
    const DEVICES: [&str; 9] = [
        "null", "zero", "full", "random", "urandom", "tty", "stdin", "stdout", "stderr",
    ];
    let Some(name) = path.strip_prefix("/dev/") else {
        return false;
    };
    let descriptor = name.strip_prefix("fd/").unwrap_or_default();
    DEVICES.contains(&name) || descriptor.parse::<u32>().is_ok()
}

/// The words of a command that name files, each with what is done to it.
pub(super) fn named_by(arguments: &Arguments) -> Vec<(Access, Word)> {
    let mut files = Vec::new();
    let operands = file_operands(arguments);
    let mut add = |access, words: Vec<Word>| {
        for word in words {
            let is_remote = arguments.has_trait("remote") && names_a_host(&word.text);
            if !is_remote && word.text != "-" && !word.text.is_empty() {
                files.push((access, word));
            }
        }
    };
    add(Access::Read, picked(arguments, "reads", operands));
    if arguments.has_flag_under("in-place") {
        add(Access::Write, operands.iter().map(word_of).collect());
    }
    let is_not_asked_to =
        !arguments.fact("writes-with").is_empty() && !arguments.has_flag_under("writes-with");
    if !is_not_asked_to && !is_harmless(arguments) {
        add(Access::Remove, picked(arguments, "removes", operands));
        add(Access::Write, written(arguments, operands));
    }
    files
}

/// Whether an option keeps it from writing. One may be passed on, as in `cargo fmt -- --check`.
fn is_harmless(arguments: &Arguments) -> bool {
    let is_check = |operand: &Operand| operand.word.text == "--check";
    let passes_check_on =
        arguments.fact("harmless").contains(&"--check") && arguments.operands.iter().any(is_check);
    passes_check_on || arguments.has_flag_under("harmless")
}

fn word_of(operand: &Operand) -> Word {
    operand.word.clone()
}

/// As `host:path` does.
fn names_a_host(path: &str) -> bool {
    path.split_once(':')
        .is_some_and(|(host, _)| !host.contains('/'))
}

/// The operands, less a first one that is a script, a pattern or a mode.
fn file_operands(arguments: &Arguments) -> &[Operand] {
    let mut operands = arguments.own_operands();
    if arguments.fact("script").is_empty() || arguments.has_flag_under("script") {
        return operands;
    }
    // On macOS, `sed -i` has an empty word after it.
    if let [first, rest @ ..] = operands
        && first.word.text.is_empty()
        && arguments.has_flag_under("in-place")
    {
        operands = rest;
    }
    operands.get(1..).unwrap_or_default()
}

/// The words that the selectors under `key` pick.
fn picked(arguments: &Arguments, key: &str, operands: &[Operand]) -> Vec<Word> {
    let has_target = arguments.has_flag_under("target");
    let mut words = Vec::new();
    for selector in arguments.fact(key) {
        let chosen = match (*selector, operands) {
            ("all", _) => operands,
            ("first", [first, ..]) => std::slice::from_ref(first),
            ("second", [_, second, ..]) => std::slice::from_ref(second),
            ("sources", _) if has_target => operands,
            ("sources", [sources @ .., _]) => sources,
            _ => &[],
        };
        words.extend(chosen.iter().map(word_of));
        if *selector == "here" {
            words.push(Word::of("."));
        }
        // As in `dd if=FILE`.
        if selector.ends_with('=') {
            for Operand { word, .. } in operands {
                words.extend(
                    word.text
                        .strip_prefix(selector)
                        .map(|path| word.derive(path)),
                );
            }
        }
    }
    for flag in arguments.flags_under(key) {
        words.extend(flag.value.clone());
    }
    if key == "reads" {
        words.extend(
            arguments
                .flags_under("sends")
                .filter_map(|flag| sent_file(flag.value.as_ref()?)),
        );
    }
    words
}

/// The file in a value such as `@data.json` or `name=@photo.png;type=image/png`.
fn sent_file(value: &Word) -> Option<Word> {
    let (name, path) = value.text.split_once('@')?;
    if !name.is_empty() && !name.ends_with('=') {
        return None;
    }
    path.split(';').next().map(|path| value.derive(path))
}

fn written(arguments: &Arguments, operands: &[Operand]) -> Vec<Word> {
    let mut words = picked(arguments, "writes", operands);
    if arguments.has_flag_under("saves") {
        words.push(Word::of("."));
    }
    if !arguments.fact("writes").contains(&"destination") {
        return words;
    }
    let target = arguments.flags_under("target").last();
    let (destination, sources) = match (target.and_then(|flag| flag.value.as_ref()), operands) {
        (Some(folder), _) => (folder, operands),
        // As in `ln -s /a/b`, which makes `b` here.
        (None, [_]) => (&Word::of("."), operands),
        (None, [sources @ .., last]) => (&last.word, sources),
        (None, []) => return words,
    };
    let last_name = destination.text.rsplit('/').next().unwrap_or_default();
    let is_folder = target.is_some() || sources.len() > 1 || matches!(last_name, "" | "." | "..");
    // No real path is so long, and each source would get a copy of it.
    if !is_folder || destination.text.len() > MAX_PATH_BYTES {
        words.push(destination.clone());
        return words;
    }
    for Operand { word: source, .. } in sources {
        let name = source.text.trim_end_matches('/').rsplit(['/', ':']).next();
        let name = name.filter(|name| *name != "..").unwrap_or(".");
        let mut copy = destination.derive(format!("{}/{name}", destination.text));
        copy.is_glob |= source.is_glob;
        words.push(copy);
    }
    words
}
