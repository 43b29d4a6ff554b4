//! The hook's entries in an agent's settings. All else stays, comments and layout too.

use std::{
    env,
    ffi::OsString,
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use assay_engine::json::Json;
use assay_syntax::shell;
use clap::Parser;
use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstObject, CstRootNode},
};

use super::agents::{Agent, Event, Place};
use crate::arguments::{Arguments, Command, HookOptions};

const BOM: &str = "\u{feff}";

/// One file of one agent.
pub(super) struct SettingsFile {
    pub(super) agent: &'static Agent,
    pub(super) path: PathBuf,
    /// Empty if there is no file.
    written: String,
    root: CstRootNode,
}

/// One of the hook's entries.
pub(super) struct Entry {
    pub(super) place: Place,
    /// The command, up to and with `assay`.
    launch: String,
    /// What follows `hook` in it.
    flags: String,
    handler: CstObject,
    group: CstObject,
}

/// The options that these words after `assay hook` give.
pub(super) fn options_in(flags: &[OsString]) -> Result<HookOptions, String> {
    // Most events have none, and building the parser would take a tenth of their time.
    if flags.is_empty() {
        return Ok(HookOptions::default());
    }
    let words = ["assay".into(), "hook".into()]
        .into_iter()
        .chain(flags.iter().cloned());
    match Arguments::try_parse_from(words)
        .map_err(|error| error.to_string())?
        .command
    {
        Command::Hook(hook) => Ok(hook.options),
        _ => Ok(HookOptions::default()),
    }
}

fn objects_under(owner: &CstObject, key: &str) -> Vec<(usize, CstObject)> {
    let elements = owner
        .array_value(key)
        .map(|list| list.elements())
        .unwrap_or_default();
    let numbered = elements.into_iter().enumerate();
    numbered
        .filter_map(|(index, element)| Some((index, element.as_object()?)))
        .collect()
}

/// If a handler's command is `assay hook`: what stands before and after the `hook`.
fn own_command(handler: &CstObject) -> Option<(String, String)> {
    let line = handler
        .get("command")?
        .value()?
        .as_string_lit()?
        .decoded_value()
        .ok()?;
    line.match_indices(" hook").find_map(|(position, word)| {
        let (launch, rest) = line.split_at(position);
        let flags = rest.strip_prefix(word)?;
        let program = launch
            .trim_end_matches(['\'', '"'])
            .rsplit(['/', '\\', ' ', '\'', '"'])
            .next()?;
        let is_ours = is_assay(program) && (flags.is_empty() || flags.starts_with(' '));
        if is_ours {
            Some((launch.into(), flags.into()))
        } else {
            None
        }
    })
}

/// Whether a program's name is ours. A user may have renamed the file.
fn is_assay(program: &str) -> bool {
    let is_own_name = |own: PathBuf| own.file_name().is_some_and(|name| name == program);
    matches!(program, "assay" | "assay.exe") || env::current_exe().is_ok_and(is_own_name)
}

impl Entry {
    /// The path of its `assay`, unless the user has it found in another way, such as on the PATH.
    pub(super) fn program(&self) -> Option<PathBuf> {
        match shell::split(&self.launch)?.as_slice() {
            [only] if Path::new(only).is_absolute() => Some(only.into()),
            _ => None,
        }
    }

    pub(super) fn runs_other_than(&self, program: &str) -> bool {
        self.program().is_some_and(|own| own != Path::new(program))
    }
}

