//! Keys that are not where or how a rule expects them: in another spelling, or inside a wrapper.
//!
//! A lenient tool would read such a key although no rule has judged it, so it is a fault. The fix is
//! to rename or unwrap it, unless the tool's own schema says that the key is right as it is.

use super::{Cursor, Problem, Site, Types};
use crate::{
    json::{Json, Text},
    names::fold,
};

/// A key as one schema spells it.
#[derive(Clone, Copy)]
pub(crate) struct Spelling<'p> {
    /// The schema of the object that has the key.
    pub(super) cursor: Cursor<'p>,
    pub(crate) name: &'p Text,
}

/// What is inside `{"arguments": …}`, where that key is all there is and no schema declares it.
pub(crate) fn wrapped_arguments<'v>(site: &Site, value: &'v Json) -> Option<&'v Json> {
    match wrapper(site, value)? {
        (key, _) if site.tool_declares(key) => None,
        (_, inner) => Some(inner),
    }
}

/// The only member of the arguments, if it is named like a wrapper and no rule is about it.
pub(super) fn wrapper<'v>(site: &Site, value: &'v Json) -> Option<&'v (Text, Json)> {
    let [member @ (key, _)] = value.members() else {
        return None;
    };
    let is_wrapper = matches!(key.as_str(), "arguments" | "args" | "input" | "parameters");
    if is_wrapper
        && site.depth == 0
        && site
            .spellings(key)
            .all(|spelling| spelling.cursor.only_advises)
    {
        Some(member)
    } else {
        None
    }
}

