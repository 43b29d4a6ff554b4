//! What history rules of every kind share.

use jiff::SignedDuration;

use super::{Loader, expressions::Sees};
use crate::{
    json::{Json, Text},
    names::digest,
    policy::Part,
    rules::{KeyNames, Rule, RuleId, RuleKind, Validity},
    tools::ToolSet,
    yaml::Node,
};

/// A rule apart from its id and message.
pub(super) struct Body {
    pub(super) kind: RuleKind,
    /// What its cells are named by. These texts are a stored format.
    pub(super) definition: String,
    pub(super) watched: Vec<ToolSet>,
}

impl Loader {
    pub(super) fn add_rule(&mut self, id: RuleId, message: Option<&Node>, body: Body) -> usize {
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

    /// With its part of the rule's definition.
    pub(super) fn validity(
        &mut self,
        node: &Node,
        rule: &Text,
        names: [KeyNames; 2],
    ) -> (Validity, String) {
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

    pub(super) fn window(&mut self, rule: &Node) -> Option<SignedDuration> {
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
