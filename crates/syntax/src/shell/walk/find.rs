//! `find`: what it deletes, and the commands that it runs. What it finds is a glob under its folder.

use crate::shell::{
    command::Folders,
    files::Access,
    options::Arguments,
    word::{Certainty, Word},
};

const ACTIONS: [&str; 4] = ["-exec", "-ok", "-execdir", "-okdir"];
const PLACEHOLDER: &str = "{}";

/// One `-exec … ;` or its like.
pub(super) struct Exec<'a> {
    words: &'a [Word],
    /// It runs in the folder of each file.
    pub(super) runs_beside_file: bool,
}

/// The words up to and with the next action, that action, and the words after it.
fn next_action(words: &[Word]) -> Option<(&[Word], Exec<'_>, &[Word])> {
    let start = words
        .iter()
        .position(|word| ACTIONS.contains(&word.text.as_str()))?;
    let (own, rest) = words.split_at_checked(start + 1)?;
    let mut length = 0;
    let mut previous = "";
    for word in rest {
        if word.text == ";" || (word.text == "+" && previous == PLACEHOLDER) {
            break;
        }
        previous = &word.text;
        length += 1;
    }
    let exec = Exec {
        words: rest.get(..length)?,
        runs_beside_file: own.last()?.text.ends_with("dir"),
    };
    Some((own, exec, rest.get(length + 1..).unwrap_or_default()))
}

/// The words that are for `find` itself, less its brackets. `!` becomes `-not`.
pub(super) fn own_words(mut words: &[Word]) -> Vec<Word> {
    let mut own = Vec::new();
    while let Some((before, _, after)) = next_action(words) {
        own.extend_from_slice(before);
        words = after;
    }
    own.extend_from_slice(words);
    own.retain(|word| !matches!(word.text.as_str(), "(" | ")"));
    for word in &mut own {
        if word.text == "!" {
            *word = word.derive("-not");
        }
    }
    own
}

pub(super) fn actions(mut words: &[Word]) -> Vec<Exec<'_>> {
    let mut actions = Vec::new();
    while let Some((_, action, after)) = next_action(words) {
        if !action.words.is_empty() {
            actions.push(action);
        }
        words = after;
    }
    actions
}

/// The name that every file has which reaches an action, if one test says so.
fn required_name(arguments: &Arguments) -> Option<&str> {
    let flags = &arguments.flags;
    if flags.iter().any(|flag| flag.is("-o"))
        || arguments
            .operands
            .iter()
            .any(|operand| operand.word.text == ",")
    {
        return None;
    }
    let mut is_after_negation = false;
    for flag in flags {
        if flag.is("-delete") || ACTIONS.contains(&flag.name.as_str()) {
            break;
        }
        // Brackets are gone, so a negation may cover any later test.
        is_after_negation |= flag.is("-not");
        if (flag.is("-name") || flag.is("-iname")) && !is_after_negation {
            let name = flag.value.as_ref()?.known()?;
            return if name.contains('/') { None } else { Some(name) };
        }
    }
    None
}

/// The names that files are tested for, where any of several may do.
fn possible_names(arguments: &Arguments) -> Vec<&str> {
    const MAX_NAMES: usize = 16;
    // A name beside one of these is there to be left out.
    if arguments
        .flags
        .iter()
        .any(|flag| flag.is("-not") || flag.is("-prune"))
    {
        return Vec::new();
    }
    let tests = arguments.flags.iter().filter(|flag| {
        ["-name", "-iname", "-path", "-ipath"]
            .iter()
            .any(|test| flag.is(test))
    });
    let names = tests.filter_map(|flag| flag.value.as_ref()?.known()?.rsplit('/').next());
    names
        .filter(|name| !name.starts_with('*'))
        .take(MAX_NAMES)
        .collect()
}

/// The globs for each folder that is searched.
pub(super) fn found(arguments: &Arguments) -> Vec<Word> {
    const MAX_NAME_BYTES: usize = 255;
    let mut names = match required_name(arguments) {
        Some(name) => vec![name],
        None => [vec!["*"], possible_names(arguments)].concat(),
    };
    if names.iter().any(|name| name.len() > MAX_NAME_BYTES) {
        names = vec!["*"];
    }
    let mut folders: Vec<_> = arguments
        .operands
        .iter()
        .map(|operand| &operand.word)
        .collect();
    let here = Word::of(".");
    if folders.is_empty() {
        folders.push(&here);
    }
    let mut globs = Vec::new();
    for folder in folders {
        for name in &names {
            globs.push(Word {
                is_glob: true,
                ..folder.derive(format!("{}/**/{name}", folder.text))
            });
        }
    }
    globs
}

/// The same globs for a command that runs in another folder.
pub(super) fn made_absolute(found: &[Word], folders: &Folders) -> Vec<Word> {
    let mut absolute = Vec::new();
    for word in found {
        for folder in folders {
            let place = word.place(folder.as_deref());
            absolute.push(match place.certainty {
                Certainty::Unknown => Word::unknown(),
                _ => word.derive(place.path),
            });
        }
    }
    absolute
}

/// What `-delete` removes, if these are the arguments of `find`.
pub(super) fn deleted(arguments: &Arguments) -> Vec<(Access, Word)> {
    if !arguments.has_trait("find") || !arguments.flags.iter().any(|flag| flag.is("-delete")) {
        return Vec::new();
    }
    let globs = found(arguments).into_iter();
    globs.map(|glob| (Access::Remove, glob)).collect()
}

impl Exec<'_> {
    /// How many bytes its words come to, with `glob` in them.
    pub(super) fn bytes_with(&self, glob: &Word) -> usize {
        let placeholders = self
            .words
            .iter()
            .map(|word| word.text.matches(PLACEHOLDER).count());
        placeholders.sum::<usize>().saturating_mul(glob.text.len())
    }

    /// Its words for one of the globs that are found.
    pub(super) fn words_with(&self, glob: &Word) -> Vec<Word> {
        let filled = |word: &Word| {
            if !word.text.contains(PLACEHOLDER) {
                return word.clone();
            }
            Word {
                is_glob: true,
                ..word.derive(word.text.replace(PLACEHOLDER, &glob.text))
            }
        };
        self.words.iter().map(filled).collect()
    }
}
