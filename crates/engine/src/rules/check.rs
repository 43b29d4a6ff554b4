//! `checks` and `approval`: the rules that are expressions over one call.

use crate::{
    Stage, Violation,
    expr::{Evaluator, Expr, Stop, Template},
    json::{Json, Path},
    rules::RuleId,
};

pub(crate) struct Check {
    pub(crate) id: RuleId,
    pub(crate) when: Option<Expr>,
    pub(crate) assert: Expr,
    pub(crate) message: Option<Template>,
    pub(crate) fix: Vec<(Path, Expr)>,
    pub(crate) warns: bool,
}

pub(crate) enum CheckResult {
    Skipped,
    Holds,
    Fails(Violation),
}

impl Check {
    /// The expressions that decide whether the call is refused.
    pub(crate) fn deciding(&self) -> impl Iterator<Item = &Expr> {
        let parts = self
            .message
            .iter()
            .filter(|_| self.warns)
            .flat_map(Template::expressions);
        self.when.iter().chain([&self.assert]).chain(parts)
    }

    pub(crate) fn needs_history(&self) -> bool {
        self.deciding().any(|expr| expr.uses.history)
    }

    pub(crate) fn run(&self, evaluator: &mut Evaluator) -> Result<CheckResult, Stop> {
        if !self
            .when
            .as_ref()
            .map_or(Ok(true), |when| evaluator.holds(when))?
        {
            return Ok(CheckResult::Skipped);
        }
        if evaluator.holds(&self.assert)? {
            return Ok(CheckResult::Holds);
        }
        let message = match self
            .message
            .as_ref()
            .map(|message| message.render(evaluator))
        {
            Some(Ok(message)) => message,
            Some(Err(stop)) if self.warns || matches!(stop, Stop::Halt(_)) => return Err(stop),
            // The call is refused in any case, and the check says more than its message's error would.
            _ => format!("Check '{}' failed: {}", self.id.name, self.assert.source).into(),
        };
        Ok(CheckResult::Fails(Violation::new(
            &self.id.name,
            Stage::Args,
            message,
        )))
    }

    /// The arguments that its `fix` sets.
    pub(crate) fn remedy(&self, evaluator: &mut Evaluator) -> Result<Vec<(Path, Json)>, Stop> {
        self.fix
            .iter()
            .map(|(path, expr)| Ok((path.clone(), evaluator.json(expr)?)))
            .collect()
    }
}

pub(crate) struct Approval {
    pub(crate) id: RuleId,
    pub(crate) when: Option<Expr>,
    pub(crate) message: Option<Template>,
}

impl Approval {
    pub(crate) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.when
            .iter()
            .chain(self.message.iter().flat_map(Template::expressions))
    }

    /// What to ask, if a person must be asked.
    pub(crate) fn run(
        &self,
        evaluator: &mut Evaluator,
        tool: &str,
    ) -> Result<Option<Violation>, Stop> {
        let mut question = || match self
            .when
            .as_ref()
            .map_or(Ok(true), |when| evaluator.holds(when))?
        {
            true => self
                .message
                .as_ref()
                .map(|message| message.render(evaluator))
                .transpose()
                .map(Some),
            false => Ok(None),
        };
        let message = match question() {
            Err(Stop::Unseen) => Some(None),
            other => other?,
        };
        let ours = || {
            format!(
                "A person must approve this call to {}",
                crate::names::brief(tool)
            )
            .into()
        };
        Ok(message.map(|message| {
            Violation::new(&self.id.name, Stage::Args, message.unwrap_or_else(ours))
        }))
    }
}
