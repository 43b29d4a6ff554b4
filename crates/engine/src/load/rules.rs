//! History rules.

use std::sync::Arc;

use super::{
    Loader,
    expressions::Sees,
    history::Body,
    keys::{self, RuleType},
};
use crate::{
    Scope,
    rules::{After, Before, KeyNames, NeverAfter, Require, RuleId, RuleKind, Selector},
    yaml::Node,
};

impl Loader {
    pub(super) fn read_rule(&mut self, node: &Node, default_id: String) -> Option<()> {
        let Some(rule_type) = node
            .get("type")
            .and_then(|it| self.problems.choice(it, &keys::RULE_TYPES))
        else {
            let any_keys = keys::RULE_TYPES
                .iter()
                .flat_map(|(_, kind)| kind.keys().0)
                .chain(keys::ANY_RULE);
            self.problems
                .fields(node, any_keys)
                .require("type", &mut self.problems);
            self.rule_id(Some(node), default_id, Scope::SequenceAlone);
            return None;
        };
        let (own_keys, required) = rule_type.keys();
        let fields = self
            .problems
            .fields(node, own_keys.iter().chain(keys::ANY_RULE));
        for key in own_keys.iter().take(required) {
            fields.require(key.name, &mut self.problems);
        }
        let id = self.rule_id(Some(node), default_id, Scope::SequenceAlone);
        let body = match rule_type {
            RuleType::Before => {
                let (first, then) = (
                    self.selector(node.get("first")),
                    self.selector(node.get("then")),
                );
                self.before(node, &id, first, then, true)
            }
            RuleType::NeverAfter | RuleType::After => {
                let is_ban = rule_type == RuleType::NeverAfter;
                let trigger = self.selector(node.get("trigger"));
                let later = self.selector(node.get(if is_ban { "forbidden" } else { "then" }));
                let same = self.same(node, &id, &trigger, &later);
                let definition = format!(
                    "{} {} {} {}",
                    trigger.canonical(),
                    later.canonical(),
                    same.later.canonical(),
                    same.earlier.canonical()
                );
                if is_ban {
                    let watched = vec![trigger.tools()];
                    Body {
                        kind: RuleKind::NeverAfter(NeverAfter {
                            trigger,
                            forbidden: later,
                            same,
                        }),
                        definition: format!("never_after {definition}"),
                        watched,
                    }
                } else {
                    let watched = vec![trigger.tools(), later.tools()];
                    Body {
                        kind: RuleKind::After(After {
                            trigger,
                            then: later,
                            same,
                        }),
                        definition: format!("after {definition}"),
                        watched,
                    }
                }
            }
            RuleType::MaxCalls | RuleType::Budget => self.limit(node, &id)?,
            RuleType::Require => {
                let wanted = self.selector(node.get("tool"));
                self.declare_selected(&wanted, &KeyNames::default(), &id, node);
                Body {
                    definition: format!("require {}", wanted.canonical()),
                    watched: vec![wanted.tools()],
                    kind: RuleKind::Require(Require { wanted }),
                }
            }
        };
        self.add_rule(id, node.get("message"), body);
        Some(())
    }

    pub(super) fn read_prerequisite(
        &mut self,
        node: &Node,
        then: Selector,
        default_id: String,
        suggests: bool,
    ) {
        let id = self.rule_id(Some(node), default_id, Scope::SequenceAlone);
        let tool = match node.is_map() {
            true => self
                .problems
                .fields(node, keys::PREREQUISITE)
                .require("tool", &mut self.problems),
            false => Some(node),
        };
        let mut first = self.selector(tool);
        if let Some(node) = node.get("when") {
            if first.0.iter().any(|choice| choice.when.is_some()) {
                self.problems
                    .error(&node.span, "`when` stands both here and under `tool`");
            }
            let when = self.expression(node, Sees::Call).map(Arc::new);
            first
                .0
                .iter_mut()
                .for_each(|choice| choice.when.clone_from(&when));
        }
        let body = self.before(node, &id, first, then, suggests);
        self.add_rule(id, node.get("message"), body);
    }

    fn before(
        &mut self,
        node: &Node,
        id: &RuleId,
        first: Selector,
        then: Selector,
        suggests: bool,
    ) -> Body {
        let same = self.same(node, id, &first, &then);
        let returned = node
            .get("returned")
            .and_then(|it| self.expression(it, Sees::Result));
        self.declare(
            &first.tools(),
            returned.iter().flat_map(|it| it.uses.args.clone()),
            &id.name,
            &node.span,
        );
        let (validity, lasting) =
            self.validity(node, &id.name, [same.later.clone(), same.earlier.clone()]);
        let definition = format!(
            "before {} {} {} {lasting}",
            first.canonical(),
            then.canonical(),
            returned.as_ref().map_or(0, |it| it.fingerprint)
        );
        let watched = vec![first.tools(), validity.reset_by.tools()];
        Body {
            kind: RuleKind::Before(Before {
                first,
                then,
                same,
                returned,
                validity,
                suggests,
            }),
            definition,
            watched,
        }
    }
}
