//! Picking calls by tool and by a condition on their arguments.

use std::{fmt, sync::Arc};

use super::watch::CallView;
use crate::{expr::Expr, meter::Halt, part::Naming, tools::ToolSet};

/// Picks a call if any of its choices does.
#[derive(Clone, Default)]
pub(crate) struct Selector(pub(crate) Vec<Choice>);

/// Some tools, and optionally a condition on their arguments.
#[derive(Clone)]
pub(crate) struct Choice {
    pub(crate) tools: ToolSet,
    pub(crate) when: Option<Arc<Expr>>,
}

/// Whether a selector picks a call.
#[derive(PartialEq, Eq)]
pub(crate) enum Pick {
    No,
    Yes,
    /// A `when` failed, for this reason.
    Doubt(Box<str>),
}

impl Selector {
    /// Whether it picks the call.
    pub(crate) fn pick(&self, view: CallView) -> Result<Pick, Halt> {
        let mut pick = Pick::No;
        for choice in &self.0 {
            let naming = choice.tools.naming(view.call);
            if naming == Naming::No {
                continue;
            }
            let holds = match &choice.when {
                Some(when) => view.test(when, None)?,
                None => Ok(true),
            };
            // The line of a plan is whole, so its parts leave nothing to the agent.
            let is_left_open =
                |when: &Arc<Expr>| view.call.part.is_none() && !when.uses.finds_all_in(view.call);
            match holds {
                Ok(true) if naming == Naming::Yes => return Ok(Pick::Yes),
                Ok(true) => pick = Pick::Doubt("the command may be another".into()),
                Ok(false) if view.is_planned && choice.when.as_ref().is_some_and(is_left_open) => {
                    pick = Pick::Doubt("it turns on an argument that the plan leaves open".into());
                }
                Ok(false) => {}
                Err(cause) => pick = Pick::Doubt(cause),
            }
        }
        Ok(pick)
    }

    /// Like `pick`, but a plan takes a doubt to come out as `hoped`.
    pub(crate) fn pick_hoping(&self, view: CallView, hoped: Pick) -> Result<Pick, Halt> {
        Ok(match self.pick(view)? {
            Pick::Doubt(_) if view.is_planned => hoped,
            pick => pick,
        })
    }

    /// Whether the condition of any choice calls `under`.
    pub(crate) fn uses_under(&self) -> bool {
        self.0
            .iter()
            .filter_map(|choice| choice.when.as_ref())
            .any(|when| when.uses.under)
    }

    /// The tools of all its choices.
    pub(crate) fn tools(&self) -> ToolSet {
        let names = self.0.iter().flat_map(|choice| &choice.tools.0);
        ToolSet(names.cloned().collect())
    }

    /// Its part of a rule's fingerprint.
    pub(crate) fn canonical(&self) -> String {
        let mut conditioned = Vec::new();
        for choice in &self.0 {
            let when = choice.when.as_ref().map_or(0, |when| when.fingerprint);
            conditioned.extend(
                choice
                    .tools
                    .0
                    .iter()
                    .map(|tool| format!("{tool} {when}").into()),
            );
        }
        ToolSet(conditioned).canonical()
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, choice) in self.0.iter().enumerate() {
            if position > 0 {
                f.write_str(" or ")?;
            }
            f.write_str(&choice.tools.0.join(" or "))?;
            if let Some(when) = &choice.when {
                write!(f, " (when {})", when.source)?;
            }
        }
        Ok(())
    }
}
