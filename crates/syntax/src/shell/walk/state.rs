//! What is known of the shell at one point of a line, whichever way it got there.

use std::{collections::BTreeMap, rc::Rc};

use smallvec::smallvec;
use smol_str::SmolStr;

use crate::shell::{ALL_UNKNOWN, command::Folders, line::PartSet, word::Word};

/// With more possible folders than this, the folder is unknown.
const MAX_FOLDERS: usize = 16;
/// Further variables are unknown.
const MAX_VARIABLES: usize = 256;

#[derive(Clone)]
pub(super) struct State {
    pub(super) folders: Folders,
    /// Where `cd -` leads.
    pub(super) previous_folders: Folders,
    /// Those that `pushd` has left, to any of which `popd` may go back.
    pub(super) pushed_folders: Folders,
    /// `"$@"`, if it is known.
    pub(super) arguments: Option<Rc<[Word]>>,
    /// Those that the line has set, and `HOME`. Any other is unknown.
    variables: Rc<BTreeMap<SmolStr, Value>>,
    pub(super) has_pipefail: bool,
    /// The parts that have succeeded.
    pub(super) proven: PartSet,
    /// False after `exit` and its like. What follows is still read, but decides nothing.
    pub(super) is_reachable: bool,
}

/// The value of a variable.
#[derive(Clone, PartialEq)]
pub(super) struct Value {
    /// It may have unknown pieces.
    pub(super) text: SmolStr,
    /// It is the name of any one file that `text` matches.
    pub(super) is_glob: bool,
}

/// The states after a command, by its status.
#[derive(Clone)]
pub(super) struct Outcome {
    pub(super) success: State,
    pub(super) failure: State,
}

impl Value {
    pub(super) const UNKNOWN: Value = Value {
        text: SmolStr::new_static(ALL_UNKNOWN),
        is_glob: false,
    };

    pub(super) fn of(text: impl Into<SmolStr>) -> Value {
        Value {
            text: text.into(),
            is_glob: false,
        }
    }
}

/// For a variable that gets one of the words that this one comes to.
impl From<&Word> for Value {
    fn from(word: &Word) -> Value {
        if word.may_split {
            return Value::UNKNOWN;
        }
        Value {
            text: word.text.clone(),
            is_glob: word.is_glob,
        }
    }
}

/// Adds to `folders` those of `others` that it lacks.
pub(super) fn add_folders(folders: &mut Folders, others: &Folders) {
    for folder in others {
        if !folders.contains(folder) {
            folders.push(folder.clone());
        }
    }
    if folders.len() > MAX_FOLDERS {
        *folders = smallvec![None];
    }
}

impl State {
    pub(super) fn new(folders: Folders, home: Option<Value>) -> State {
        let variables = home.map(|home| ("HOME".into(), home));
        State {
            folders,
            previous_folders: smallvec![None],
            pushed_folders: Folders::new(),
            arguments: None,
            variables: Rc::new(variables.into_iter().collect()),
            has_pipefail: false,
            proven: PartSet::default(),
            is_reachable: true,
        }
    }

    /// The state in which another shell starts that this one runs.
    pub(super) fn of_new_shell(&self) -> State {
        State {
            proven: self.proven.clone(),
            is_reachable: self.is_reachable,
            ..State::new(self.folders.clone(), self.variable("HOME").cloned())
        }
    }

    /// This state, after another process has ended in `inner`. Only what succeeded there counts.
    pub(super) fn after_process(&self, inner: &State) -> State {
        State {
            proven: inner.proven.clone(),
            is_reachable: inner.is_reachable,
            ..self.clone()
        }
    }

    pub(super) fn unreachable(&self) -> State {
        State {
            is_reachable: false,
            ..self.clone()
        }
    }

    /// `None` if the line has not set it.
    pub(super) fn variable(&self, name: &str) -> Option<&Value> {
        self.variables.get(name)
    }

    /// What `$name` comes to.
    pub(super) fn value(&self, name: &str) -> Value {
        match (self.variable(name), self.folders.as_slice()) {
            (Some(value), _) => value.clone(),
            (None, [Some(folder)]) if name == "PWD" => Value::of(folder.to_text()),
            (None, _) => Value::UNKNOWN,
        }
    }

    /// What `~` comes to, with `user` after it.
    pub(super) fn tilde(&self, user: &str) -> Value {
        match user {
            "" => self.value("HOME"),
            "+" => self.value("PWD"),
            _ => Value::UNKNOWN,
        }
    }

