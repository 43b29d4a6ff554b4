//! Rules about earlier calls.
//!
//! No rule rescans history. Each keeps small [`Cell`]s, one for each key, which it updates when a call
//! begins and when it settles. Throughout, doubt never favours the caller: what cannot be known proves
//! no prerequisite, and counts against every key of a trigger, limit or reset.

mod before;
mod calls;
mod check;
mod fact;
pub(crate) mod key;
mod limit;
mod never_after;
mod obligation;
mod proof;
mod selector;

pub(crate) use before::Before;
pub(crate) use calls::Calls;
pub(crate) use check::{Approval, Check, CheckResult};
pub(crate) use fact::Fact;
pub(crate) use key::{KeyNames, Same};
pub(crate) use limit::Limit;
pub(crate) use never_after::NeverAfter;
pub(crate) use obligation::{After, Require};
pub(crate) use proof::Validity;
pub(crate) use selector::{Choice, Pick, Selector};

use crate::{
    Call, Halt, Meter, Stage, Violation,
    decision::Outlook,
    expr::{Evaluator, Expr, Recall, Stop, Template},
    json::{Json, Path, Text},
    state::{Cells, CellsMut},
};

pub(crate) struct Rule {
    pub(crate) id: RuleId,
    pub(crate) message: Option<Template>,
    /// Names the rule's cells. It ignores the id, message, maximum and place, so editing those keeps them.
    pub(crate) fingerprint: u64,
    pub(crate) kind: Kind,
}

pub(crate) enum Kind {
    Before(Before),
    NeverAfter(NeverAfter),
    Limit(Limit),
    Require(Require),
    After(After),
    Fact(Fact),
    Calls(Calls),
}

/// One call, as one rule sees it.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) call: &'a Call,
    pub(crate) fingerprint: u64,
    pub(crate) meter: &'a Meter<'a>,
    /// The call is a step of a plan. Arguments that it lacks are the agent's to choose well.
    pub(crate) planned: bool,
    /// The call began, but was stopped before it could run.
    pub(crate) is_withdrawn: bool,
}

impl<'a> Context<'a> {
    /// An expression's verdict on the call, or why it has none.
    pub(crate) fn test(
        &self,
        expr: &Expr,
        result: Option<&'a Json>,
    ) -> Result<Result<bool, Box<str>>, Halt> {
        let mut evaluator = Evaluator::new(self.call, self.meter);
        evaluator.result = result;
        without_history(evaluator.holds(expr))
    }
}

/// Sorts the failures of an expression that the loader has checked to use no history.
fn without_history<T>(result: Result<T, Stop>) -> Result<Result<T, Box<str>>, Halt> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Halt(halt)) => Err(halt),
        Err(Stop::Error(cause)) => Ok(Err(cause)),
        Err(_) => Ok(Err("it needs history".into())),
    }
}

/// How a call ended, once `failed_when` has had its say.
#[derive(Clone)]
pub(crate) enum End {
    Succeeded(Option<Json>),
    Failed,
    Unknown,
    /// A step of a plan, taken to return whatever the rules want.
    Assumed,
}

/// What a rule does as calls go by.
pub(crate) trait Watcher {
    /// Gives a number that `settle` gets back.
    fn begin(&self, context: Context, cells: &mut dyn CellsMut) -> Result<u64, Halt>;
    fn settle(
        &self,
        context: Context,
        stamp: u64,
        end: &End,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt>;
}

/// Why a rule refuses a call.
pub(crate) enum Breach {
    Missing,
    LacksArgument(Path),
    Evaluation(Box<str>),
    Refused {
        message: String,
        outlook: Outlook,
        clamp: Option<(Path, rust_decimal::Decimal)>,
    },
}

impl Rule {
    pub(crate) fn watcher(&self) -> &dyn Watcher {
        match &self.kind {
            Kind::Before(rule) => rule,
            Kind::NeverAfter(rule) => rule,
            Kind::Limit(rule) => rule,
            Kind::Require(rule) => rule,
            Kind::After(rule) => rule,
            Kind::Fact(rule) => rule,
            Kind::Calls(rule) => rule,
        }
    }

    /// The calls that the rule can refuse.
    pub(crate) fn guarded(&self) -> Option<&Selector> {
        match &self.kind {
            Kind::Before(rule) => Some(&rule.then),
            Kind::NeverAfter(rule) => Some(&rule.forbidden),
            Kind::Limit(rule) => Some(&rule.counted),
            _ => None,
        }
    }

    pub(crate) fn context<'a>(
        &self,
        call: &'a Call,
        meter: &'a Meter<'a>,
        planned: bool,
    ) -> Context<'a> {
        Context {
            call,
            fingerprint: self.fingerprint,
            meter,
            planned,
            is_withdrawn: false,
        }
    }

    /// Judges a call that `guarded` picks.
    pub(crate) fn judge(
        &self,
        context: Context,
        cells: &dyn Cells,
    ) -> Result<Option<Breach>, Halt> {
        match &self.kind {
            Kind::Before(rule) => rule.judge(context, cells),
            Kind::NeverAfter(rule) => rule.judge(context, cells),
            Kind::Limit(rule) => rule.judge(context, cells),
            _ => Ok(None),
        }
    }

    /// The policy's own message if it has one that can be written, else ours.
    pub(crate) fn violation(
        &self,
        call: &Call,
        meter: &Meter,
        ours: &str,
    ) -> Result<Violation, Halt> {
        let own = self
            .message
            .as_ref()
            .map(|it| without_history(it.render(&mut Evaluator::new(call, meter))))
            .transpose()?;
        let message = own
            .and_then(Result::ok)
            .unwrap_or_else(|| format!("Rule '{}' {ours}", self.id.name).into());
        Ok(Violation::new(&self.id.name, Stage::Sequence, message))
    }
}

/// History as expressions see it.
pub(crate) struct Memory<'a> {
    pub(crate) rules: &'a [Rule],
    pub(crate) cells: &'a dyn Cells,
    pub(crate) call: &'a Call,
    pub(crate) meter: &'a Meter<'a>,
}

impl Memory<'_> {
    fn rule(&self, position: usize) -> Result<&Rule, Stop> {
        self.rules
            .get(position)
            .ok_or_else(|| Stop::error("no such rule"))
    }
}

impl Recall for Memory<'_> {
    fn fact(&self, position: usize, key: Vec<Json>) -> Result<Json, Stop> {
        let rule = self.rule(position)?;
        let Kind::Fact(fact) = &rule.kind else {
            return Err(Stop::error("no such fact"));
        };
        fact.recall(rule.context(self.call, self.meter, false), &key, self.cells)?
            .ok_or(Stop::Unknown(position, key))
    }

    fn count_calls(&self, position: usize) -> Result<usize, Stop> {
        Calls::count(self.rule(position)?.fingerprint, self.cells)
    }

    fn call(&self, position: usize, index: usize) -> Result<Json, Stop> {
        Calls::get(self.rule(position)?.fingerprint, index, self.cells)
    }
}

#[derive(Clone, Default)]
pub(crate) struct RuleId {
    pub(crate) name: Text,
    pub(crate) position: u32,
}
