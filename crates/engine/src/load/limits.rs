//! The rules of type `max_calls` and `budget`, which differ only in whether they have a `sum`.
//!
//! The maximum is no part of the definition, so raising or lowering it keeps what was spent.

use rust_decimal::Decimal;

use super::{
    Loader,
    expressions::Sees,
    history::{RuleBody, canonical_expression, canonical_window},
    mentions::argument_path,
};
use crate::{
    Scope,
    expr::Expr,
    json::{Json, Number},
    rules::{KeyName, KeyNames, Limit, RuleId, RuleKind},
    yaml::Node,
};

impl Loader {
    /// Reads a limit. Gives `None` if it has no valid `max`, once its other keys are checked.
    pub(super) fn limit(&mut self, rule: &Node, id: &RuleId) -> Option<RuleBody> {
        let counted = self.selector_under(rule, "tool");
        let sum = self.expression_under(rule, "sum", Sees::Call);
        let per = self.per(rule);
        self.declare_selected(&counted, &per.clone().unwrap_or_default(), &id.name, rule);
        self.declare_reads(
            &counted.tools(),
            &sum,
            &id.name,
            &rule.span,
            Scope::SequenceAlone,
        );

        let window = self.window(rule);
        let scopes = [("conversation", false), ("global", true)];
        let global = self.choice_under(rule, "scope", &scopes) == Some(true);
        let release_on_failure = match rule.get("release_on_failure") {
            Some(flag) => self.problems.flag(flag) == Some(true),
            None => false,
        };
        let clamps = self.clamps(rule, sum.as_ref());
        let limit = Limit {
            counted,
            max: self.maximum(rule)?,
            sum,
            per,
            window,
            global,
            release_on_failure,
            clamps,
        };
        Some(RuleBody {
            definition: definition(&limit),
            watched: vec![limit.counted.tools()],
            kind: RuleKind::Limit(limit),
        })
    }

    /// The arguments under `per`, or `None` for `"*"`, which counts identical calls.
    fn per(&mut self, rule: &Node) -> Option<KeyNames> {
        let Some(node) = rule.get("per") else {
            return Some(KeyNames::default());
        };
        let names = self.key_names(node);
        if names.0.contains(&KeyName::Argument(argument_path("*"))) {
            if names.0.len() == 1 {
                return None;
            }
            self.problems.error(
                &node.span,
                "`\"*\"` stands for all arguments, so it stands alone",
            );
        }
        Some(names)
    }

    /// Whether `on_violation` asks for what is left to be offered as a fix.
    fn clamps(&mut self, rule: &Node, sum: Option<&Expr>) -> bool {
        let Some(node) = rule.get("on_violation") else {
            return false;
        };
        let clamps = node.scalar().and_then(Json::as_str) == Some("suggest_clamp");
        if clamps && sum.is_some_and(|sum| sum.path.is_none()) {
            self.problems.warning(
                &node.span,
                "what is left can be offered only where `sum` is a plain `args.…` path",
            );
        }
        clamps
    }

    /// The number under `max`, which must be whole where it counts calls.
    fn maximum(&mut self, rule: &Node) -> Option<Decimal> {
        let node = rule.get("max")?;
        let counts_calls = rule.get("sum").is_none();
        let number = node.scalar().and_then(Json::as_number);
        if let Some(max) = number.and_then(Number::to_decimal)
            && max >= Decimal::ZERO
            && (max.is_integer() || !counts_calls)
        {
            return Some(max);
        }
        let message = if counts_calls {
            "expected a whole number of 0 or more"
        } else {
            "expected a number of 0 or more"
        };
        self.problems.fail(&node.span, message)
    }
}

fn definition(limit: &Limit) -> String {
    let per = match &limit.per {
        Some(names) => names.canonical(),
        None => "*".to_owned(),
    };
    format!(
        "limit {} {} {per} {} {} {}",
        limit.counted.canonical(),
        canonical_expression(limit.sum.as_ref()),
        canonical_window(limit.window),
        limit.global,
        limit.release_on_failure
    )
}
