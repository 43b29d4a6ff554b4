//! A conversation as a fold over the calls that began and ended.

mod live;

use smallvec::SmallVec;

use crate::json::Json;
use crate::{
    Call, Cells, CellsMut, Entry, Halt, Meter, Outcome, Policy, Violation,
    json::Text,
    rules::{After, Context, End, Kind, Require},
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
    /// Notes that a call has started, whatever was decided about it.
    pub fn begin(
        &self,
        call: &Call,
        cells: &mut dyn CellsMut,
        meter: &Meter,
    ) -> Result<Ticket, Halt> {
        self.begin_for(
            &self.rules_for(&call.tool).watchers,
            call,
            cells,
            meter,
            false,
        )
    }

    pub(crate) fn begin_for(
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

    pub(crate) fn settle_as(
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
        let result = match outcome {
            Outcome::Returned(Some(Json::String(text))) => {
                Json::parse(text.as_bytes()).unwrap_or(text.into())
            }
            Outcome::Returned(Some(result)) => result.clone(),
            Outcome::Returned(None) => return Ok(End::Succeeded(None)),
            Outcome::Failed => return Ok(End::Failed),
            Outcome::Unknown => return Ok(End::Unknown),
        };
        let (context, mut doubted) = (
            Context {
                call,
                fingerprint: 0,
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
        for failed_when in &self.rules_for(&call.tool).failed_when {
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
                    Some(Require::is_met(rule.fingerprint, cells)?),
                    format!("requires a call to {}", it.wanted),
                ),
                Kind::After(it) => (
                    After::is_met(rule.fingerprint, cells)?,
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
