//! The members of `sources`, and the `origins` of an entry.

use std::collections::BTreeMap;

use super::{Loader, history::RuleBody, keys};
use crate::{
    Scope,
    json::{FieldPath, Json, Segment, Step, Text},
    message::MessageUse,
    object,
    rules::{
        Choice, Reaction, RuleId, RuleKind, Selector, TrustedText,
        origins::{Matching, Origin, TrustedResults},
    },
    tools::ToolSet,
    yaml::{Node, Pair, Span},
};

/// The source that every policy has.
const USER: &str = "user";
const MATCHINGS: [(&str, Matching); 3] = [
    ("whole", Matching::Whole),
    ("links", Matching::Links),
    ("hosts", Matching::Hosts),
];
const REACTIONS: [(&str, Reaction); 3] = [
    ("block", Reaction::Refuse),
    ("ask", Reaction::Ask),
    ("warn", Reaction::Warn),
];

/// The policy's sources, by name.
pub(super) type Sources = BTreeMap<Text, NamedSource>;

/// One member of `sources`.
pub(super) struct NamedSource {
    span: Span,
    parts: Vec<SourcePart>,
    is_used: bool,
}

/// Some fields of the results of some tools.
#[derive(Clone)]
struct SourcePart {
    tools: ToolSet,
    /// Each as it is written, and as it is followed.
    fields: Vec<(Text, FieldPath)>,
}

impl SourcePart {
    fn field_names(&self) -> Vec<&str> {
        self.fields.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// As a hint names it.
    fn describe(&self) -> String {
        let tools = self.tools.0.join(" or ");
        if self.fields.is_empty() {
            return format!("a result of {tools}");
        }
        format!("{} in a result of {tools}", self.field_names().join(" or "))
    }
}

/// The sources that one origin trusts.
#[derive(Default)]
struct Trust {
    texts: Vec<TrustedText>,
    descriptions: Vec<String>,
}

impl Loader {
    /// Reads the sources of a file. None keeps anything until an origin names it.
    pub(super) fn read_sources(&mut self, file: &Node) {
        for Pair {
            key,
            key_span,
            value,
        } in self.section(file, "sources")
        {
            if key == USER || self.sources.contains_key(key) {
                self.problems
                    .error(key_span, format!("there is a source `{key}` already"));
            }
            let items = match value.one_or_many() {
                // Read as a map, an empty list is reported.
                [] => std::slice::from_ref(value),
                items => items,
            };
            let source = NamedSource {
                span: key_span.clone(),
                parts: items
                    .iter()
                    .filter_map(|item| self.source_part(item))
                    .collect(),
                is_used: false,
            };
            self.sources.insert(key.clone(), source);
        }
    }

    fn source_part(&mut self, node: &Node) -> Option<SourcePart> {
        let keys = self.problems.fields(node, keys::SOURCE);
        let tools = keys.require("tool", &mut self.problems)?;
        Some(SourcePart {
            tools: self.required_tools(tools),
            fields: keys
                .get("fields")
                .map(|names| self.field_paths(names))
                .unwrap_or_default(),
        })
    }

    /// Reads one dotted name, or a list of one or more.
    pub(super) fn field_paths(&mut self, node: &Node) -> Vec<(Text, FieldPath)> {
        if node.one_or_many().is_empty() {
            self.problems.error(&node.span, "expected a field");
        }
        let mut paths = Vec::new();
        for item in node.one_or_many() {
            if let Some(name) = self.problems.text(item)
                && let Some(path) = self.field_path(&name, &item.span)
            {
                paths.push((name, path));
            }
        }
        paths
    }

    fn field_path(&mut self, name: &str, span: &Span) -> Option<FieldPath> {
        let has_index = name.contains('[');
        let path = if has_index {
            None
        } else {
            FieldPath::parse(name)
        };
        if path.is_none() {
            self.problems
                .error(span, format!("`{name}` is not the name of a field"))
                .help("write `a.b` for `b` inside `a`, also where `a` is a list; `a.*` and `a.@keys` are a map's values and keys");
        }
        path
    }

    /// Warns of each source that no origin names.
    pub(super) fn warn_of_unused_sources(&mut self) {
        for (name, source) in self.sources.iter().filter(|(_, source)| !source.is_used) {
            self.problems
                .warning(&source.span, format!("no origin names the source `{name}`"));
        }
    }

    /// Reads the `origins` of the entry `name`.
    pub(super) fn read_origins(&mut self, name: &str, entry: &Node, tools: &ToolSet) {
        for pair in self.section(entry, "origins") {
            let default_id = format!("{name}.origins.{}", pair.key);
            let id = self.rule_id(Some(&pair.value), default_id, Scope::SequenceAlone);
            self.with_reaction(&pair.value, &REACTIONS, |loader| {
                if let Some(body) = loader.origin(pair, &id, tools) {
                    loader.add_rule(id, pair.value.get("message"), body);
                }
            });
        }
    }

