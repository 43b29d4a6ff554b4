//! History rules and facts.

use std::sync::Arc;

use jiff::SignedDuration;
use rust_decimal::Decimal;

use super::{
    Loader,
    expressions::Sees,
    keys::{self, RuleType},
    mentions::argument_path,
};
use crate::{
    Scope,
    json::{Json, Text},
    names::digest,
    policy::Part,
    rules::{
        After, Before, Calls, Choice, Fact, KeyNames, Limit, NeverAfter, Require, Rule, RuleId,
        RuleKind, Same, Selector, Validity,
    },
    tools::ToolSet,
    yaml::{Node, Pair},
};

/// A rule apart from its id and message.
struct Body {
    kind: RuleKind,
    /// What its cells are named by. These texts are a stored format.
    definition: String,
    watched: Vec<ToolSet>,
}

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

    fn add_rule(&mut self, id: RuleId, message: Option<&Node>, body: Body) -> usize {
        let message = message.and_then(|it| self.template(it, Sees::Call));
        let (position, fingerprint) = (self.policy.rules.len(), digest(&body.definition));
        let watched = ToolSet(body.watched.into_iter().flat_map(|tools| tools.0).collect());
        let rule = self.policy.rules.push_mut(Rule {
            id,
            message,
            fingerprint,
            watched: watched.clone(),
            kind: body.kind,
        });
        self.parts.extend(
            rule.restricted()
                .map(|restricted| (restricted.tools(), Part::Restriction(position))),
        );
        // Rules that differ only in their maximum share their cells, and must charge them once.
        if self.watched_fingerprints.insert(fingerprint) {
            self.parts.push((watched, Part::Watcher(position)));
        }
        position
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

    /// With its part of the rule's definition.
    fn validity(&mut self, node: &Node, rule: &Text, names: [KeyNames; 2]) -> (Validity, String) {
        let reset_by = self.selector(
            node.get("reset_by")
                .filter(|it| !it.one_or_many().is_empty()),
        );
        self.declare_selected(
            &reset_by,
            &KeyNames::default(),
            &RuleId {
                name: rule.clone(),
                position: 0,
            },
            node,
        );
        let (window, [later, earlier]) = (self.window(node), &names);
        let definition = format!(
            "{} {} {} {}",
            later.canonical(),
            earlier.canonical(),
            window.map_or(0, |it| it.as_micros()),
            reset_by.canonical()
        );
        (
            Validity {
                window,
                reset_by,
                names,
            },
            definition,
        )
    }

    fn limit(&mut self, node: &Node, id: &RuleId) -> Option<Body> {
        let counted = self.selector(node.get("tool"));
        let sum = node
            .get("sum")
            .and_then(|it| self.expression(it, Sees::Call));
        let per = Some(self.key_names(node.get("per"))).filter(|it| it.0 != [argument_path("*")]);
        if per
            .as_ref()
            .is_some_and(|it| it.0.contains(&argument_path("*")))
        {
            self.problems.error(
                &node.get("per")?.span,
                "`\"*\"` stands for all arguments, so it stands alone",
            );
        }
        self.declare_selected(&counted, &per.clone().unwrap_or_default(), id, node);
        self.declare(
            &counted.tools(),
            sum.iter().flat_map(|it| it.uses.args.clone()),
            &id.name,
            &node.span,
        );
        let window = self.window(node);
        let global = node.get("scope").and_then(|it| {
            self.problems
                .choice(it, &[("conversation", false), ("global", true)])
        }) == Some(true);
        let release_on_failure = node
            .get("release_on_failure")
            .and_then(|it| self.problems.flag(it))
            == Some(true);
        let clamping = node.get("on_violation").filter(|it| {
            self.problems
                .choice(it, &[("suggest_clamp", true), ("block", false)])
                == Some(true)
        });
        if let Some(clamping) =
            clamping.filter(|_| sum.as_ref().is_some_and(|it| it.path.is_none()))
        {
            self.problems.warning(
                &clamping.span,
                "what is left can be offered only where `sum` is a plain `args.…` path",
            );
        }
        let (written, is_count) = (node.get("max")?, node.get("sum").is_none());
        let max = written
            .scalar()
            .and_then(Json::as_number)
            .and_then(|it| it.to_decimal());
        let Some(max) = max.filter(|max| *max >= Decimal::ZERO && (max.is_integer() || !is_count))
        else {
            return self.problems.fail(
                &written.span,
                if is_count {
                    "expected a whole number of 0 or more"
                } else {
                    "expected a number of 0 or more"
                },
            );
        };
        let definition = format!(
            "limit {} {} {} {} {global} {release_on_failure}",
            counted.canonical(),
            sum.as_ref().map_or(0, |it| it.fingerprint),
            per.as_ref().map_or("*".into(), KeyNames::canonical),
            window.map_or(0, |it| it.as_micros()),
        );
        let watched = vec![counted.tools()];
        let limit = Limit {
            counted,
            max,
            sum,
            per,
            window,
            global,
            release_on_failure,
            clamps: clamping.is_some(),
        };
        Some(Body {
            kind: RuleKind::Limit(limit),
            definition,
            watched,
        })
    }

    /// Facts take the first places among the rules, so expressions can refer to one before it is read.
    pub(super) fn name_facts(&mut self, file: &Node) {
        for Pair {
            key,
            key_span,
            value,
        } in self.section(file, "facts")
        {
            let key_length = value.get("key").map_or(0, |it| it.one_or_many().len());
            self.check_new_name(key, key_span);
            if crate::expr::FUNCTIONS.iter().any(|(name, ..)| key == name) {
                self.problems.error(
                    key_span,
                    format!("`{key}` is the name of a built-in function"),
                );
            }
            self.facts
                .insert(key.clone(), (self.facts.len(), key_length));
        }
    }

    pub(super) fn read_facts(&mut self, file: &Node) {
        for Pair {
            key: name,
            value: node,
            ..
        } in file.get("facts").map(Node::pairs).unwrap_or_default()
        {
            let fields = self.problems.fields(node, keys::FACT);
            let from = fields
                .require("from", &mut self.problems)
                .map(|it| self.some_tools(it))
                .unwrap_or_default();
            let updated_by = fields
                .get("updated_by")
                .map(|it| self.tools(it))
                .unwrap_or_default();
            let key = self.key_names(fields.get("key"));
            self.declare(
                &from,
                key.0.iter().cloned(),
                name,
                &fields.get("key").unwrap_or(node).span,
            );
            let (validity, lasting) = self.validity(node, name, [key.clone(), key.clone()]);
            let definition = format!(
                "fact {} {} {lasting}",
                from.canonical(),
                updated_by.canonical()
            );
            let watched = vec![from.clone(), updated_by.clone(), validity.reset_by.tools()];
            self.add_rule(
                RuleId::default(),
                None,
                Body {
                    kind: RuleKind::Fact(Fact {
                        from,
                        key,
                        updated_by,
                        validity,
                    }),
                    definition,
                    watched,
                },
            );
        }
    }

    /// Starts keeping the calls of `tools` for `calls(…)`.
    pub(super) fn keep_calls(&mut self, tools: ToolSet) -> usize {
        let definition = format!("calls {}", tools.canonical());
        self.add_rule(
            RuleId::default(),
            None,
            Body {
                kind: RuleKind::Calls(Calls),
                definition,
                watched: vec![tools],
            },
        )
    }

    fn some_tools(&mut self, node: &Node) -> ToolSet {
        if node.one_or_many().is_empty() {
            self.problems.error(&node.span, "expected a tool");
        }
        self.tools(node)
    }

    fn selector(&mut self, node: Option<&Node>) -> Selector {
        let Some(node) = node else {
            return Selector::default();
        };
        let items = Some(node.one_or_many())
            .filter(|items| !items.is_empty())
            .unwrap_or(std::slice::from_ref(node));
        let choice = |item: &Node| {
            if !item.is_map() {
                return Some(Choice {
                    tools: self.some_tools(item),
                    when: None,
                });
            }
            let fields = self.problems.fields(item, keys::CHOICE);
            let when = fields
                .get("when")
                .and_then(|it| self.expression(it, Sees::Call))
                .map(Arc::new);
            let tool = fields.require("tool", &mut self.problems)?;
            Some(Choice {
                tools: self.some_tools(tool),
                when,
            })
        };
        Selector(items.iter().filter_map(choice).collect())
    }

    fn declare_selected(&mut self, selector: &Selector, key: &KeyNames, id: &RuleId, rule: &Node) {
        let span = &rule.get("same").or(rule.get("per")).unwrap_or(rule).span;
        self.declare(&selector.tools(), key.0.iter().cloned(), &id.name, span);
        for Choice { tools, when } in &selector.0 {
            self.declare(
                tools,
                when.iter().flat_map(|it| it.uses.args.clone()),
                &id.name,
                &rule.span,
            );
        }
    }

    fn key_names(&mut self, node: Option<&Node>) -> KeyNames {
        KeyNames(
            node.map(|it| self.problems.texts(it))
                .unwrap_or_default()
                .iter()
                .map(|name| argument_path(name))
                .collect(),
        )
    }

    fn same(&mut self, rule: &Node, id: &RuleId, earlier: &Selector, later: &Selector) -> Same {
        let mut names: Vec<(Text, Text)> = match rule.get("same") {
            Some(map) if map.is_map() => map
                .pairs()
                .iter()
                .filter_map(|it| Some((it.key.clone(), self.problems.text(&it.value)?)))
                .collect(),
            Some(list) => self
                .problems
                .texts(list)
                .into_iter()
                .map(|name| (name.clone(), name))
                .collect(),
            None => Vec::new(),
        };
        names.sort();
        let (later_names, earlier_names) = names
            .iter()
            .map(|(a, b)| (argument_path(a), argument_path(b)))
            .unzip();
        let same = Same {
            later: KeyNames(later_names),
            earlier: KeyNames(earlier_names),
        };
        self.declare_selected(earlier, &same.earlier, id, rule);
        self.declare_selected(later, &same.later, id, rule);
        same
    }

    fn window(&mut self, rule: &Node) -> Option<SignedDuration> {
        let node = rule.get("window")?;
        let window = node
            .scalar()
            .and_then(Json::as_str)
            .and_then(crate::expr::duration)
            .filter(SignedDuration::is_positive);
        window.or_else(|| {
            self.problems.fail(
                &node.span,
                "expected a duration, such as `90s`, `15m` or `24h`",
            )
        })
    }
}
