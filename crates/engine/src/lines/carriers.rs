//! The tools whose calls have parts, and where their arguments hold them.

use assay_syntax::{
    AbsolutePath,
    shell::{self, Access, File, Line, Place, Surroundings},
};

use crate::{
    call::Call,
    json::{Json, Path, Segment, Text, display_path},
    schema::with_home,
    tools::ToolSet,
};

/// What a tool's argument holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cargo {
    /// A shell line, or a list of words.
    Line,
    /// The path of a file that is read, or a list of them.
    Read,
    Write,
    /// A patch in the form of Codex's `apply_patch`.
    Patch,
}

/// Some tools that carry parts alike.
pub(crate) struct Carrier {
    pub(crate) tools: ToolSet,
    pub(crate) cargo: Cargo,
    /// The names under which a call may have it.
    pub(crate) arguments: Vec<Path>,
    /// The argument that gives the working folder.
    pub(crate) cwd: Option<Path>,
    /// For a coding agent's tool: that agent's tools that run a line and read a file.
    pub(crate) siblings: &'static str,
    /// The policy names it under `shell`.
    pub(crate) is_declared: bool,
}

/// The coding agents' tools. Each row has their names, what they carry and in which arguments, the
/// argument for the folder, and their siblings.
const BUILT_IN: [(&str, Cargo, &str, &str, &str); 13] = [
    // Claude Code. Codex's hooks also call its shell `Bash`.
    ("Bash bash", Cargo::Line, "command", "", "Read"),
    ("Read", Cargo::Read, "file_path path", "", "Bash Read"),
    ("Grep", Cargo::Read, "path", "", "Bash Read"),
    (
        "Write Edit MultiEdit",
        Cargo::Write,
        "file_path path",
        "",
        "Bash Read",
    ),
    (
        "NotebookEdit",
        Cargo::Write,
        "notebook_path",
        "",
        "Bash Read",
    ),
    // Codex.
    ("exec_command", Cargo::Line, "cmd", "workdir", ""),
    (
        "shell shell_command local_shell",
        Cargo::Line,
        "command",
        "workdir",
        "",
    ),
    ("view_image", Cargo::Read, "path", "", ""),
    (
        "apply_patch",
        Cargo::Patch,
        "command input patch",
        "",
        "Bash",
    ),
    // Gemini CLI.
    (
        "run_shell_command",
        Cargo::Line,
        "command",
        "dir_path",
        "read_file",
    ),
    (
        "read_file",
        Cargo::Read,
        "file_path absolute_path path",
        "",
        "run_shell_command read_file",
    ),
    (
        "read_many_files grep_search search_file_content",
        Cargo::Read,
        "include paths dir_path",
        "",
        "run_shell_command read_file",
    ),
    (
        "write_file replace",
        Cargo::Write,
        "file_path path",
        "",
        "run_shell_command read_file",
    ),
];

/// With one of these, a shell tool answers before its line has ended.
const BACKGROUND_FLAGS: [&str; 2] = ["run_in_background", "is_background"];

/// Whether this is a coding agent's own tool that reads or writes files, and runs no line.
pub fn is_file_tool(tool: &str) -> bool {
    BUILT_IN.iter().any(|(tools, cargo, ..)| {
        *cargo != Cargo::Line && tools.split(' ').any(|name| name == tool)
    })
}

