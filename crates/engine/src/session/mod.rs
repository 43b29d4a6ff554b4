//! A conversation as a fold over the calls that began and ended.

mod live;

use smallvec::SmallVec;

use crate::json::Json;
use crate::{
    Call, CellsMut, Decision, Halt, Meter, Outcome, Policy, Scope, Violation,
    json::Text,
    rules::{CallView, Ending},
};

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
    fn begin(&self, call: &Call, cells: &mut dyn CellsMut, meter: &Meter) -> Result<Ticket, Halt> {
        let watchers: Vec<_> = self.watcher_positions(&call.tool);
        self.begin_for(&watchers, call, cells, meter)
    }

    fn watcher_positions(&self, tool: &str) -> Vec<usize> {
        self.rules_for(tool).watchers.clone()
    }

    pub(crate) fn begin_for(
        &self,
        watchers: &[usize],
        call: &Call,
        cells: &mut dyn CellsMut,
        meter: &Meter,
    ) -> Result<Ticket, Halt> {
        meter.spend(4 + 16 * watchers.len())?;
        let mut stamps = SmallVec::new();
        for (position, rule) in watchers
            .iter()
            .filter_map(|position| Some((*position, self.rules.get(*position)?)))
        {
            stamps.push((
                position,
                rule.watcher().begin(rule.view(call, meter), cells)?,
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
        end: &Ending,
        cells: &mut dyn CellsMut,
        meter: &Meter,
    ) -> Result<(), Halt> {
        let end = if ticket.is_withdrawn {
            &Ending::Withdrawn
        } else {
            end
        };
        for (position, stamp) in &ticket.stamps {
            if let Some(rule) = self.rules.get(*position) {
                rule.watcher()
                    .end(rule.view(&ticket.call, meter), *stamp, end, cells)?;
            }
        }
        Ok(())
    }

    fn end(&self, call: &Call, outcome: &Outcome, meter: &Meter) -> Result<Ending, Halt> {
        let result = match outcome {
            Outcome::Returned(Some(Json::String(text))) => {
                Json::parse(text.as_bytes()).unwrap_or(text.into())
            }
            Outcome::Returned(Some(result)) => result.clone(),
            Outcome::Returned(None) => return Ok(Ending::Succeeded(None)),
            Outcome::Failed => return Ok(Ending::Failed),
            Outcome::Unknown => return Ok(Ending::Unknown),
        };
        let (context, mut doubted) = (CallView::new(call, 0, meter), false);
        // The Python MCP SDK sends a tool's text as `{"result": text}`, which must not hide an error in it.
        let text = result
            .get("result")
            .filter(|it| it.as_str().is_some() && result.members().len() == 1);
        for failed_when in &self.rules_for(&call.tool).failed_when {
            let holds = context.test(failed_when, Some(&result))?;
            if holds == Ok(true) || text.is_some() && context.test(failed_when, text)? == Ok(true) {
                return Ok(Ending::Failed);
            }
            doubted |= holds.is_err();
        }
        Ok(if doubted {
            Ending::Unknown
        } else {
            Ending::Succeeded(Some(result))
        })
    }
}

/// A call that has begun and not ended.
pub type OpenCall = Ticket;

/// A `require` or `after` rule that had something to judge by the end of a conversation.
pub struct Obligation {
    /// Its position in [`Policy::rule_ids`].
    pub position: u32,
    /// `None` if it is met.
    pub violation: Option<Violation>,
}

/// One conversation under one policy: it applies events to the cells, and decides calls by them.
pub struct Session<'a> {
    policy: &'a Policy,
    cells: &'a mut dyn CellsMut,
    meter: &'a Meter<'a>,
}

impl<'a> Session<'a> {
    /// The conversation whose history is in `cells`.
    pub fn new(policy: &'a Policy, cells: &'a mut dyn CellsMut, meter: &'a Meter<'a>) -> Self {
        Session {
            policy,
            cells,
            meter,
        }
    }

    /// Decides the call that would come next. It changes nothing.
    pub fn decide(&self, call: &Call, scope: Scope) -> Result<Decision, Halt> {
        self.policy.decide(call, scope, self.cells, self.meter)
    }

    /// Notes that a call has started, whatever was decided about it.
    pub fn begin(&mut self, call: &Call) -> Result<OpenCall, Halt> {
        self.policy.begin(call, self.cells, self.meter)
    }

    /// Notes how a call ended.
    pub fn end(&mut self, open: OpenCall, outcome: &Outcome) -> Result<(), Halt> {
        self.policy.settle(open, outcome, self.cells, self.meter)
    }

    /// Judges the rules that wait for the conversation's end.
    pub fn obligations(&self) -> Result<Vec<Obligation>, Halt> {
        let no_call = Call {
            tool: Text::default(),
            args: None,
            time: None,
        };
        let mut obligations = Vec::new();
        for rule in &self.policy.rules {
            let Some((is_met, demand)) = rule.obligation(self.cells)? else {
                continue;
            };
            let violation = if is_met {
                None
            } else {
                Some(rule.violation(&no_call, self.meter, &demand)?)
            };
            obligations.push(Obligation {
                position: rule.id.position,
                violation,
            });
        }
        Ok(obligations)
    }
}
