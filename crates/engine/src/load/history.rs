//! What history rules of every kind share: a definition, a place in the policy, and a lifetime.
//!
//! A rule's cells are named by its fingerprint, which is a hash of its definition. Definitions are
//! therefore a stored format: changing one by a single character makes every conversation in a
//! user's store lose what the rule remembered.

use jiff::SignedDuration;

use super::{Loader, expressions::Sees};
use crate::{
    Scope,
    expr::{Expr, Template, duration},
    json::{Json, Text},
    lines::Carrier,
    names::digest,
    rules::{KeyNames, Reaction, Rule, RuleId, RuleKind, Selector, Validity},
    tool_rules::Clause,
    tools::ToolSet,
    yaml::Node,
};

/// A history rule apart from its id and message.
pub(super) struct RuleBody {
    pub(super) kind: RuleKind,
    /// The text that its fingerprint is made from.
    pub(super) definition: String,
    /// The tools whose calls it must hear of.
    pub(super) watched: Vec<ToolSet>,
}

/// An optional expression as a part of a definition.
pub(super) fn canonical_expression(expr: Option<&Expr>) -> u64 {
    expr.map_or(0, |expr| expr.fingerprint)
}

/// An optional `window` as a part of a definition.
pub(super) fn canonical_window(window: Option<SignedDuration>) -> i128 {
    window.map_or(0, |window| window.as_micros())
}

/// A rule's key, `window` and `reset_by` as a part of its definition.
pub(super) fn canonical_validity(validity: &Validity) -> String {
    let [later, earlier] = &validity.names;
    format!(
        "{} {} {} {}",
        later.canonical(),
        earlier.canonical(),
        canonical_window(validity.window),
        validity.reset_by.canonical()
    )
}

impl Loader {
    /// The fingerprint of a rule that hears of `watched`. With other shell tools, a rule about
    /// parts is another rule.
    pub(super) fn fingerprint(&self, definition: &str, watched: &ToolSet) -> u64 {
        let mut text = definition.to_owned();
        if watched.names_parts() {
            let mut carriers: Vec<_> = self.lines.carriers.iter().map(Carrier::canonical).collect();
            carriers.sort();
            text.extend(carriers);
        }
        digest(&text)
    }

    /// Adds a history rule to the policy, and gives its position among the rules.
    pub(super) fn add_rule(&mut self, id: RuleId, message: Option<&Node>, body: RuleBody) -> usize {
        let message = message.and_then(|message| self.template(message, Sees::Call));
        let reads_context = message
            .iter()
            .flat_map(Template::expressions)
            .any(|expr| expr.uses.context);
        let position = self.policy.rules.len();
        let watched = ToolSet(body.watched.into_iter().flat_map(|tools| tools.0).collect());
        let fingerprint = self.fingerprint(&body.definition, &watched);
        let rule = self.policy.rules.push_mut(Rule {
            id,
            message,
            reaction: self.reaction,
            fingerprint,
            watched: watched.clone(),
            carriers: ToolSet::default(),
            kind: body.kind,
        });
        if let Some(restricted) = rule.restricted().map(Selector::tools) {
            if reads_context {
                self.note_context_reader(&restricted, Scope::SequenceAlone);
            }
            self.clauses
                .push((restricted, Clause::Restriction(position)));
        }
        // Rules that differ only in their maximum share their cells, and must charge them once.
        if self.watched_fingerprints.insert(fingerprint) {
            self.clauses.push((watched, Clause::Watcher(position)));
        }
        position
    }

    /// Reads a history rule with `read`, under the reaction that its `on_violation` chooses.
    pub(super) fn with_reaction(
        &mut self,
        rule: &Node,
        choices: &[(&'static str, Reaction)],
        read: impl FnOnce(&mut Loader),
    ) {
        self.reaction = self
            .choice_under(rule, "on_violation", choices)
            .unwrap_or_default();
        read(self);
        self.reaction = Reaction::default();
    }

    /// Reads the `window` and `reset_by` of a prerequisite or a fact. A reset may give the key
    /// under either of `names`.
    pub(super) fn validity(&mut self, rule: &Node, name: &Text, names: [KeyNames; 2]) -> Validity {
        // Unlike other selectors, `reset_by` may be empty.
        let reset_by = if rule.items("reset_by").is_empty() {
            Selector::default()
        } else {
            self.selector_under(rule, "reset_by")
        };
        self.declare_selected(&reset_by, &KeyNames::default(), name, rule);
        Validity {
            window: self.window(rule),
            reset_by,
            names,
        }
    }

    /// Reads a rule's `window`, if it has one.
    pub(super) fn window(&mut self, rule: &Node) -> Option<SignedDuration> {
        let node = rule.get("window")?;
        match node.scalar().and_then(Json::as_str).and_then(duration) {
            Some(window) if window.is_positive() => Some(window),
            _ => self.problems.fail(
                &node.span,
                "expected a duration, such as `90s`, `15m` or `24h`",
            ),
        }
    }
}
