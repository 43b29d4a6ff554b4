//! `assay hook install` and `uninstall`.

use std::{env, fs, path::Path};

use assay_engine::json::Json;
use assay_runtime::policy_files::all_files;

use super::{
    agents::{self, Agent},
    folders::{self, PROJECT_POLICY},
    settings::SettingsFile,
    status,
};
use crate::{
    Error,
    arguments::{AgentName, HookOptions, Registration},
    terminal::{self, safe},
};

const STARTER: &str = include_str!("starter.yaml");

pub(super) fn install(registration: &Registration) -> Result<u8, Error> {
    let root = env::current_dir()?;
    let mut files = read_settings(registration, &root)?;
    if registration.agents.is_empty() {
        files.retain(|file| is_found(file.agent, &root));
    }
    if files.is_empty() {
        return Err(Error::Other(
            "no coding agent was found. Name one: `assay hook install claude`, `codex` or `gemini`"
                .into(),
        ));
    }
    // An agent may be started with another PATH, on which there is no `assay`.
    let program = env::current_exe()?;
    let program = program
        .to_str()
        .ok_or("the path of `assay` is not UTF-8".to_owned())?;
    let mut moved = Vec::new();
    for file in &files {
        if file
            .entries()
            .iter()
            .any(|entry| entry.runs_other_than(program))
        {
            moved.push(file.agent.name);
        }
        file.register(program)?;
    }

    // The policy comes first, since a hook without one refuses every call.
    let inherited = folders::project_root(&root).join(PROJECT_POLICY);
    let folder = if registration.user {
        folders::user_policy()?
    } else if inherited.exists() {
        inherited
    } else {
        root.join(PROJECT_POLICY)
    };
    let mut text = String::new();
    if !folder.exists() || all_files(&folder)?.is_empty() {
        let starter = folder.join("policy.yaml");
        let policy = starter_text()?;
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(&starter, policy))
            .map_err(|error| format!("cannot write `{}`: {error}", starter.display()))?;
        text += &format!("Wrote a starter policy to {}\n", safe(starter.display()));
        if !registration.user {
            text += "Commit it and the settings, or have git ignore them. Else `git stash -u` takes them away.\n";
        }
    }
    for file in &files {
        let verb = if file.save()? {
            "installed"
        } else {
            "already installed"
        };
        text += &status::describe_agent(file, verb);
    }
    if moved.contains(&AgentName::Codex) {
        text += "The hook's command has changed, so Codex skips it until you trust it again with `/hooks`.\n";
    }
    terminal::print_styled(&text)?;
    let options = match files.first() {
        Some(file) => file.options()?,
        None => HookOptions::default(),
    };
    status::print_policy(&options, folders::project_root(&root))
}

pub(super) fn uninstall(registration: &Registration) -> Result<u8, Error> {
    let mut text = String::new();
    for file in read_settings(registration, &env::current_dir()?)? {
        file.unregister();
        if file.save()? {
            text += &format!(
                "{}: removed from {}\n",
                file.agent.title,
                safe(file.path.display())
            );
        }
    }
    if text.is_empty() {
        text += if registration.user {
            "The hook is not installed for this user.\n"
        } else {
            "The hook is not installed in this folder. For the user's own, add --user.\n"
        };
    }
    terminal::print(&text)?;
    Ok(0)
}

/// The starter guards the user's own policy and the state, wherever this machine has them.
fn starter_text() -> Result<String, String> {
    let home = folders::home()?;
    let state = folders::state_file()?.with_file_name("");
    let mut text = STARTER.to_owned();
    for (usual, actual) in [
        ("~/.config/assay", folders::user_policy()?),
        ("~/.local/state/assay", state),
    ] {
        let actual = match actual.strip_prefix(&home) {
            Ok(inside) => Path::new("~").join(inside),
            Err(_) => actual,
        };
        let glob =
            |folder: &Path| Json::from(folder.join("**").to_string_lossy().as_ref()).to_text();
        text = text.replace(&glob(Path::new(usual)), &glob(&actual));
    }
    Ok(text)
}

/// The settings of the agents that are named, or else of all.
fn read_settings(registration: &Registration, root: &Path) -> Result<Vec<SettingsFile>, String> {
    let mut files = Vec::new();
    for agent in agents::ALL {
        if registration.agents.is_empty() || registration.agents.contains(&agent.name) {
            let scope = if registration.user { None } else { Some(root) };
            files.push(SettingsFile::read(agent, agent.settings(scope)?)?);
        }
    }
    Ok(files)
}

/// Whether its program is on the PATH, or it has a folder in the project or the user's home.
fn is_found(agent: &Agent, root: &Path) -> bool {
    let has_folder = |scope| {
        agent
            .settings(scope)
            .is_ok_and(|file| file.parent().is_some_and(Path::is_dir))
    };
    let search_path = env::var_os("PATH").unwrap_or_default();
    has_folder(Some(root))
        || has_folder(None)
        || env::split_paths(&search_path).any(|folder| folder.join(agent.program).is_file())
}