    /// The value of `pair` names the sources, or is a map with them under `from`.
    fn origin(&mut self, pair: &Pair, id: &RuleId, tools: &ToolSet) -> Option<RuleBody> {
        let (name, rule) = (&pair.key, &pair.value);
        let mut from = rule;
        if rule.is_map() {
            from = self
                .problems
                .fields(rule, keys::ORIGIN)
                .require("from", &mut self.problems)?;
        }
        let matching = self
            .choice_under(rule, "match", &MATCHINGS)
            .unwrap_or_default();
        let trust = self.trust(from, id);
        let field = self.field_path(name, &pair.key_span)?;
        self.declare_field(&field, id, tools, &pair.key_span);

        let subject = match matching {
            Matching::Whole => "It",
            Matching::Links => "Each link",
            Matching::Hosts => "The host of each link",
        };
        let origin = Origin {
            tools: Selector(vec![Choice {
                tools: tools.clone(),
                when: None,
            }]),
            field,
            name: name.clone(),
            matching,
            sources: trust.texts,
            hint: format!(
                "{subject} must come from {}",
                trust.descriptions.join(", or from ")
            )
            .into(),
        };
        Some(RuleBody {
            definition: format!("origin {} {name}", tools.canonical()),
            watched: Vec::new(),
            kind: RuleKind::Origin(origin),
        })
    }

    fn trust(&mut self, from: &Node, id: &RuleId) -> Trust {
        let mut trust = Trust::default();
        if from.one_or_many().is_empty() {
            self.problems
                .error(&from.span, "expected a source, such as `user`");
        }
        for item in from.one_or_many() {
            let Some(name) = self.problems.text(item) else {
                continue;
            };
            if name == USER {
                self.policy.message_uses.insert(MessageUse::Origins);
                self.policy.message_readers.insert(id.name.clone());
                trust.texts.push(TrustedText::USER);
                trust.descriptions.push("the user's own messages".into());
            } else if let Some(source) = self.sources.get_mut(&name) {
                source.is_used = true;
                for part in source.parts.clone() {
                    trust.descriptions.push(part.describe());
                    trust.texts.push(self.keep_source(part));
                }
            } else {
                let known = self.sources.keys().map(Text::as_str).chain([USER]);
                self.problems
                    .error(&item.span, format!("unknown source `{name}`"))
                    .suggest(&name, known);
            }
        }
        trust
    }

    /// Adds the rule that keeps this part of a source, unless the policy has it.
    fn keep_source(&mut self, part: SourcePart) -> TrustedText {
        let mut names = part.field_names();
        names.sort_unstable();
        let definition = format!("source {} {}", part.tools.canonical(), Json::list(names));
        let fingerprint = self.fingerprint(&definition, &part.tools);
        if !self.watched_fingerprints.contains(&fingerprint) {
            let fields = part.fields.into_iter().map(|(_, path)| path).collect();
            let body = RuleBody {
                definition,
                watched: vec![part.tools],
                kind: RuleKind::TrustedResults(TrustedResults { fields }),
            };
            self.add_rule(RuleId::default(), None, body);
        }
        TrustedText(fingerprint)
    }

    /// Declares the field's keys, so that a call cannot escape the rule by spelling one another way.
    fn declare_field(&mut self, field: &FieldPath, id: &RuleId, tools: &ToolSet, span: &Span) {
        // A server's schema may have a list at any later level, so only the first is held against it.
        if let Some(Step::Key(key)) = field.0.first() {
            self.mention_argument(tools, vec![Segment::Key(key.clone())], span);
        }
        self.add_declaration(tools, declaration(&field.0), &id.name, span);
    }
}

/// A schema that declares the keys of `steps` and demands nothing, whatever lists lie between them.
fn declaration(steps: &[Step]) -> Json {
    let mut definitions = Vec::new();
    let reference = |level: usize| object! { "$ref" => format!("#/$defs/{level}") };
    for (level, step) in steps.iter().enumerate() {
        let in_lists = object! { "items" => reference(level) };
        let schema = match step {
            Step::Key(key) => in_lists.with(
                "properties",
                Json::from_iter([(key.clone(), reference(level + 1))]),
            ),
            Step::Values => in_lists.with("additionalProperties", reference(level + 1)),
            Step::Keys => in_lists,
        };
        definitions.push((level.to_string().into(), schema));
    }
    definitions.push((steps.len().to_string().into(), object! {}));
    // In a schema that names its draft, `items` does not imply a list.
    reference(0)
        .with(
            "$schema",
            "https://json-schema.org/draft/2020-12/schema".into(),
        )
        .with("$defs", Json::from_iter(definitions))
}
