//! The items of `rules` and of `requires_before`.
//!
//! An item of `requires_before` is a `before` rule whose later call is the entry's tool, so the two
//! ways of writing it have one fingerprint.

use std::sync::Arc;

use super::{
    Loader,
    expressions::Sees,
    history::{RuleBody, canonical_expression, canonical_validity},
    keys::{self, RuleKeys, RuleType},
};
use crate::{
    Scope,
    rules::{
        After, Before, KeyNames, NeverAfter, Reaction, Require, RuleId, RuleKind, Same, Selector,
    },
    yaml::Node,
};

/// The values of `on_violation`.
const REACTIONS: [(&str, Reaction); 2] = [("block", Reaction::Refuse), ("warn", Reaction::Warn)];
const BUDGET_REACTIONS: [(&str, Reaction); 3] = [
    ("suggest_clamp", Reaction::Refuse),
    ("block", Reaction::Refuse),
    ("warn", Reaction::Warn),
];

impl Loader {
    /// Reads one item of `rules`.
    pub(super) fn read_rule(&mut self, rule: &Node, default_id: String) {
        let rule_type = self.choice_under(rule, "type", &keys::RULE_TYPES);
        match rule_type {
            Some(rule_type) => self.check_keys(rule, rule_type),
            None => self.check_keys_without_type(rule),
        }
        // A rule without a type still takes its id, so that a repeat of the id is reported.
        let id = self.rule_id(Some(rule), default_id, Scope::SequenceAlone);
        let Some(rule_type) = rule_type else { return };
        let choices = match rule_type {
            RuleType::Budget => &BUDGET_REACTIONS[..],
            _ => &REACTIONS[..],
        };
        self.with_reaction(rule, choices, |loader| {
            loader.read_typed_rule(rule, rule_type, id);
        });
    }

    fn read_typed_rule(&mut self, rule: &Node, rule_type: RuleType, id: RuleId) {
        let body = match rule_type {
            RuleType::Before => {
                let first = self.selector_under(rule, "first");
                let then = self.selector_under(rule, "then");
                self.before(rule, &id, first, then, true)
            }
            RuleType::NeverAfter => self.never_after(rule, &id),
            RuleType::After => self.after(rule, &id),
            RuleType::Require => self.require(rule, &id),
            RuleType::MaxCalls | RuleType::Budget => match self.limit(rule, &id) {
                Some(body) => body,
                None => return,
            },
        };
        self.add_rule(id, rule.get("message"), body);
    }

    fn check_keys(&mut self, rule: &Node, rule_type: RuleType) {
        let RuleKeys { own, required } = rule_type.keys();
        let fields = self.problems.fields(rule, own.iter().chain(keys::ANY_RULE));
        for key in own.iter().take(required) {
            fields.require(key.name, &mut self.problems);
        }
    }

    /// Where `type` is absent or unknown, only a key that no type has is known to be a mistake.
    fn check_keys_without_type(&mut self, rule: &Node) {
        let of_any_type = keys::RULE_TYPES
            .iter()
            .flat_map(|(_, rule_type)| rule_type.keys().own)
            .chain(keys::ANY_RULE);
        let fields = self.problems.fields(rule, of_any_type);
        fields.require("type", &mut self.problems);
    }

    /// Reads one item of `requires_before`, which must come before the calls that `then` picks.
    pub(super) fn read_prerequisite(
        &mut self,
        item: &Node,
        then: Selector,
        default_id: String,
        suggests: bool,
    ) {
        let id = self.rule_id(Some(item), default_id, Scope::SequenceAlone);
        self.with_reaction(item, &REACTIONS, |loader| {
            let first = loader.prerequisite_selector(item);
            let body = loader.before(item, &id, first, then, suggests);
            loader.add_rule(id, item.get("message"), body);
        });
    }

    /// The item is a selector alone, or a map with one under `tool` and perhaps a `when` for it.
    fn prerequisite_selector(&mut self, item: &Node) -> Selector {
        if !item.is_map() {
            return self.selector(item);
        }
        let fields = self.problems.fields(item, keys::PREREQUISITE);
        fields.require("tool", &mut self.problems);
        let mut selector = self.selector_under(item, "tool");
        if let Some(when) = fields.get("when") {
            if selector.0.iter().any(|choice| choice.when.is_some()) {
                self.problems
                    .error(&when.span, "`when` stands both here and under `tool`");
            }
            let when = self.expression(when, Sees::Call).map(Arc::new);
            for choice in &mut selector.0 {
                choice.when.clone_from(&when);
            }
        }
        selector
    }

    fn before(
        &mut self,
        rule: &Node,
        id: &RuleId,
        first: Selector,
        then: Selector,
        suggests: bool,
    ) -> RuleBody {
        let same = self.same(rule, &id.name, &first, &then);
        let returned = self.expression_under(rule, "returned", Sees::Result);
        self.declare_reads(
            &first.tools(),
            &returned,
            &id.name,
            &rule.span,
            Scope::SequenceAlone,
        );
        let validity = self.validity(rule, &id.name, [same.later.clone(), same.earlier.clone()]);
        RuleBody {
            definition: format!(
                "before {} {} {} {}",
                first.canonical(),
                then.canonical(),
                canonical_expression(returned.as_ref()),
                canonical_validity(&validity)
            ),
            watched: vec![first.tools(), validity.reset_by.tools()],
            kind: RuleKind::Before(Before {
                first,
                then,
                same,
                returned,
                validity,
                suggests,
                wording: Default::default(),
            }),
        }
    }

    fn never_after(&mut self, rule: &Node, id: &RuleId) -> RuleBody {
        let trigger = self.selector_under(rule, "trigger");
        let forbidden = self.selector_under(rule, "forbidden");
        let same = self.same(rule, &id.name, &trigger, &forbidden);
        RuleBody {
            definition: triggered_definition("never_after", &trigger, &forbidden, &same),
            watched: vec![trigger.tools()],
            kind: RuleKind::NeverAfter(NeverAfter {
                trigger,
                forbidden,
                same,
            }),
        }
    }

    fn after(&mut self, rule: &Node, id: &RuleId) -> RuleBody {
        let trigger = self.selector_under(rule, "trigger");
        let then = self.selector_under(rule, "then");
        let same = self.same(rule, &id.name, &trigger, &then);
        RuleBody {
            definition: triggered_definition("after", &trigger, &then, &same),
            watched: vec![trigger.tools(), then.tools()],
            kind: RuleKind::After(After {
                trigger,
                then,
                same,
            }),
        }
    }

    fn require(&mut self, rule: &Node, id: &RuleId) -> RuleBody {
        let wanted = self.selector_under(rule, "tool");
        self.declare_selected(&wanted, &KeyNames::default(), &id.name, rule);
        RuleBody {
            definition: format!("require {}", wanted.canonical()),
            watched: vec![wanted.tools()],
            kind: RuleKind::Require(Require { wanted }),
        }
    }
}

/// The definition of a rule about the calls that come after a `trigger`.
fn triggered_definition(
    type_name: &str,
    trigger: &Selector,
    later: &Selector,
    same: &Same,
) -> String {
    format!(
        "{type_name} {} {} {} {}",
        trigger.canonical(),
        later.canonical(),
        same.later.canonical(),
        same.earlier.canonical()
    )
}
