//! What a policy says of shell lines: command patterns, `shell`, `instead` and `unlisted_commands`.

use std::sync::Arc;

use assay_syntax::shell::{Pattern, Replacement};

use super::{Loader, keys, mentions::argument_path};
use crate::{
    Scope,
    json::Segment,
    lines::{Cargo, Carrier, SHELL_RULE},
    names::closest,
    part::{READ, WRITE, command_pattern, is_part_name},
    rules::{Instead, Reaction},
    tool_rules::{Clause, Layers},
    tools::ToolSet,
    yaml::{Node, Pair, Span},
};

const COMMAND_ARGUMENTS: [&str; 8] = [
    "program",
    "words",
    "flags",
    "paths",
    "piped_from",
    "cwd",
    "text",
    "input",
];
const FILE_ARGUMENTS: [&str; 1] = ["path"];

impl Loader {
    /// Notes a name that starts with `$`, which may stand for parts.
    pub(super) fn note_part_name(&mut self, name: &str, span: &Span) {
        if let Some(text) = command_pattern(name) {
            match Pattern::parse(text) {
                Ok(_) if self.lines.pattern(name).is_some() => {}
                Ok(pattern) => self.lines.patterns.push((name.into(), pattern)),
                Err(cause) => drop(
                    self.problems
                        .error(span, format!("`{name}` is no command pattern"))
                        .help(cause),
                ),
            }
        } else if name == READ {
            self.lines.names_reads = true;
        } else if name == WRITE {
            self.lines.names_writes = true;
        } else if !name.starts_with("${") {
            let meant = match closest(name, [READ, WRITE]) {
                Some(meant) => meant.to_owned(),
                None => name.replacen('$', "$ ", 1),
            };
            self.problems
                .warning(span, format!("`{name}` is taken for the name of a tool"))
                .help(format!("did you mean `{meant}`?"));
        }
    }

    /// Reads the `shell` of a file.
    pub(super) fn read_shell(&mut self, file: &Node) {
        for pair in self.section(file, "shell") {
            let fields = self.problems.fields(&pair.value, keys::SHELL);
            let tools = self.named_tools(&pair.key, &pair.key_span);
            if tools.names_parts() {
                self.problems
                    .error(&pair.key_span, "expected a tool that runs shell lines");
            }
            let is_built_in =
                |known: Carrier| known.tools.0.iter().any(|tool| tools.contains(tool));
            if self.layer > 0 && Carrier::built_in().any(is_built_in) {
                self.problems
                    .error(
                        &pair.key_span,
                        "this would hide a coding agent's own tool from the user's policy",
                    )
                    .help("leave it out, since those tools are known");
            }
            let command = fields.require("command", &mut self.problems);
            let [command, cwd] = [command, fields.get("cwd")].map(|node| {
                let path = argument_path(&self.problems.text(node?)?);
                self.declared_by_shell
                    .push((tools.clone(), path.clone(), node?.span.clone()));
                Some(path)
            });
            self.lines.carriers.push(Carrier {
                tools,
                cargo: Cargo::Line,
                arguments: command.into_iter().collect(),
                cwd,
                siblings: "",
                is_declared: true,
            });
        }
    }

    pub(super) fn read_unlisted_commands(&mut self, file: &Node) {
        let choices = [
            ("allow", None),
            ("ask", Some(Reaction::Ask)),
            ("deny", Some(Reaction::Refuse)),
        ];
        let Some(Some(reaction)) = self.choice_under(file, "unlisted_commands", &choices) else {
            return;
        };
        let id = self.rule_id(None, "unlisted_commands".into(), Scope::Everything);
        self.policy.command_listers.add(Layers::only(self.layer));
        // Of several files, the strictest counts.
        if !matches!(self.policy.unlisted_commands, Some((_, Reaction::Refuse))) {
            self.policy.unlisted_commands = Some((id, reaction));
        }
    }

    /// Reads the `instead` of the entry `name`.
    pub(super) fn read_instead(&mut self, name: &str, node: &Node, tools: &ToolSet) {
        if tools.0.iter().any(|name| command_pattern(name).is_none()) {
            self.problems.error(
                &node.span,
                "`instead` stands only under a command pattern, such as `$ npm install`",
            );
        }
        let Some(text) = self.problems.text(node) else {
            return;
        };
        let text = command_pattern(&text).unwrap_or(&text).trim();
        let id = self.rule_id(None, format!("{name}.instead"), Scope::ArgsAlone);
        match Replacement::parse(text) {
            Ok(replacement) => {
                let instead = Instead {
                    id,
                    patterns: tools.clone(),
                    replacement,
                    text: text.into(),
                };
                self.clauses
                    .push((tools.clone(), Clause::Instead(Arc::new(instead))));
            }
            Err(cause) => drop(self.problems.error(&node.span, cause)),
        }
    }

    /// Reports a keyword for one text that stands directly under a list of a command's words.
    pub(super) fn check_lists_of_commands(&mut self, arguments: &[Pair], tools: &ToolSet) {
        if tools.0.is_empty() || tools.0.iter().any(|name| command_pattern(name).is_none()) {
            return;
        }
        for Pair { key, value, .. } in arguments {
            let for_text = ["under", "except", "hosts", "pattern"]
                .into_iter()
                .find_map(|keyword| value.get(keyword));
            if let ("words" | "flags" | "paths" | "piped_from", Some(node)) =
                (key.as_str(), for_text)
            {
                self.problems
                    .error(&node.span, format!("`{key}` is a list"))
                    .help("put the rule under `items`");
            }
        }
    }

    /// Has the policy find the parts of calls, if it names any. It must come after all rules.
    pub(super) fn finish_lines(&mut self) {
        let lines = &self.lines;
        let names_parts = !lines.patterns.is_empty() || lines.names_reads || lines.names_writes;
        if !names_parts && self.policy.unlisted_commands.is_none() {
            return;
        }
        self.check_arguments_of_parts();
        for (tools, path, span) in std::mem::take(&mut self.declared_by_shell) {
            self.declare(&tools, [path].into_iter(), &SHELL_RULE, &span);
        }
        let mut lines = std::mem::take(&mut self.lines);
        lines.carriers.extend(Carrier::built_in());
        lines.home = self.home.clone();
        for rule in &mut self.policy.rules {
            rule.carriers = lines.carriers_of(&rule.watched);
        }
        for (tools, clause) in &mut self.clauses {
            if let Clause::Watcher(_) = clause {
                let carriers = lines.carriers_of(tools);
                tools.0.extend(carriers.0);
            }
        }
        self.policy.lines = Some(lines);
    }

    /// A rule for an argument that parts lack would never apply.
    fn check_arguments_of_parts(&mut self) {
        for mention in &self.policy.mentions {
            let names = &mention.tools.0;
            let Some([Segment::Key(key), ..]) = mention.argument.as_deref() else {
                continue;
            };
            if names.is_empty() || !names.iter().all(|name| is_part_name(name)) {
                continue;
            }
            let mut known = Vec::new();
            if names.iter().any(|name| command_pattern(name).is_some()) {
                known.extend(COMMAND_ARGUMENTS);
            }
            if names.iter().any(|name| command_pattern(name).is_none()) {
                known.extend(FILE_ARGUMENTS);
            }
            if !known.contains(&key.as_str()) {
                self.problems
                    .error(
                        &mention.span,
                        format!("`{}` has no argument `{key}`", names.join("`, `")),
                    )
                    .help(format!("its arguments are `{}`", known.join("`, `")));
            }
        }
    }
}
