//! Rules about earlier calls.
//!
//! No rule rescans history. Each keeps small [`Cell`]s, one for each key, which it updates when a call
//! begins and when it settles. Throughout, doubt never favours the caller: what cannot be known proves
//! no prerequisite, and counts against every key of a trigger, limit or reset.

mod before;
mod calls;
mod cells;
mod fact;
mod key;
mod limit;
mod live;
mod never_after;
mod obligation;
pub(crate) mod plan;
mod proof;
mod selector;

pub(crate) use before::Before;
pub(crate) use calls::Calls;
pub use cells::{Cell, CellKey, Cells, CellsMut, Draft, Effects, NoHistory, State};
pub(crate) use fact::Fact;
pub(crate) use key::{KeyNames, Same};
pub(crate) use limit::Limit;
pub(crate) use never_after::NeverAfter;
pub(crate) use obligation::{After, Require};
pub(crate) use proof::Validity;
pub(crate) use selector::{Choice, Pick, Selector};
use smallvec::SmallVec;

use crate::{
    Call, Entry, Halt, Meter, Outcome, Policy, Stage, Violation,
    decision::Outlook,
    expr::{Evaluator, Expr, Recall, Stop, Template},
    json::{Json, Path, Text},
    policy::RuleId,
};

pub(crate) struct Rule {
    pub(crate) id: RuleId,
    pub(crate) message: Option<Template>,
    /// Names the rule's cells. It ignores the id, message, maximum and place, so editing those keeps them.
    pub(crate) meaning: u64,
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
    pub(crate) meaning: u64,
    pub(crate) meter: &'a Meter<'a>,
    /// The call is a step of a plan. Arguments that it lacks are the agent's to choose well.
    pub(crate) planned: bool,
    /// The call began, but was stopped before it could run.
    pub(crate) is_withdrawn: bool,
}

