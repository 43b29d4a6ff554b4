//! `checks` and `approval`: the rules that are expressions over one call.

use super::watch::RuleId;
use crate::{
    decision::{Stage, Violation},
    expr::{Evaluator, Expr, Stop, Template},
    json::{Json, Path, Segment, Text},
    names::brief,
};

/// One entry of a tool's `checks`.
pub(crate) struct Check {
    pub(crate) id: RuleId,
    pub(crate) when: Option<Expr>,
    pub(crate) assert: Expr,
    pub(crate) message: Option<Template>,
    pub(crate) fix: Vec<(Path, Expr)>,
    /// Its failure is reported, and does not refuse the call.
    pub(crate) warns: bool,
}

/// What a check says about a call.
pub(crate) enum CheckResult {
    Skipped,
    Holds,
    Fails(Violation),
}

fn applies(when: Option<&Expr>, evaluator: &mut Evaluator) -> Result<bool, Stop> {
    match when {
        Some(when) => evaluator.holds(when),
        None => Ok(true),
    }
}

impl Check {
    /// The expressions that decide whether the call is refused.
    pub(crate) fn deciding(&self) -> impl Iterator<Item = &Expr> {
        // A warning lets the call through, unless its message cannot be written.
        let message = if self.warns {
            self.message.as_ref()
        } else {
            None
        };
        let in_message = message.into_iter().flat_map(Template::expressions);
        self.when.iter().chain([&self.assert]).chain(in_message)
    }

    /// Whether it cannot be decided without facts or `calls(…)`.
    pub(crate) fn needs_history(&self) -> bool {
        self.deciding().any(|expr| expr.uses.history)
    }

    /// Whether it decides by the argument `name`.
    pub(crate) fn reads(&self, name: &str) -> bool {
        let mut paths = self.deciding().flat_map(|expr| &expr.uses.args);
        paths.any(|path| matches!(path.first(), Some(Segment::Key(key)) if key == name))
    }

    /// Holds the evaluator's call against the check.
    pub(crate) fn run(&self, evaluator: &mut Evaluator) -> Result<CheckResult, Stop> {
        if !applies(self.when.as_ref(), evaluator)? {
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
            // The call is refused in any case, and the check says more than its message's error.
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

/// A tool's `approval`.
pub(crate) struct Approval {
    pub(crate) id: RuleId,
    pub(crate) when: Option<Expr>,
    pub(crate) message: Option<Template>,
}

impl Approval {
    /// Its condition, and the parts of its message.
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
        let question = match self.question(evaluator, tool) {
            // Without the history to tell, asking is the safe side.
            Err(Stop::Unseen) => Some(plain_question(tool)),
            question => question?,
        };
        Ok(question.map(|question| Violation::new(&self.id.name, Stage::Args, question)))
    }

    fn question(&self, evaluator: &mut Evaluator, tool: &str) -> Result<Option<Text>, Stop> {
        if !applies(self.when.as_ref(), evaluator)? {
            return Ok(None);
        }
        match &self.message {
            Some(message) => message.render(evaluator).map(Some),
            None => Ok(Some(plain_question(tool))),
        }
    }
}

fn plain_question(tool: &str) -> Text {
    format!("A person must approve this call to {}", brief(tool)).into()
}
