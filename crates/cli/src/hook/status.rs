//! `assay hook status`: what is installed, trusted and loaded, and the latest refusals.

use std::{env, path::Path};

use assay_engine::json::Json;

use super::{
    agents, folders, notes, policy,
    settings::{Entry, SettingsFile},
    state::State,
};
use crate::{
    Error,
    arguments::HookOptions,
    terminal::{self, DOUBTFUL, FAINT, STRONG, counted, paint, safe},
};

pub(super) fn status() -> Result<u8, Error> {
    let working_folder = env::current_dir()?;
    let root = folders::project_root(&working_folder);
    let mut text = String::new();
    let mut options = None;
    for agent in agents::ALL {
        // An agent that names a root takes the folder in which it starts, and reads no settings above.
        let folder = if agent.root_variable.is_some() {
            &working_folder
        } else {
            root
        };
        let mut paths = vec![agent.settings(Some(folder))?, agent.settings(None)?];
        paths.dedup();
        let mut is_installed = false;
        for path in paths {
            let file = SettingsFile::read(agent, path)?;
            if !file.entries().is_empty() {
                is_installed = true;
                text += &describe_agent(&file, "installed");
                options.get_or_insert(file.options()?);
            }
        }
        if !is_installed {
            text += &format!(
                "{}: not installed for this folder\n",
                paint(STRONG, agent.title)
            );
        }
    }
    terminal::print_styled(&text)?;
    let is_installed = options.is_some();
    let options = options.unwrap_or_default();
    if !is_installed && policy::layers(&options, root).is_err() {
        terminal::print("There is no policy. `assay hook install` writes one.\n")?;
        return Ok(0);
    }
    let loaded = print_policy(&options, root);
    print_refusals(&options, root)?;
    loaded
}

/// The lines for one settings file that has the hook.
pub(super) fn describe_agent(file: &SettingsFile, verb: &str) -> String {
    let mut text = format!(
        "{}: {verb} in {}\n",
        paint(STRONG, file.agent.title),
        safe(file.path.display())
    );
    let mut doubts = Vec::from_iter(file.obstacle().map(String::from));
    for (event, _) in file.missing_events() {
        doubts.push(format!(
            "it lacks the event {event}. Run `assay hook install` again"
        ));
    }
    if let Some(program) = file.entries().first().and_then(Entry::program)
        && !program.exists()
    {
        doubts.push(format!(
            "`{}` is gone. Run `assay hook install` again",
            program.display()
        ));
    }
    for doubt in doubts {
        text += &format!("  {} {}\n", paint(DOUBTFUL, "!"), safe(doubt));
    }
    text
}

/// Loads the policy as an event would, and says what came of that.
pub(super) fn print_policy(options: &HookOptions, root: &Path) -> Result<u8, Error> {
    let policy = policy::load(options, root).inspect_err(|_| {
        terminal::warning("the policy does not load, so every call is refused");
    })?;
    terminal::diagnose(policy.warnings());
    let paths = policy::layers(options, root)?.concat();
    let paths: Vec<_> = paths.iter().map(|path| safe(path.display())).collect();
    let rules = counted(policy.rule_ids().count(), "rule");
    let mut text = format!(
        "{}: {rules} from {}\n",
        paint(STRONG, "Policy"),
        paths.join(" and ")
    );
    if policy.has_result_rules() {
        text += &format!(
            "  {} its `results` rules are not enforced by the hook\n",
            paint(DOUBTFUL, "!")
        );
    }
    if options.observe {
        text += &format!(
            "  {} with `--observe`, nothing is refused\n",
            paint(DOUBTFUL, "!")
        );
    }
    terminal::print_styled(&text)?;
    Ok(0)
}

fn print_refusals(options: &HookOptions, root: &Path) -> Result<(), Error> {
    let state = State::open(options, root)?;
    let refusals = notes::refusals(&*state.store).map_err(|failure| state.describe(failure))?;
    let mut text = format!(
        "{}: {}\n",
        paint(STRONG, "State"),
        safe(state.path.display())
    );
    drop(state);
    let refusals = refusals.as_array().unwrap_or_default();
    let heading = if options.observe {
        "Latest calls that would have been refused"
    } else {
        "Latest refusals"
    };
    let none = if refusals.is_empty() { " none" } else { "" };
    text += &format!("{}:{none}\n", paint(STRONG, heading));
    for refusal in refusals {
        let field = |key| refusal.get(key).map(Json::to_plain).unwrap_or_default();
        let place = paint(FAINT, format!("{} in {}", field("time"), field("cwd")));
        text += &format!(
            "  {place}\n    {}: {}\n",
            safe(field("tool")),
            safe(field("reason"))
        );
    }
    terminal::print_styled(&text)
}
