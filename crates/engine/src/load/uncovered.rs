//! Arguments of a server's tools that hold a path, a URL or SQL, and that the policy has overlooked.
//!
//! A folder that `read_file` may not leave is of no use while `read_multiple_files` may.

use crate::{
    Policy,
    json::{Json, Segment, Text},
    names::fold,
    schema::{Cursor, Extras, Site},
    yaml::{Diagnostics, Span},
};

/// What kind of text an argument holds.
struct Language {
    /// As a message names it, and the keyword that covers it.
    noun: &'static str,
    keyword: &'static str,
    /// The ends of the names that give it away, in the singular.
    name_endings: &'static [&'static str],
    /// The names that hold it if the tool's or the argument's description has `clue`.
    vague_names: &'static [&'static str],
    clues: &'static [&'static str],
    is_in: fn(&Extras) -> bool,
}

const LANGUAGES: [Language; 3] = [
    Language {
        noun: "a path",
        keyword: "under",
        name_endings: &["path", "filename", "directory", "dir", "folder", "cwd"],
        vague_names: &[
            "source",
            "destination",
            "src",
            "dest",
            "file",
            "target",
            "from",
            "to",
        ],
        clues: &["file", "path", "director"],
        is_in: |extras| extras.path.is_some(),
    },
    Language {
        noun: "a URL",
        keyword: "hosts",
        name_endings: &["url", "uri"],
        vague_names: &["link", "href", "endpoint", "address", "source", "target"],
        clues: &["url", "http"],
        is_in: Extras::has_hosts,
    },
    Language {
        noun: "SQL",
        keyword: "sql",
        name_endings: &["sql"],
        vague_names: &["query", "querie", "statement"],
        clues: &["sql"],
        is_in: |extras| extras.sql.is_some(),
    },
];

/// One argument of one tool, which holds text or a list of texts.
struct Argument<'a> {
    tool: &'a Text,
    name: &'a Text,
    /// The descriptions of the tool and of the argument, in lower case.
    descriptions: String,
    /// Which of [`LANGUAGES`] the policy holds it to.
    covered_as: Option<usize>,
    is_read_by_a_rule: bool,
}

impl Argument<'_> {
    fn singular_name(&self) -> String {
        fold(self.name).trim_end_matches('s').to_owned()
    }

    fn seems_to_hold(&self, language: &Language) -> bool {
        let name = self.singular_name();
        let has_clue = language
            .clues
            .iter()
            .any(|clue| self.descriptions.contains(clue));
        language
            .name_endings
            .iter()
            .any(|ending| name.ends_with(ending))
            || (has_clue && language.vague_names.contains(&name.as_str()))
    }
}

/// Whether a property's schema takes text, or a list of texts.
fn may_be_text(schema: &Json) -> bool {
    let schema = schema.get("items").unwrap_or(schema);
    !matches!(
        schema.str("type"),
        Some("number" | "integer" | "boolean" | "object")
    ) && schema.get("enum").is_none()
}

impl Policy {
    /// Warns of each such argument of `tools` that no rule covers, while that of another tool is.
    pub(super) fn warn_of_uncovered(&self, tools: &[Json], problems: &mut Diagnostics) {
        let arguments: Vec<_> = tools
            .iter()
            .flat_map(|tool| self.text_arguments(tool))
            .collect();
        for (position, language) in LANGUAGES.iter().enumerate() {
            let covered = || {
                arguments
                    .iter()
                    .filter(|known| known.covered_as == Some(position))
            };
            for argument in arguments
                .iter()
                .filter(|argument| !argument.is_read_by_a_rule)
            {
                let namesake =
                    covered().find(|known| known.singular_name() == argument.singular_name());
                if (namesake.is_some() || argument.seems_to_hold(language))
                    && let Some(sibling) =
                        namesake.or(covered().find(|known| known.tool != argument.tool))
                    && let Some(span) = self.span_of(sibling)
                {
                    let Argument { tool, name, .. } = argument;
                    let message = format!(
                        "`{tool}` takes {} in `{name}` that no rule covers, as this one does for `{}`",
                        language.noun, sibling.tool
                    );
                    let help = format!(
                        "give it `{}` too, or put `{tool}` in the blocklist",
                        language.keyword
                    );
                    problems.warning(span, message).help(help);
                }
            }
        }
    }

    fn text_arguments<'a>(&self, tool: &'a Json) -> Vec<Argument<'a>> {
        let (Some(tool_name), Some(schema)) = (tool.text("name"), tool.get("inputSchema")) else {
            return Vec::new();
        };
        if self.never_allows(tool_name) {
            return Vec::new();
        }
        let tool_rules = self.rules_for(tool_name);
        let roots: Vec<_> = tool_rules
            .schemas
            .iter()
            .filter_map(|document| Cursor::root(document))
            .collect();
        let root = Site::root(&roots);
        let mut arguments = Vec::new();
        for (name, property) in schema.get("properties").map_or(&[][..], Json::members) {
            if !may_be_text(property) {
                continue;
            }
            let own = root.child(&Segment::Key(name.clone()));
            let items = own.child(&Segment::Index(0));
            let cursors = || own.judging().chain(items.judging());
            let extras = || cursors().filter_map(|cursor| cursor.shape.extras.as_deref());
            let covered_as = LANGUAGES
                .iter()
                .position(|language| extras().any(language.is_in));
            let descriptions =
                [tool, property].map(|owner| owner.str("description").unwrap_or_default());
            arguments.push(Argument {
                tool: tool_name,
                name,
                descriptions: descriptions.join(" ").to_lowercase(),
                covered_as,
                is_read_by_a_rule: covered_as.is_some()
                    || cursors().any(Cursor::restricts_text)
                    || tool_rules.checks.iter().any(|check| check.reads(name)),
            });
        }
        arguments
    }

    /// Where the policy has the rule for an argument.
    fn span_of(&self, argument: &Argument) -> Option<&Span> {
        let path = [Segment::Key(argument.name.clone())];
        let mut mentions = self
            .mentions
            .iter()
            .filter(|mention| mention.tools.contains(argument.tool));
        let own = mentions
            .clone()
            .find(|mention| mention.argument.as_deref() == Some(&path));
        own.or(mentions.next()).map(|mention| &mention.span)
    }
}
