//! Puts faults into words that a model can act on.

use smol_str::format_smolstr;

use super::{Bound, Fault, Problem, Site, Types};
use crate::{
    Decision, Stage, Violation,
    decision::{MAX_LISTED, Outlook},
    json::{Json, Segment, Text, display_path},
    names::{brief, closest},
};

/// The message for each keyword that has no [`Problem`] of its own. `schema` is the fallback.
const MESSAGES: [(&str, &str); 25] = [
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
    (
        "except",
        "Path is, or may take in, a place that is not allowed",
    ),
    ("relative_to", "Path is not absolute"),
    (
        "absolute",
        "Path must be a plain absolute path, so that it is known where it leads",
    ),
    (
        "follow_links",
        "Path leads through a link to a place that is not allowed, or cannot be followed",
    ),
    ("hosts", "URL is not a plain http(s) URL on an allowed host"),
    ("oneOf", "Value matches more than one of the allowed forms"),
    ("not", "Value is forbidden"),
    ("schema", "Value is not allowed"),
];

/// `keyword` if there is a message for it, and otherwise `schema`.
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
            for fault in faults {
                fault.report(root, args, decision);
            }
            return;
        }
        if self.is_dispute() {
            decision.outlook = Outlook::Never;
        }
        let refuses = self.refuses();
        let list = if refuses {
            &mut decision.violations
        } else {
            &mut decision.warnings
        };
        if list.len() >= MAX_LISTED {
            if refuses {
                decision.more_violations += 1;
            }
            return;
        }
        let violation = self.violation(root, args);
        if !list.iter().any(|listed| says_the_same(listed, &violation)) {
            list.push(violation);
        }
    }

    fn violation(&self, root: &Site<'p>, args: &Json) -> Violation {
        let value = args.at(&self.path);
        let (message, constraint) = match self.type_mismatch() {
            Some(wanted) => {
                let names = wanted.names().join(" or ");
                (
                    self.type_message(&names, value),
                    Some(format_smolstr!("type: {names}")),
                )
            }
            None if let Problem::Sql(fault) = &self.problem => (
                fault.message.as_str().into(),
                self.sql_constraint(fault.key),
            ),
            None => (Text::new_static(self.fixed_message()), self.constraint()),
        };
        let message = self.own_message().unwrap_or(message);
        let hint = self.hint(root, args).map(Text::from);
        let violation = Violation::new(&self.cursor.document.rule, Stage::Args, message);
        Violation {
            constraint,
            hint,
            ..violation.at(&display_path(&self.path), value)
        }
    }

    /// The policy's own wording. It is about a value, and would not explain a key that is misplaced.
    fn own_message(&self) -> Option<Text> {
        match self.problem {
            Problem::Misspelt(_)
            | Problem::Wrapped
            | Problem::Disputed { .. }
            | Problem::DisputedWrapper
            | Problem::TooMany => None,
            _ => self.cursor.message.cloned(),
        }
    }

    /// The types that are wanted, if the fault is that the value has none of them.
    fn type_mismatch(&self) -> Option<Types> {
        match self.problem {
            Problem::Type(types) => Some(types),
            Problem::Union(..) if !self.some_branch_accepts_type() => Some(self.wanted_types()),
            _ => None,
        }
    }

    fn type_message(&self, wanted: &str, value: Option<&Json>) -> Text {
        match value {
            Some(value) if !self.path.is_empty() => {
                let found = Types::of(value).names().join("");
                format!("Expected {wanted}, got {found}").into()
            }
            _ => Text::new_static("Arguments must be a JSON object"),
        }
    }

    /// The message of a fault that is not a type mismatch.
    fn fixed_message(&self) -> &'static str {
        match self.problem {
            Problem::Bound(bound) => bound_message(bound),
            Problem::Members(_) => "Value is not one of the allowed values",
            Problem::Keyword(keyword) => keyword_message(keyword),
            Problem::Missing => "Required field is missing",
            Problem::Unexpected => "Field is not allowed",
            Problem::Misspelt(_) => "Key is another spelling of a declared one",
            Problem::Disputed { .. } => {
                "The policy and the tool's own schema disagree on how this key is spelled"
            }
            Problem::DisputedWrapper => {
                "The policy and the tool's own schema disagree on where the arguments stand"
            }
            Problem::Wrapped => "Arguments are wrapped in an extra object",
            Problem::Type(_) | Problem::Sql(_) | Problem::Union(..) => {
                "Value matches none of the allowed forms"
            }
            Problem::TooMany => "Arguments break the schema in too many ways to list",
        }
    }

    /// The broken rule, as the policy spells it, of a fault that is not a type mismatch.
    fn constraint(&self) -> Option<Text> {
        let shape = self.cursor.shape;
        let keyword = match self.problem {
            Problem::Bound(bound) => bound.keyword,
            Problem::Keyword("absolute") => return None,
            Problem::Members(keyword) | Problem::Keyword(keyword) | Problem::Union(keyword, _) => {
                keyword
            }
            Problem::Missing if shape.requires_itself => "required",
            Problem::Missing => return Some("required".into()),
            Problem::Unexpected => {
                // The loader leaves this comment on the schema that it makes of `other_arguments`.
                if shape.written("$comment").and_then(Json::as_str) == Some("other_arguments") {
                    return Some("other_arguments: deny".into());
                }
                return Some("additionalProperties: false".into());
            }
            Problem::Type(_)
            | Problem::Sql(_)
            | Problem::Misspelt(_)
            | Problem::Wrapped
            | Problem::Disputed { .. }
            | Problem::DisputedWrapper
            | Problem::TooMany => {
                return None;
            }
        };
        match shape.written(keyword) {
            Some(value) => Some(format_smolstr!("{keyword}: {}", brief(&value.to_plain()))),
            None => Some(Text::new(keyword)),
        }
    }

    /// The key under `sql` that is broken, as the policy writes it.
    fn sql_constraint(&self, key: &str) -> Option<Text> {
        let value = match self.cursor.shape.written("sql")?.get(key) {
            Some(value) => brief(&value.to_plain()),
            None if key == "statements" => "select".into(),
            None => return None,
        };
        Some(format_smolstr!("{key}: {value}"))
    }

    fn hint(&self, root: &Site<'p>, args: &Json) -> Option<String> {
        const REMEDY: &str = "The policy's author must correct that";
        Some(match self.problem {
            Problem::Disputed { in_policy, in_tool } => format!(
                "The policy has `{}`, and the tool `{}`. {REMEDY}",
                brief(in_policy),
                brief(in_tool)
            ),
            Problem::DisputedWrapper => {
                format!(
                    "The tool takes them inside an object, and the policy expects them at the top. {REMEDY}"
                )
            }
            _ => format!("Did you mean `{}`?", brief(self.near_miss(root, args)?)),
        })
    }

    /// The allowed value or declared key that the caller probably meant.
    fn near_miss(&self, root: &Site<'p>, args: &Json) -> Option<&'p str> {
        match (&self.problem, self.path.split_last()) {
            (Problem::Members(keyword), _) => {
                let sent = args.at(&self.path)?.as_str()?.trim();
                let allowed = self.cursor.shape.members(keyword);
                closest(sent, allowed.iter().filter_map(Json::as_str))
            }
            (Problem::Misspelt(Some(meant)), _) => Some(meant),
            (Problem::Unexpected | Problem::Misspelt(_), Some((Segment::Key(key), parent))) => {
                let sent = args.at(parent)?;
                let site = root.at(parent);
                let unsent = site.declared().filter(|name| sent.get(name).is_none());
                closest(key, unsent)
            }
            (Problem::Missing, Some((Segment::Key(key), parent))) => {
                let site = root.at(parent);
                let sent = args.at(parent)?.members().iter().take(MAX_LISTED);
                let undeclared = sent
                    .map(|(name, _)| name.as_str())
                    .filter(|name| !site.declares(name));
                // The missing key is only a useful hint if something like it was sent.
                closest(key, undeclared)?;
                site.declared().find(|name| name == key)
            }
            _ => None,
        }
    }
}

fn says_the_same(a: &Violation, b: &Violation) -> bool {
    a.rule == b.rule && a.field == b.field && a.message == b.message && a.constraint == b.constraint
}

fn bound_message(bound: &Bound) -> &'static str {
    match (bound.upper, bound.exclusive) {
        (true, false) => "Value exceeds maximum",
        (true, true) => "Value must be below the limit",
        (false, false) => "Value is below minimum",
        (false, true) => "Value must be above the limit",
    }
}

fn keyword_message(keyword: &str) -> &'static str {
    let entry = MESSAGES.iter().find(|(name, _)| *name == keyword);
    entry.map_or("", |(_, message)| message)
}
