//! `max_calls` and `budget`.

use rust_decimal::Decimal;

use super::{Loader, expressions::Sees, history::Body, mentions::argument_path};
use crate::{
    json::Json,
    rules::{KeyNames, Limit, RuleId, RuleKind},
    yaml::Node,
};

impl Loader {
    pub(super) fn limit(&mut self, node: &Node, id: &RuleId) -> Option<Body> {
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
}