impl<'p> Site<'p> {
    /// The declared keys that equal `key` but for letter case, `_` and `-`.
    pub(super) fn spellings(&self, key: &str) -> impl Iterator<Item = Spelling<'p>> {
        let folded = fold(key);
        self.cursors.iter().flat_map(move |&cursor| {
            let names = cursor.shape.declared_by_fold.get(&folded);
            names
                .into_iter()
                .flatten()
                .map(move |name| Spelling { cursor, name })
        })
    }

    /// The ways in which the tool's own schema spells `key`.
    pub(crate) fn tool_spellings(&self, key: &str) -> impl Iterator<Item = Spelling<'p>> {
        self.spellings(key)
            .filter(|spelling| spelling.cursor.is_tools_own())
    }

    fn policy_spellings(&self, key: &str) -> impl Iterator<Item = Spelling<'p>> {
        self.spellings(key)
            .filter(|spelling| !spelling.cursor.is_tools_own())
    }

    fn tools_own(&self) -> impl Iterator<Item = &Cursor<'p>> {
        self.cursors.iter().filter(|cursor| cursor.is_tools_own())
    }

    /// Whether the tool's own schema names `key` here.
    pub(crate) fn tool_declares(&self, key: &str) -> bool {
        self.tools_own()
            .any(|cursor| cursor.shape.declared.contains_key(key))
    }

    fn policy_declares(&self, key: &str) -> bool {
        let mut cursors = self.cursors.iter();
        cursors.any(|cursor| !cursor.is_tools_own() && cursor.shape.declared.contains_key(key))
    }

    /// Whether the tool's own schema says that it takes `key` without naming it, as a map does.
    fn tool_takes_undeclared(&self, key: &str) -> bool {
        self.tools_own().any(|cursor| {
            let shape = cursor.shape;
            let others = shape
                .other_properties
                .and_then(|position| cursor.document.shapes.get(position));
            let is_open_branch = !cursor.certain
                && shape.declared.is_empty()
                && shape.in_place.is_empty()
                && shape
                    .types
                    .is_none_or(|types| types.includes(Types::OBJECT));
            others.map_or(is_open_branch, |others| !others.refuses_all)
                || shape
                    .patterns
                    .iter()
                    .any(|(pattern, _)| pattern.is_match(key))
        })
    }

    /// Whether `name` is known to be a key of the tool, and not only one that some rule reads.
    pub(crate) fn is_real_key(&self, name: &str) -> bool {
        self.cursors.iter().any(|cursor| {
            cursor.document.author.knows_tool() && cursor.shape.declared.contains_key(name)
        })
    }

    /// Whether the keys of `inner` are known to be the tool's own arguments.
    pub(crate) fn holds_real_keys(&self, inner: &Json) -> bool {
        let Some(unwrapped) = self.unwrapped(inner) else {
            return false;
        };
        let knows_tool = |cursor: &Cursor| cursor.document.author.knows_tool();
        if unwrapped.members().is_empty() {
            return self.cursors.iter().any(knows_tool);
        }
        let mut spellings = unwrapped
            .members()
            .iter()
            .flat_map(|(key, _)| self.spellings(key));
        spellings.any(|spelling| knows_tool(&spelling.cursor))
    }

    /// What `inner` holds, however often it is wrapped or quoted.
    fn unwrapped(&self, inner: &Json) -> Option<Json> {
        if let Some(text) = inner.as_str() {
            return self.unwrapped(&Json::parse(text.as_bytes()).ok()?);
        }
        match wrapped_arguments(self, inner) {
            Some(deeper) => self.unwrapped(deeper),
            None => Some(inner.clone()),
        }
    }

    /// The schemas that judge and that declare a key of `inner`, in any spelling.
    pub(super) fn schemas_declaring_key_of(&self, inner: &Json) -> Vec<Cursor<'p>> {
        let unwrapped = self.unwrapped(inner).unwrap_or(Json::Null);
        let spellings = unwrapped
            .members()
            .iter()
            .flat_map(|(key, _)| self.spellings(key));
        spellings
            .map(|spelling| spelling.cursor)
            .filter(|cursor| !cursor.only_advises)
            .collect()
    }

    /// What is wrong with the spelling of `key`, if anything, and the schema that objects.
    pub(super) fn misspelling(&self, key: &str) -> Option<(Problem<'p>, Cursor<'p>)> {
        let is_policys = self.policy_declares(key);
        let is_tools = self.tool_declares(key);
        if is_policys && (is_tools || self.tools_own().next().is_none()) {
            return None;
        }
        let Some(in_policy) = self.strictest(self.policy_spellings(key)) else {
            return if is_tools {
                None
            } else {
                self.misspelling_for_tool(key)
            };
        };

        // Whichever of two spellings is sent, one side would not see the value.
        let disputed = self.tool_spellings(key).find(|in_tool| {
            (!is_tools || in_tool.name == key) && !self.policy_declares(in_tool.name)
        });
        if let Some(in_tool) = disputed {
            let problem = Problem::Disputed {
                in_policy: in_policy.name,
                in_tool: in_tool.name,
            };
            return Some((problem, self.field_of(in_policy)));
        }
        let meant = match self.tool_spellings(key).next() {
            Some(_) => only_name(self.tool_spellings(key)),
            None if is_policys => return None,
            None => only_name(self.policy_spellings(key)),
        };
        Some((Problem::Misspelt(meant), self.field_of(in_policy)))
    }

    /// The same for a key that the policy has no spelling of.
    fn misspelling_for_tool(&self, key: &str) -> Option<(Problem<'p>, Cursor<'p>)> {
        let in_tool = self.tool_spellings(key).next()?;
        if in_tool.cursor.only_advises
            || (self.tool_takes_undeclared(key) && !self.requires(in_tool.name))
        {
            return None;
        }
        let meant = only_name(self.tool_spellings(key));
        Some((Problem::Misspelt(meant), self.field_of(in_tool)))
    }

    /// The declared field's rules are what would be escaped, so that field's mode governs.
    fn field_of(&self, spelling: Spelling<'p>) -> Cursor<'p> {
        let field = spelling.cursor.field(spelling.name, self.depth + 1);
        field.unwrap_or(spelling.cursor)
    }

    fn strictest(&self, spellings: impl Iterator<Item = Spelling<'p>>) -> Option<Spelling<'p>> {
        spellings.min_by_key(|spelling| (self.field_of(*spelling).only_warns(), spelling.name))
    }
}

/// The name that all `spellings` agree on.
fn only_name<'p>(mut spellings: impl Iterator<Item = Spelling<'p>>) -> Option<&'p Text> {
    let first = spellings.next()?.name;
    if spellings.all(|other| other.name == first) {
        Some(first)
    } else {
        None
    }
}