impl<'a> Context<'a> {
    /// An expression's verdict on the call, or why it has none.
    fn test(&self, expr: &Expr, result: Option<&'a Json>) -> Result<Result<bool, Box<str>>, Halt> {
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
trait Watcher {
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
    fn watcher(&self) -> &dyn Watcher {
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
            meaning: self.meaning,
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

/// A call that has begun. It is settled with the policy that issued it.
#[derive(Clone)]
pub struct Ticket {
    call: Call,
    /// The rules that watch the call, each with its stamp.
    stamps: SmallVec<[(usize, u64); 4]>,
    live: Option<live::Registration>,
    is_withdrawn: bool,
}

impl Ticket {
    /// Says that the call never ran after all, so that settling it gives back its charges.
    pub fn withdraw(&mut self) {
        self.is_withdrawn = true;
    }

    /// Whether any rule cares how the call ends.
    pub fn is_watched(&self) -> bool {
        !self.stamps.is_empty()
    }
}

impl Policy {
    /// Notes that a call has started, whatever was decided about it.
    pub fn begin(
        &self,
        call: &Call,
        cells: &mut dyn CellsMut,
        meter: &Meter,
    ) -> Result<Ticket, Halt> {
        self.begin_for(
            &self.concerns(&call.tool).watchers,
            call,
            cells,
            meter,
            false,
        )
    }

    fn begin_for(
        &self,
        watchers: &[usize],
        call: &Call,
        cells: &mut dyn CellsMut,
        meter: &Meter,
        planned: bool,
    ) -> Result<Ticket, Halt> {
        meter.spend(4 + 16 * watchers.len())?;
        let mut stamps = SmallVec::new();
        for (position, rule) in watchers
            .iter()
            .filter_map(|position| Some((*position, self.rules.get(*position)?)))
        {
            stamps.push((
                position,
                rule.watcher()
                    .begin(rule.context(call, meter, planned), cells)?,
            ));
        }
        Ok(Ticket {
            call: call.clone(),
            stamps,
            live: None,
            is_withdrawn: false,
        })
    }

    pub fn settle(
        &self,
        ticket: Ticket,
        outcome: &Outcome,
        cells: &mut dyn CellsMut,
        meter: &Meter,
    ) -> Result<(), Halt> {
        if !ticket.is_watched() && ticket.live.is_none() {
            return Ok(());
        }
        let end = self.end(&ticket.call, outcome, meter)?;
        if let Some(registration) = &ticket.live
            && !registration.close(&ticket.call.tool, &end, cells)?
        {
            return Ok(());
        }
        self.settle_as(&ticket, &end, cells, meter)
    }

    fn settle_as(
        &self,
        ticket: &Ticket,
        end: &End,
        cells: &mut dyn CellsMut,
        meter: &Meter,
    ) -> Result<(), Halt> {
        for (rule, stamp) in ticket
            .stamps
            .iter()
            .filter_map(|(position, stamp)| Some((self.rules.get(*position)?, *stamp)))
        {
            let context = rule.context(&ticket.call, meter, matches!(end, End::Assumed));
            rule.watcher().settle(
                Context {
                    is_withdrawn: ticket.is_withdrawn,
                    ..context
                },
                stamp,
                end,
                cells,
            )?;
        }
        Ok(())
    }

    fn end(&self, call: &Call, outcome: &Outcome, meter: &Meter) -> Result<End, Halt> {
        let result = match outcome.opened() {
            Outcome::Returned(Some(result)) => result,
            Outcome::Returned(None) => return Ok(End::Succeeded(None)),
            Outcome::Failed => return Ok(End::Failed),
            Outcome::Unknown => return Ok(End::Unknown),
        };
        let (context, mut doubted) = (
            Context {
                call,
                meaning: 0,
                meter,
                planned: false,
                is_withdrawn: false,
            },
            false,
        );
        // The Python MCP SDK sends a tool's text as `{"result": text}`, which must not hide an error in it.
        let text = result
            .get("result")
            .filter(|it| it.as_str().is_some() && result.members().len() == 1);
        for failed_when in &self.concerns(&call.tool).failed_when {
            let holds = context.test(failed_when, Some(&result))?;
            if holds == Ok(true) || text.is_some() && context.test(failed_when, text)? == Ok(true) {
                return Ok(End::Failed);
            }
            doubted |= holds.is_err();
        }
        Ok(if doubted {
            End::Unknown
        } else {
            End::Succeeded(Some(result))
        })
    }

    /// Adds a finished call to history.
    pub fn remember(
        &self,
        entry: &Entry,
        cells: &mut dyn CellsMut,
        meter: &Meter,
    ) -> Result<(), Halt> {
        let ticket = self.begin(&entry.call, cells, meter)?;
        self.settle(ticket, &entry.outcome, cells, meter)
    }

    /// The obligations that had something to judge by the end of a trace, each with its position in
    /// [`Policy::rule_ids`] and its violation if it is unmet.
    pub fn obligations(
        &self,
        cells: &dyn Cells,
        meter: &Meter,
    ) -> Result<Vec<(u32, Option<Violation>)>, Halt> {
        let (mut judged, no_call) = (
            Vec::new(),
            Call {
                tool: Text::default(),
                args: None,
                time: None,
            },
        );
        for rule in &self.rules {
            let (met, ours) = match &rule.kind {
                Kind::Require(it) => (
                    Some(Require::is_met(rule.meaning, cells)?),
                    format!("requires a call to {}", it.wanted),
                ),
                Kind::After(it) => (
                    After::is_met(rule.meaning, cells)?,
                    format!("requires {} after {}", it.then, it.trigger),
                ),
                _ => continue,
            };
            if let Some(met) = met {
                judged.push((
                    rule.id.position,
                    (!met)
                        .then(|| rule.violation(&no_call, meter, &ours))
                        .transpose()?,
                ));
            }
        }
        Ok(judged)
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
        Calls::count(self.rule(position)?.meaning, self.cells)
    }

    fn call(&self, position: usize, index: usize) -> Result<Json, Stop> {
        Calls::get(self.rule(position)?.meaning, index, self.cells)
    }
}