    pub(super) fn set(&mut self, name: &str, value: Value) {
        let changes_the_shell = matches!(name, "IFS" | "CDPATH" | "PWD");
        if self.variables.len() < MAX_VARIABLES
            || self.variables.contains_key(name)
            || changes_the_shell
        {
            Rc::make_mut(&mut self.variables).insert(name.into(), value);
        }
    }

    /// Gives a variable what it has in `earlier`.
    pub(super) fn restore(&mut self, name: &str, earlier: &State) {
        match earlier.variable(name) {
            Some(value) => self.set(name, value.clone()),
            None => drop(Rc::make_mut(&mut self.variables).remove(name)),
        }
    }

    /// Makes the variables unknown whose names are `affected`.
    pub(super) fn forget(&mut self, affected: impl Fn(&str) -> bool) {
        for (name, value) in Rc::make_mut(&mut self.variables) {
            if affected(name) {
                *value = Value::UNKNOWN;
            }
        }
    }

    /// Makes `$1` and those after it unknown.
    pub(super) fn forget_arguments(&mut self) {
        self.arguments = None;
        self.forget(|name| name.starts_with(|c: char| c.is_ascii_digit()));
    }

    /// Gives `words` to the numbered variables, from the number `first` on, which is 0 or 1.
    pub(super) fn set_arguments(&mut self, words: &[Word], first: usize) {
        self.forget_arguments();
        self.arguments = words.get(1 - first..).map(Rc::from);
        for (number, word) in (first..10).zip(words) {
            if word.may_split {
                break;
            }
            self.set(&number.to_string(), Value::from(word));
            // A glob may be several words, so the numbers of the later ones are not known.
            if word.is_glob {
                break;
            }
        }
    }

    /// Makes this the state of a shell that may also have come by way of `other`.
    pub(super) fn merge(&mut self, other: &State) {
        if !other.is_reachable {
            return;
        }
        if !self.is_reachable {
            return self.clone_from(other);
        }
        add_folders(&mut self.folders, &other.folders);
        add_folders(&mut self.previous_folders, &other.previous_folders);
        add_folders(&mut self.pushed_folders, &other.pushed_folders);
        if !self.has_arguments_of(other) {
            self.arguments = None;
        }
        self.has_pipefail &= other.has_pipefail;
        self.proven.keep_common(&other.proven);
        if !Rc::ptr_eq(&self.variables, &other.variables) {
            let own = self.variables.clone();
            for name in own.keys().chain(other.variables.keys()) {
                if own.get(name) != other.variable(name) {
                    self.set(name, Value::UNKNOWN);
                }
            }
        }
    }

    fn has_arguments_of(&self, other: &State) -> bool {
        self.arguments.as_ref().map(Rc::as_ptr) == other.arguments.as_ref().map(Rc::as_ptr)
    }

    /// Makes this a state in which any round of a loop may start, given that one ended in `end`.
    /// False if it already was one.
    pub(super) fn widen(&mut self, end: &State) -> bool {
        let before = self.clone();
        self.merge(end);
        // Each further round could lead to yet another folder.
        if self.folders != before.folders {
            self.folders = before.folders.clone();
            add_folders(&mut self.folders, &smallvec![None]);
        }
        self.folders != before.folders
            || self.variables != before.variables
            || !self.has_arguments_of(&before)
            || self.has_pipefail != before.has_pipefail
    }
}

/// Merges `state` into those that `gathered` stands for.
pub(super) fn gather(gathered: &mut Option<State>, state: &State) {
    match gathered {
        Some(earlier) => earlier.merge(state),
        None => *gathered = Some(state.clone()),
    }
}

impl Outcome {
    /// For a command whose status says nothing.
    pub(super) fn regardless(state: State) -> Outcome {
        Outcome {
            success: state.clone(),
            failure: state,
        }
    }

    /// The state after it, whatever its status.
    pub(super) fn either(mut self) -> State {
        self.success.merge(&self.failure);
        self.success
    }

    pub(super) fn merge(&mut self, other: &Outcome) {
        self.success.merge(&other.success);
        self.failure.merge(&other.failure);
    }

    /// Adds a way to end that may have either status.
    pub(super) fn allow_for(&mut self, state: Option<&State>) {
        if let Some(state) = state {
            self.success.merge(state);
            self.failure.merge(state);
        }
    }

    pub(super) fn change_both(&mut self, change: impl Fn(&mut State)) {
        change(&mut self.success);
        change(&mut self.failure);
    }
}
