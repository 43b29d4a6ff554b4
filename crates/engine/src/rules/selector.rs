//! Picking calls by tool and by a condition on their arguments.

use std::{fmt, sync::Arc};

use super::Context;
use crate::{Halt, expr::Expr, tools::ToolSet};

#[derive(Clone, Default)]
pub(crate) struct Selector(pub(crate) Vec<Choice>);

#[derive(Clone)]
pub(crate) struct Choice {
    pub(crate) tools: ToolSet,
    pub(crate) when: Option<Arc<Expr>>,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Pick {
    No,
    Yes,
    /// A `when` failed, for this reason.
    Doubt(Box<str>),
}

impl Selector {
    pub(crate) fn pick(&self, context: Context) -> Result<Pick, Halt> {
        let mut pick = Pick::No;
        for choice in self
            .0
            .iter()
            .filter(|choice| choice.tools.contains(&context.call.tool))
        {
            match choice
                .when
                .as_ref()
                .map_or(Ok(Ok(true)), |when| context.test(when, None))?
            {
                Ok(true) => return Ok(Pick::Yes),
                Ok(false) if !context.planned || when_is_settled(choice, context) => {}
                Ok(false) => {
                    pick = Pick::Doubt("it turns on an argument that the plan leaves open".into())
                }
                Err(cause) => pick = Pick::Doubt(cause),
            }
        }
        Ok(pick)
    }

    /// Like `pick`, but a plan takes a doubt to come out as `hoped`.
    pub(crate) fn pick_hoping(&self, context: Context, hoped: Pick) -> Result<Pick, Halt> {
        Ok(match self.pick(context)? {
            Pick::Doubt(_) if context.planned => hoped,
            pick => pick,
        })
    }

    pub(crate) fn tools(&self) -> ToolSet {
        ToolSet(
            self.0
                .iter()
                .flat_map(|choice| choice.tools.0.iter().cloned())
                .collect(),
        )
    }

    pub(crate) fn canonical(&self) -> String {
        let each = |choice: &Choice| {
            let when = choice.when.as_ref().map_or(0, |when| when.fingerprint);
            choice
                .tools
                .0
                .iter()
                .map(|tool| format!("{tool} {when}").into())
                .collect::<Vec<_>>()
        };
        ToolSet(self.0.iter().flat_map(each).collect()).canonical()
    }
}

fn when_is_settled(choice: &Choice, context: Context) -> bool {
    choice
        .when
        .as_ref()
        .is_none_or(|when| when.uses.finds_all_in(context.call))
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = |choice: &Choice| match &choice.when {
            Some(when) => format!("{} (when {})", choice.tools.0.join(" or "), when.source),
            None => choice.tools.0.join(" or "),
        };
        f.write_str(&self.0.iter().map(each).collect::<Vec<_>>().join(" or "))
    }
}
