//! What all history rules have in common: how they see a call, hear of its end, and refuse it.

use assay_syntax::shell::Hiding;
use rust_decimal::Decimal;

use crate::{
    call::Call,
    decision::Outlook,
    expr::{Evaluator, Expr, Stop, UNKNOWN_WORD},
    json::{Json, Path, Text},
    meter::{Halt, Meter},
    state::{CellKey, Cells, CellsMut, Slot, time::Micros},
};

/// What users call a rule, and its position in `Policy::rule_ids`.
#[derive(Clone, Default)]
pub(crate) struct RuleId {
    pub(crate) name: Text,
    pub(crate) position: u32,
}

/// One call, as one rule sees it.
#[derive(Clone, Copy)]
pub(crate) struct CallView<'a> {
    pub(crate) call: &'a Call,
    /// The rule's fingerprint, which names its cells.
    pub(crate) fingerprint: u64,
    pub(crate) meter: &'a Meter<'a>,
    /// The call is a step of a plan. Arguments that it lacks are the agent's to choose well.
    pub(crate) is_planned: bool,
    /// What the host's clock says, by which cells expire. A replay has none.
    pub(crate) host_time: Option<Micros>,
    /// How many calls it stands for. More than one only for calls that are known by name alone.
    pub(crate) times: u64,
}

/// An expression's value, or the cause of its failure.
pub(crate) type Evaluated<T> = Result<T, Box<str>>;

impl<'a> CallView<'a> {
    /// One real call, in a host without a clock.
    pub(crate) fn new(call: &'a Call, fingerprint: u64, meter: &'a Meter<'a>) -> Self {
        CallView {
            call,
            fingerprint,
            meter,
            is_planned: false,
            host_time: None,
            times: 1,
        }
    }

    /// One of the rule's cells in the conversation.
    pub(crate) fn cell(&self, slot: Slot, key: &Text) -> CellKey {
        CellKey::new(self.fingerprint, slot, key)
    }

    /// Whether `expr` holds for the call and its `result`.
    pub(crate) fn test(
        &self,
        expr: &Expr,
        result: Option<&'a Json>,
    ) -> Result<Evaluated<bool>, Halt> {
        let mut evaluator = Evaluator::new(self.call, self.meter);
        evaluator.result = result;
        without_history(evaluator.holds(expr))
    }
}

/// Sorts the failures of an expression that the loader has checked to use no history.
pub(super) fn without_history<T>(result: Result<T, Stop>) -> Result<Evaluated<T>, Halt> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Halt(halt)) => Err(halt),
        Err(Stop::Error(cause)) => Ok(Err(cause)),
        Err(Stop::UnknownWord) => Ok(Err(UNKNOWN_WORD.into())),
        Err(_) => Ok(Err("it needs history".into())),
    }
}

/// How a call ended, once `failed_when` has had its say.
#[derive(Clone, Debug)]
pub(crate) enum Ending {
    Succeeded(Option<Json>),
    Failed,
    Unknown,
    /// A part of a line, of which the line's status says nothing. With the reason, if that was 0.
    Unproven(Option<Hiding>),
    /// It was stopped before it could run, so all that its beginning did is undone.
    Withdrawn,
    /// A step of a plan, taken to return whatever the rules want.
    Assumed,
}

/// What a rule does as calls go by.
pub(crate) trait Watcher {
    /// Notes that a call began. Gives a stamp: a number of the rule's own, which `end` gets back.
    fn begin(&self, _view: CallView, _cells: &mut dyn CellsMut) -> Result<u64, Halt> {
        Ok(0)
    }

    /// For a rule whose stamps say when a call began: the stamp of one that begins now.
    fn clock(&self, _view: CallView, _cells: &dyn Cells) -> Result<Option<u64>, Halt> {
        Ok(None)
    }

    /// Notes that a call which was given up on, with this `ending`, is running after all.
    fn reopen(
        &self,
        _view: CallView,
        _ending: &Ending,
        _cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        Ok(())
    }

    /// Notes how a call ended. Each call ends exactly once after it began or was reopened.
    fn end(
        &self,
        view: CallView,
        stamp: u64,
        ending: &Ending,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt>;
}

/// Why a history rule refuses a call.
pub(crate) enum Breach {
    /// A prerequisite is missing.
    Missing {
        /// A call that resets it is running, so it cannot be supplied yet.
        is_resetting: bool,
        /// Why its last run did not count.
        hint: Option<Text>,
    },
    LacksArgument(Path),
    /// This field of the context.
    LacksContext(Text),
    Evaluation(Box<str>),
    /// No trusted source has these values of the field.
    Untraced {
        field: Text,
        values: Vec<Json>,
        hint: Text,
    },
    /// Text or a number stands on the way to this field, so its values cannot be found.
    NoObject(Text),
    Refused {
        message: String,
        outlook: Outlook,
        /// The argument to lower, and what is left for it.
        clamp: Option<(Path, Decimal)>,
        /// In how many seconds the rule would allow the call.
        retry_after: Option<usize>,
    },
}
