//! The dotted names by which origins and rules for results pick parts of a value, through any lists.

use super::{Json, Text};

/// One level of a [`FieldPath`].
#[derive(Clone, PartialEq)]
pub(crate) enum Step {
    Key(Text),
    /// `*`: each value of a map.
    Values,
    /// `@keys`: each key of a map.
    Keys,
}

impl Step {
    /// Whether it leads to the member under `key`.
    pub(crate) fn enters(&self, key: &str) -> bool {
        match self {
            Step::Key(own) => own == key,
            Step::Values => true,
            Step::Keys => false,
        }
    }
}

/// A name such as `people.email`, `shared_with.@keys` or `prices.*`.
#[derive(Clone)]
pub(crate) struct FieldPath(pub(crate) Vec<Step>);

impl FieldPath {
    /// `None` if a part is empty, or follows `@keys`.
    pub(crate) fn parse(name: &str) -> Option<FieldPath> {
        let mut steps = Vec::new();
        for part in name.split('.') {
            if part.is_empty() || steps.last() == Some(&Step::Keys) {
                return None;
            }
            steps.push(match part {
                "*" => Step::Values,
                "@keys" => Step::Keys,
                key => Step::Key(key.into()),
            });
        }
        Some(FieldPath(steps))
    }

    /// What stands at this path in `value`.
    pub(crate) fn pick(&self, value: &Json) -> Picked {
        let mut picked = Picked::default();
        picked.follow(&self.0, value);
        picked
    }
}

/// The parts of a value that a path leads to.
#[derive(Default)]
pub(crate) struct Picked {
    pub(crate) values: Vec<Json>,
    /// Text or a number stood where the path has an object.
    pub(crate) met_scalar: bool,
}

impl Picked {
    fn follow(&mut self, steps: &[Step], value: &Json) {
        let Some((step, rest)) = steps.split_first() else {
            return self.values.push(value.clone());
        };
        match value {
            Json::Array(items) => items.iter().for_each(|item| self.follow(steps, item)),
            Json::String(text) => self.met_scalar |= !text.trim().is_empty(),
            Json::Number(_) => self.met_scalar = true,
            _ => {
                for (key, member) in value.members() {
                    if *step == Step::Keys {
                        self.values.push(key.into());
                    } else if step.enters(key) {
                        self.follow(rest, member);
                    }
                }
            }
        }
    }
}
