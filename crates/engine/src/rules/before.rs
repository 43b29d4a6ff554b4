//! `before`: each `then` follows a `first` that succeeded.

use super::{Breach, Context, End, Pick, Same, Selector, Validity, Watcher, proof};
use crate::{
    Halt, NextCall,
    expr::Expr,
    json::Json,
    state::{Cells, CellsMut},
    tools::is_pattern,
};

pub(crate) struct Before {
    pub(crate) first: Selector,
    pub(crate) then: Selector,
    pub(crate) same: Same,
    pub(crate) returned: Option<Expr>,
    pub(crate) validity: Validity,
    /// False under `on_missing: block`.
    pub(crate) suggests: bool,
}

impl Before {
    pub(crate) fn judge(
        &self,
        context: Context,
        cells: &dyn Cells,
    ) -> Result<Option<Breach>, Halt> {
        Ok(match self.same.later.of(context) {
            Err(name) => Some(Breach::LacksArgument(name.clone())),
            Ok(key) => self
                .validity
                .valid(context, &key, self.validity.has_resets(), cells)?
                .is_none()
                .then_some(Breach::Missing),
        })
    }

    pub(crate) fn demand(&self, tool: &str) -> String {
        let mut text = format!(
            "requires {}{} before {tool}",
            self.first,
            self.same.later.phrase("with the same")
        );
        text.extend(
            self.returned
                .iter()
                .map(|returned| format!(", with a result where {}", returned.source)),
        );
        text.extend(
            self.validity
                .window
                .iter()
                .map(|window| format!(", within the last {window:#}")),
        );
        if self.validity.has_resets() {
            text += &format!(", and after any {}", self.validity.reset_by);
        }
        text
    }

    /// The calls of which any one would be the prerequisite of the call in `context`.
    pub(crate) fn options(&self, context: Context) -> Vec<NextCall> {
        let args = self
            .same
            .earlier
            .arguments(self.same.later.of(context).unwrap_or_default());
        let tools = self
            .first
            .tools()
            .0
            .into_iter()
            .filter(|tool| !is_pattern(tool));
        tools
            .map(|tool| NextCall {
                tool,
                args: args.clone(),
            })
            .collect()
    }

    fn satisfied_by(&self, context: Context, end: &End) -> Result<bool, Halt> {
        Ok(match (end, &self.returned) {
            (End::Failed | End::Unknown, _) => false,
            (End::Succeeded(_), _)
                if self.validity.window.is_some() && context.call.time.is_none() =>
            {
                false
            }
            (End::Assumed, _) | (_, None) => true,
            (End::Succeeded(result), Some(returned)) => {
                context.test(returned, result.as_ref())? == Ok(true)
            }
        })
    }

    fn settle_first(
        &self,
        context: Context,
        began: u64,
        end: &End,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        let pick = self.first.pick_hoping(context, Pick::Yes)?;
        let latest_decides = self.returned.is_some();
        match self.same.earlier.of(context) {
            _ if pick == Pick::No => {}
            Ok(key) if pick == Pick::Yes && self.satisfied_by(context, end)? => {
                if latest_decides
                    || !proof::stored(context, &key, cells)?
                        .is_some_and(|old| old.outlasts(context, began))
                {
                    proof::learn(context, &key, Json::Null, began, cells)?;
                }
            }
            _ if !latest_decides => {}
            Ok(key) => proof::forget(context, &key, cells),
            // It may be the latest answer for any key.
            Err(_) => proof::doubt_every_key(context, cells)?,
        }
        Ok(())
    }
}

impl Watcher for Before {
    fn begin(&self, context: Context, cells: &mut dyn CellsMut) -> Result<u64, Halt> {
        self.validity.begin(context, cells)
    }

    fn settle(
        &self,
        context: Context,
        began: u64,
        end: &End,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        self.settle_first(context, began, end, cells)?;
        self.validity.end_resets(context, cells)
    }
}