impl Carrier {
    pub(crate) fn built_in() -> impl Iterator<Item = Carrier> {
        let paths = |names: &'static str| {
            let names = names.split_whitespace();
            names.map(|name| vec![Segment::Key(name.into())])
        };
        BUILT_IN
            .into_iter()
            .map(move |(tools, cargo, arguments, cwd, siblings)| Carrier {
                tools: ToolSet(tools.split(' ').map(Into::into).collect()),
                cargo,
                arguments: paths(arguments).collect(),
                cwd: paths(cwd).next(),
                siblings,
                is_declared: false,
            })
    }

    /// Its part of a rule's fingerprint.
    pub(crate) fn canonical(&self) -> String {
        let names = self
            .arguments
            .iter()
            .chain(&self.cwd)
            .map(|path| display_path(path));
        format!(" shell {} {}", self.tools.canonical(), Json::list(names))
    }

    /// The folder in which `call` works, if that is known.
    pub(crate) fn folder(&self, call: &Call, home: Option<&str>) -> Option<AbsolutePath> {
        let own = call.cwd.as_deref().and_then(AbsolutePath::parse);
        let argument = self
            .cwd
            .as_ref()
            .and_then(|path| call.args.as_ref()?.at(path));
        let path = match argument {
            None | Some(Json::Null) => return own,
            Some(given) => with_home(given.as_str()?, home)?,
        };
        match own {
            Some(own) => own.join(&path),
            None => AbsolutePath::parse(&path),
        }
    }

    /// The shell line of a call. A list of words is given as the line that quotes them.
    pub(crate) fn line_in(&self, args: &Json) -> Option<Text> {
        match args.at(self.arguments.first()?)? {
            Json::String(line) => Some(line.clone()),
            Json::Array(words) => {
                let quoted = words.iter().map(|word| word.as_str().map(shell::quote));
                Some(quoted.collect::<Option<Vec<_>>>()?.join(" ").into())
            }
            _ => None,
        }
    }

    /// `line` in the form that `args` give their own in: as text, or as a list of words.
    pub(crate) fn as_argument(&self, line: &str, args: Option<&Json>) -> Option<(Path, Json)> {
        let path = self.arguments.first()?.clone();
        let value = match args.and_then(|args| args.at(&path)) {
            Some(Json::Array(_)) => Json::list(shell::split(line)?),
            _ => line.into(),
        };
        Some((path, value))
    }

    /// The parts of `call`, whose arguments are `args`, or why they cannot be told.
    pub(super) fn read(
        &self,
        call: &Call,
        args: &Json,
        home: Option<&str>,
    ) -> Result<Line, String> {
        let folder = self.folder(call, home);
        let folder = folder.as_ref();
        if self.cargo != Cargo::Line {
            return Line::of_files(self.files(args, folder, home))
                .map_err(|cause| cause.to_string());
        }
        let Some(text) = self.line_in(args) else {
            let name = self
                .arguments
                .first()
                .map(|path| display_path(path))
                .unwrap_or_default();
            return Err(format!(
                "The argument `{name}` must be a shell line, or a list of words"
            ));
        };
        let mut line =
            shell::read(&text, Surroundings { folder, home }).map_err(|cause| cause.to_string())?;
        let is_set = |flag| {
            args.given(flag)
                .is_some_and(|value| *value != Json::Bool(false))
        };
        if BACKGROUND_FLAGS.into_iter().any(is_set) {
            line.put_in_background();
        }
        Ok(line)
    }

    fn files(&self, args: &Json, folder: Option<&AbsolutePath>, home: Option<&str>) -> Vec<File> {
        let mut values = Vec::new();
        // A patch may come as bare text.
        if self.cargo == Cargo::Patch && args.as_str().is_some() {
            values.push(args);
        }
        for value in self.arguments.iter().filter_map(|path| args.at(path)) {
            match value {
                Json::Null => {}
                Json::Array(items) => values.extend(items.iter()),
                value => values.push(value),
            }
        }
        let access = match self.cargo {
            Cargo::Read => Access::Read,
            _ => Access::Write,
        };
        let mut files = Vec::new();
        for text in values.into_iter().map(Json::as_str) {
            if self.cargo == Cargo::Patch {
                files.extend(shell::files_of_patch(text.unwrap_or_default(), folder));
                continue;
            }
            let place = match text.and_then(|path| with_home(path, home)) {
                Some(path) => Place::of(&path, folder),
                None => Place::unknown(),
            };
            files.push(File { access, place });
        }
        if files.is_empty() {
            // A search without a path starts in the working folder.
            let is_search = self.cargo == Cargo::Read && args.as_object().is_some();
            let place = if is_search {
                Place::of(".", folder)
            } else {
                Place::unknown()
            };
            files.push(File { access, place });
        }
        files
    }
}
