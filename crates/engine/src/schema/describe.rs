//! Putting faults into words that a model can act on.

use super::{Fault, Problem, Site, Types};
use crate::{
    Decision, Stage, Violation,
    decision::MAX_LISTED,
    json::{Json, Segment, Text, display_path},
    names::{brief, closest},
};

const MESSAGES: [(&str, &str); 21] = [
    ("maxLength", "Text is too long"),
    ("minLength", "Text is too short"),
    ("maxItems", "List has too many items"),
    ("minItems", "List has too few items"),
    ("additionalItems", "List has too many items"),
    ("unevaluatedItems", "List has items that are not allowed"),
    ("uniqueItems", "List holds the same item twice"),
    ("contains", "List lacks a required kind of item"),
    ("minContains", "List has too few of a required kind of item"),
    ("maxContains", "List has too many of one kind of item"),
    ("maxProperties", "Object has too many fields"),
    ("minProperties", "Object has too few fields"),
    ("propertyNames", "Object has a key that is not allowed"),
    ("pattern", "Text does not match the pattern"),
    ("format", "Text is not in the required format"),
    ("multipleOf", "Value is not an allowed multiple"),
    (
        "under",
        "Path is not an absolute path inside the allowed folders",
    ),
    ("hosts", "URL is not a plain http(s) URL on an allowed host"),
    ("oneOf", "Value matches more than one of the allowed forms"),
    ("not", "Value is forbidden"),
    ("schema", "Value is not allowed"),
];

pub(super) fn known_keyword(keyword: &str) -> &'static str {
    MESSAGES
        .iter()
        .map(|(name, _)| *name)
        .find(|name| *name == keyword)
        .unwrap_or("schema")
}

impl<'p> Fault<'p> {
    /// Adds this fault of `args` to the decision's violations or warnings.
    pub(crate) fn report(&self, root: &Site<'p>, args: &Json, decision: &mut Decision) {
        if let Some(faults) = self.meant_branch() {
            return faults
                .iter()
                .for_each(|fault| fault.report(root, args, decision));
        }
        let refuses = self.refuses();
        let list = if refuses {
            &mut decision.violations
        } else {
            &mut decision.warnings
        };
        if list.len() >= MAX_LISTED {
            return decision.more_violations += usize::from(refuses);
        }
        let new = self.violation(root, args);
        let said = |it: &Violation| {
            (&it.rule, &it.field, &it.message, &it.constraint)
                == (&new.rule, &new.field, &new.message, &new.constraint)
        };
        if !list.iter().any(said) {
            list.push(new);
        }
    }

    fn violation(&self, root: &Site<'p>, args: &Json) -> Violation {
        let (shape, value) = (self.cursor.shape, args.at(&self.path));
        let spelt = |keyword: &str| match shape.written(keyword) {
            Some(value) => Some(smol_str::format_smolstr!(
                "{keyword}: {}",
                brief(&value.to_plain())
            )),
            None => Some(Text::new(keyword)),
        };
        let wrong_type = |types: Types| {
            let names = types.names().join(" or ");
            let message = match value {
                Some(value) if !self.path.is_empty() => {
                    format!(
                        "Expected {names}, got {}",
                        Types::of(value).names().join("")
                    )
                }
                _ => "Arguments must be a JSON object".to_owned(),
            };
            (Text::from(message), Some(format!("type: {names}").into()))
        };
        let said = |message: &'static str, constraint| (Text::new_static(message), constraint);
        let (message, constraint) = match &self.problem {
            Problem::Type(types) => wrong_type(*types),
            Problem::Bound(bound) => {
                let message = match (bound.upper, bound.exclusive) {
                    (true, false) => "Value exceeds maximum",
                    (true, true) => "Value must be below the limit",
                    (false, false) => "Value is below minimum",
                    (false, true) => "Value must be above the limit",
                };
                said(message, spelt(bound.keyword))
            }
            Problem::Members(keyword) => {
                said("Value is not one of the allowed values", spelt(keyword))
            }
            Problem::Keyword(keyword) => said(
                MESSAGES
                    .iter()
                    .find(|(name, _)| name == keyword)
                    .map_or("", |(_, message)| message),
                spelt(keyword),
            ),
            Problem::Missing if shape.requires_itself => {
                said("Required field is missing", spelt("required"))
            }
            Problem::Missing => said("Required field is missing", Some("required".into())),
            Problem::Unexpected
                if shape.written("$comment").and_then(Json::as_str) == Some("other_arguments") =>
            {
                said("Field is not allowed", Some("other_arguments: deny".into()))
            }
            Problem::Unexpected => said(
                "Field is not allowed",
                Some("additionalProperties: false".into()),
            ),
            Problem::Misspelt(_) => said("Key is another spelling of a declared one", None),
            Problem::Wrapped => said("Arguments are wrapped in an extra object", None),
            Problem::Union(..) if let (false, wanted) = self.takes() => wrong_type(wanted),
            Problem::Union(keyword, _) => {
                said("Value matches none of the allowed forms", spelt(keyword))
            }
            Problem::TooMany => said("Arguments break the schema in too many ways to list", None),
        };
        let hint = self
            .near_miss(root, args)
            .map(|meant| format!("Did you mean `{}`?", brief(meant)).into());
        let violation = Violation::new(&self.cursor.document.rule, Stage::Args, message);
        Violation {
            constraint,
            hint,
            ..violation.at(&display_path(&self.path), value)
        }
    }

    fn near_miss(&self, root: &Site<'p>, args: &Json) -> Option<&'p str> {
        match (&self.problem, self.path.split_last()) {
            (Problem::Members(keyword), _) => closest(
                args.at(&self.path)?.as_str()?.trim(),
                self.cursor
                    .shape
                    .members(keyword)
                    .iter()
                    .filter_map(Json::as_str),
            ),
            (Problem::Misspelt(Some(meant)), _) => Some(meant),
            (Problem::Unexpected | Problem::Misspelt(_), Some((Segment::Key(key), parent))) => {
                let sent = args.at(parent)?;
                closest(
                    key,
                    root.at(parent)
                        .declared()
                        .filter(|name| sent.get(name).is_none()),
                )
            }
            (Problem::Missing, Some((Segment::Key(key), parent))) => {
                let site = root.at(parent);
                let sent = args
                    .at(parent)?
                    .members()
                    .iter()
                    .take(MAX_LISTED)
                    .map(|(name, _)| name.as_str());
                closest(key, sent.filter(|name| !site.declares(name)))
                    .and_then(|_| site.declared().find(|name| name == key))
            }
            _ => None,
        }
    }
}
