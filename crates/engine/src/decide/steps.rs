//! A step of a plan that names a part, as calls that the agent can really make.

use assay_syntax::{AbsolutePath, shell::quote};

use crate::{
    call::Call,
    decision::NextCall,
    json::{Json, Text},
    lines::{Cargo, Carrier, Lines},
    object,
    part::READ,
    tools::is_pattern,
};

/// The calls of which any one would have the part that `step` names, for an agent that sent `goal`.
pub(super) fn calls_for(step: &NextCall, goal: &Call, lines: &Lines) -> Vec<NextCall> {
    let mut calls = Vec::new();
    let mut commands = Vec::new();
    if step.tool == READ {
        let Some(path) = step.args.text("path") else {
            return calls;
        };
        if let Some((tool, reader)) = tool_for(Cargo::Read, goal, lines)
            && let Some(argument) = reader.arguments.first()
            && let Some(args) = object! {}.with_at(argument, path.into())
        {
            calls.push(NextCall { tool, args });
        }
        commands.push(format!("cat {}", quote(path)));
    } else if let Some(pattern) = lines.pattern(&step.tool) {
        commands.extend(pattern.examples().map(String::from));
    }
    if let Some((tool, shell)) = tool_for(Cargo::Line, goal, lines) {
        for command in commands {
            let args = line_args(&command, step, goal, shell, lines);
            calls.extend(args.map(|args| NextCall {
                tool: tool.clone(),
                args,
            }));
        }
    }
    calls
}

/// The tool with which the agent that sent `goal` runs a line, or reads a file.
fn tool_for<'l>(cargo: Cargo, goal: &Call, lines: &'l Lines) -> Option<(Text, &'l Carrier)> {
    let own = lines
        .carriers
        .iter()
        .find(|carrier| carrier.tools.contains(&goal.tool));
    let siblings = own
        .into_iter()
        .flat_map(|own| own.siblings.split_whitespace());
    let declared = lines.carriers.iter().filter(|carrier| carrier.is_declared);
    let declared = declared
        .flat_map(|carrier| &carrier.tools.0)
        .map(Text::as_str);
    let mut candidates = [goal.tool.as_str()]
        .into_iter()
        .chain(siblings)
        .chain(declared);
    candidates.find_map(|tool| match lines.carrier(tool) {
        Some(carrier) if carrier.cargo == cargo && !is_pattern(tool) => {
            Some((tool.into(), carrier))
        }
        _ => None,
    })
}

/// The arguments with which `shell` runs `command` where the goal would run.
fn line_args(
    command: &str,
    step: &NextCall,
    goal: &Call,
    shell: &Carrier,
    lines: &Lines,
) -> Option<Json> {
    let is_goals_tool = shell.tools.contains(&goal.tool);
    let sent = if is_goals_tool {
        goal.args.as_ref()
    } else {
        None
    };
    let mut line = command.to_owned();
    // Under `same: [cwd]`, the step must run in the folder that the goal's line changes to.
    if let Some(folder) = step.args.str("cwd")
        && AbsolutePath::parse(folder) != shell.folder(goal, lines.home.as_deref())
    {
        line = format!("cd {} && {line}", quote(folder));
    }
    let (path, value) = shell.as_argument(&line, sent)?;
    let mut args = object! {}.with_at(&path, value)?;
    if let Some(path) = &shell.cwd
        && let Some(folder) = sent.and_then(|sent| sent.at(path))
    {
        args = args.with_at(path, folder.clone())?;
    }
    Some(args)
}