impl SettingsFile {
    pub(super) fn read(agent: &'static Agent, path: PathBuf) -> Result<SettingsFile, String> {
        let unreadable = |cause: String| format!("cannot read `{}`: {cause}", path.display());
        let written = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            read => read.map_err(|error| unreadable(error.to_string()))?,
        };
        // Gemini CLI allows comments.
        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_trailing_commas: false,
            ..ParseOptions::default()
        };
        let root = CstRootNode::parse(written.trim_start_matches(BOM), &options)
            .map_err(|error| unreadable(error.to_string()))?;
        Ok(SettingsFile {
            agent,
            path,
            written,
            root,
        })
    }

    pub(super) fn entries(&self) -> Vec<Entry> {
        let mut entries = Vec::new();
        let Some(hooks) = self.hooks() else {
            return entries;
        };
        for event in hooks
            .properties()
            .iter()
            .filter_map(|event| event.decoded_name())
        {
            for (group_index, group) in objects_under(&hooks, &event) {
                for (index, handler) in objects_under(&group, "hooks") {
                    if let Some((launch, flags)) = own_command(&handler) {
                        let place = Place {
                            event: event.clone(),
                            group: group_index,
                            handler: index,
                        };
                        entries.push(Entry {
                            place,
                            launch,
                            flags,
                            handler,
                            group: group.clone(),
                        });
                    }
                }
            }
        }
        entries
    }

    fn hooks(&self) -> Option<CstObject> {
        self.root.object_value()?.object_value("hooks")
    }

    /// The agent's events for which the file has no entry.
    pub(super) fn missing_events(&self) -> Vec<(&'static str, Event)> {
        let entries = self.entries();
        let mut events = self.agent.events.to_vec();
        events.retain(|(name, _)| entries.iter().all(|entry| entry.place.event != *name));
        events
    }

    /// The options that the hook is run with, as far as they are written out.
    pub(super) fn options(&self) -> Result<HookOptions, String> {
        let words = self
            .entries()
            .first()
            .and_then(|entry| shell::split(&format!("hook{}", entry.flags)));
        options_in(&Vec::from_iter(
            words.into_iter().flatten().skip(1).map(OsString::from),
        ))
    }

    /// Why the agent may skip the hook.
    pub(super) fn obstacle(&self) -> Option<&'static str> {
        let text = self.written.trim_start_matches(BOM);
        if !self.agent.reads_bom && text.len() < self.written.len() {
            return Some("the agent cannot load a file that starts with a byte order mark");
        }
        if !self.agent.reads_comments
            && !text.trim().is_empty()
            && Json::parse_lenient(text.as_bytes()).is_err()
        {
            return Some("the agent cannot load a file that has comments, so it does not run");
        }
        let places: Vec<_> = self
            .entries()
            .into_iter()
            .map(|entry| entry.place)
            .collect();
        (self.agent.obstacle)(&self.path, &self.root.object_value()?, &places)
    }

    /// Has each event run the `assay` at `program`. Options that the user has added are kept.
    pub(super) fn register(&self, program: &str) -> Result<(), String> {
        let launch = shell::quote(program);
        for entry in self.entries() {
            if entry.runs_other_than(program)
                && let Some(command) = entry.handler.get("command")
            {
                command.set_value(format!("{launch} hook{}", entry.flags).into());
            }
        }
        let line = match self.entries().first() {
            Some(entry) => format!("{} hook{}", entry.launch, entry.flags),
            None => format!("{launch} hook"),
        };
        for (name, event) in self.missing_events() {
            let groups = self
                .root
                .object_value_or_create()
                .and_then(|settings| settings.object_value_or_create("hooks"))
                .and_then(|hooks| hooks.array_value_or_create(name));
            let path = self.path.display();
            let groups = groups.ok_or(format!(
                "in `{path}`, `hooks` must be an object at the top, and `hooks.{name}` a list"
            ))?;
            groups.append(self.group(&line, event));
        }
        Ok(())
    }

    fn group(&self, line: &str, event: Event) -> CstInputValue {
        let mut handler = vec![
            ("type".into(), "command".into()),
            ("command".into(), line.into()),
            ("timeout".into(), self.agent.timeout.into()),
        ];
        if event == Event::BeforeTool && self.agent.has_on_failure {
            handler.push(("onFailure".into(), "block".into()));
        }
        let handlers = CstInputValue::Array(vec![CstInputValue::Object(handler)]);
        CstInputValue::Object(vec![("hooks".into(), handlers)])
    }

    /// Removes the entries, and the lists that held nothing else.
    pub(super) fn unregister(&self) {
        for Entry {
            place,
            handler,
            group,
            ..
        } in self.entries()
        {
            handler.remove();
            if objects_under(&group, "hooks").is_empty() {
                group.remove();
            }
            let Some(hooks) = self.hooks() else { continue };
            if objects_under(&hooks, &place.event).is_empty() {
                remove_key(&hooks, &place.event);
            }
            if hooks.properties().is_empty()
                && let Some(settings) = self.root.object_value()
            {
                remove_key(&settings, "hooks");
            }
        }
    }

    /// Writes the file, and says whether it has changed.
    pub(super) fn save(&self) -> Result<bool, String> {
        let bom = if self.written.starts_with(BOM) {
            BOM
        } else {
            ""
        };
        let text = format!("{bom}{}", self.root);
        if text == self.written {
            return Ok(false);
        }
        replace(&self.path, &text)
            .map_err(|error| format!("cannot write `{}`: {error}", self.path.display()))?;
        Ok(true)
    }
}

fn remove_key(owner: &CstObject, key: &str) {
    if let Some(property) = owner.get(key) {
        property.remove();
    }
}

/// Replaces a file in one step, since a running agent may read it. A link and the mode are kept.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    fs::create_dir_all(path.parent().unwrap_or(&path))?;
    let draft = path.with_added_extension("assay-draft");
    fs::write(&draft, "")?;
    if let Ok(old) = path.metadata() {
        fs::set_permissions(&draft, old.permissions())?;
    }
    fs::write(&draft, text)?;
    fs::rename(draft, path)
}
