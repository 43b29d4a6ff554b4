//! Judging a history that is brought: a trace, `--history` or `previous_calls`.
//!
//! Each call is judged against the calls before it, as it would have been live. So a call that a
//! model sent together with others waits for them where the enforcer would have it wait. Every call
//! that ran becomes history, whatever the policy says of it, unless the replay stands in for the proxy.

mod cells;
mod listener;
mod results;

use std::{borrow::Cow, collections::BTreeMap};

use assay_engine::{
    Call, Decision, Entry, Hold, Message, Meter, Obligation, OpenCall, Outcome, Policy, Role,
    Scope, Session, State, ToolSchema, Verdict,
    json::{Json, Text},
};
use assay_traces::{End, Event, Recorded, agents::codex};
use cells::ReplayCells;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
pub use listener::{Listener, NoListener, ResultVerdict};

use crate::{
    enforcer::MAX_WAITING_CALLS,
    failure::{Failure, inject},
};

/// More than a hook keeps for a late report, so that its recording replays as it went.
const MAX_GIVEN_UP: usize = 256;

/// A server's own schema for each of its tools.
pub type ToolSchemas = HashMap<Text, ToolSchema>;

/// One conversation under one policy, as far as it has been fed.
pub struct Replay<'p> {
    policy: &'p Policy,
    scope: Scope,
    /// When a call that has no time is judged. As history it still has none, and so proves nothing
    /// under a window.
    now: Option<Timestamp>,
    /// That of each call that has none.
    context: Option<Json>,
    /// Set where calls are to be treated as a proxy in front of these tools would treat them.
    server_tools: Option<&'p ToolSchemas>,
    state: ReplayCells,
    calls: usize,
    /// By position. Only calls whose end matters to a rule are here.
    running: HashMap<usize, OpenCall>,
    /// By position, those of them that have since ended as unknown. Their real ends may yet come.
    given_up: BTreeMap<usize, OpenCall>,
    /// By position, the running calls whose results have rules.
    screened: HashMap<usize, Recorded>,
    turn: Turn,
}

/// The calls that a model sent together.
#[derive(Default)]
struct Turn {
    number: Option<usize>,
    first_position: usize,
    /// How many of them are in `running`.
    running: usize,
    /// In order of arrival.
    waiting: Vec<Waiting>,
    /// Calls that seem refused, and that the policy allowed when they arrived. Live, a later call
    /// of the turn may have overtaken them, so they are judged again at its end.
    doubted: Vec<(usize, Recorded)>,
}

struct Waiting {
    position: usize,
    recorded: Recorded,
    holds: Vec<Hold>,
    /// Its end, if the trace has already told it.
    end: Option<End>,
}

/// What a call comes to when it is looked at.
enum Look {
    Wait(Vec<Hold>),
    /// With its decision, if one had to be made.
    Start(Option<Box<Decision>>),
}

impl<'p> Replay<'p> {
    /// An empty conversation, whose calls are held to the rules in `scope`.
    pub fn new(policy: &'p Policy, scope: Scope, now: Option<Timestamp>) -> Self {
        Replay {
            policy,
            scope,
            now,
            context: None,
            server_tools: None,
            state: ReplayCells::default(),
            calls: 0,
            running: HashMap::default(),
            given_up: BTreeMap::new(),
            screened: HashMap::default(),
            turn: Turn::default(),
        }
    }

    /// Gives this context to each call that has none of its own.
    pub fn with_context(self, context: Option<Json>) -> Self {
        Replay { context, ..self }
    }

    /// Has calls treated as an enforcing proxy would treat them: they are repaired without loss, by
    /// the server's schemas and then by the policy, and one that is refused is no history.
    pub fn stand_in_for_proxy(&mut self, server_tools: &'p ToolSchemas) {
        self.server_tools = Some(server_tools);
    }

    /// Exchanges the cells of global limits with `shared`. Conversations that borrow the same cells
    /// for each event, and give them back, are held to those limits together.
    pub fn swap_global_cells(&mut self, shared: &mut State) {
        std::mem::swap(&mut self.state.global, shared);
    }

    /// Applies the next event of a trace.
    pub fn feed(
        &mut self,
        event: &Event,
        meter: &Meter,
        listener: &mut dyn Listener,
    ) -> Result<(), Failure> {
        match event {
            Event::Said(message) => self.note(message, meter, listener),
            Event::Began(recorded) => {
                let recorded = self.completed(recorded, meter)?;
                self.arrive(&recorded, meter, listener)
            }
            Event::Ended(position, end) => {
                let mut waiting = self.turn.waiting.iter_mut();
                if let Some(call) = waiting.find(|call| call.position == *position) {
                    call.end = Some(end.clone());
                    return Ok(());
                }
                self.end(*position, end, meter, listener)?;
                self.serve_waiting(meter, listener)
            }
        }
    }

    /// Applies a message, or a call that ended before the next began.
    pub fn feed_entry(
        &mut self,
        entry: Entry,
        meter: &Meter,
        listener: &mut dyn Listener,
    ) -> Result<(), Failure> {
        let finished = match entry {
            Entry::Message(message) => return self.note(&message, meter, listener),
            Entry::Call(finished) => finished,
        };
        let position = self.calls;
        let recorded = Recorded {
            approved: finished.approved,
            ..Recorded::new(finished.call, 0)
        };
        self.feed(&Event::Began(recorded), meter, listener)?;
        let end = End {
            outcome: finished.outcome,
            error_text: finished.error_text,
            is_late: false,
        };
        self.feed(&Event::Ended(position, end), meter, listener)
    }

    /// Decides a call that would come after the whole history.
    pub fn decide_next(mut self, call: &Call, meter: &Meter) -> Result<Decision, Failure> {
        self.end_turn(meter, &mut NoListener)?;
        self.decide(call, meter)
    }

    /// Ends the conversation. Judges the calls that still wait, and then the rules that wait for
    /// its end.
    pub fn close(
        &mut self,
        meter: &Meter,
        listener: &mut dyn Listener,
    ) -> Result<Vec<Obligation>, Failure> {
        self.end_turn(meter, listener)?;
        if !self.scope.covers_history() {
            return Ok(Vec::new());
        }
        Ok(Session::new(self.policy, &mut self.state, meter).obligations()?)
    }

    fn note(
        &mut self,
        message: &Message,
        meter: &Meter,
        listener: &mut dyn Listener,
    ) -> Result<(), Failure> {
        if !self.scope.covers_history() {
            return Ok(());
        }
        // What is said after a call was sent must not count for it.
        if message.role != Role::Assistant && self.policy.reads_messages_of(message.role) {
            self.end_turn(meter, listener)?;
        }
        Ok(Session::new(self.policy, &mut self.state, meter).note(message)?)
    }

    /// The call as a live host would have judged it: with the replay's context if it has none, and
    /// with the arguments that a hook is given, or that the server's own schema makes of them.
    fn completed<'r>(
        &self,
        recorded: &'r Recorded,
        meter: &Meter,
    ) -> Result<Cow<'r, Recorded>, Failure> {
        let call = &recorded.call;
        let mut completed = Cow::Borrowed(recorded);
        if let Some(args) = codex::arguments_of_bare_patch(call) {
            completed.to_mut().call.args = Some(args);
        }
        if let (Some(schema), Some(args)) = (self.schema_of(&call.tool), &call.args)
            && let Some(repaired) = self.policy.repair_by(schema, &call.tool, args, meter)?
        {
            completed = Cow::Owned(with_args(recorded, repaired));
        }
        if call.context.is_none() && self.context.is_some() {
            completed.to_mut().call.context.clone_from(&self.context);
        }
        Ok(completed)
    }

    fn schema_of(&self, tool: &str) -> Option<&'p ToolSchema> {
        self.server_tools?.get(tool)
    }

    fn arrive(
        &mut self,
        recorded: &Recorded,
        meter: &Meter,
        listener: &mut dyn Listener,
    ) -> Result<(), Failure> {
        if recorded.turn.is_none() || recorded.turn != self.turn.number {
            self.end_turn(meter, listener)?;
            self.turn.number = recorded.turn;
        }
        let position = self.calls;
        self.calls += 1;
        let mut look = Look::Start(None);
        if self.turn.waiting.len() < MAX_WAITING_CALLS {
            look = self.look(recorded, meter)?;
        }
        match look {
            Look::Start(decision) => self.start(position, recorded, decision, meter, listener)?,
            Look::Wait(holds) => self.turn.waiting.push(Waiting {
                position,
                recorded: recorded.clone(),
                holds,
                end: None,
            }),
        }
        Ok(())
    }

    fn look(&mut self, recorded: &Recorded, meter: &Meter) -> Result<Look, Failure> {
        if self.turn.running == 0 {
            return Ok(Look::Start(None));
        }
        let mut decision = self.decide(&recorded.call, meter)?;
        Ok(match decision.wait.take() {
            // Unless it is told otherwise, the enforcer applies lossless fixes only.
            Some(wait) if wait.lossy_rules.is_empty() => Look::Wait(wait.holds),
            _ => Look::Start(Some(Box::new(decision))),
        })
    }

    /// Starts the waiting calls whose turn has come.
    fn serve_waiting(&mut self, meter: &Meter, listener: &mut dyn Listener) -> Result<(), Failure> {
        let mut has_any_ended = !self.turn.waiting.is_empty();
        while has_any_ended {
            has_any_ended = false;
            let mut awaited = HashSet::default();
            for mut call in std::mem::take(&mut self.turn.waiting) {
                meter.spend(1)?;
                if !call.holds.iter().any(|hold| awaited.contains(hold)) {
                    match self.look(&call.recorded, meter)? {
                        Look::Wait(holds) => call.holds = holds,
                        Look::Start(decision) => {
                            has_any_ended |= call.end.is_some();
                            self.start_late(call, decision, meter, listener)?;
                            continue;
                        }
                    }
                }
                awaited.extend(call.holds.iter().cloned());
                self.turn.waiting.push(call);
            }
        }
        Ok(())
    }

    /// What the turn's calls still wait for has no end in the trace, so they are judged without it.
    fn end_turn(&mut self, meter: &Meter, listener: &mut dyn Listener) -> Result<(), Failure> {
        for call in std::mem::take(&mut self.turn.waiting) {
            self.start_late(call, None, meter, listener)?;
        }
        for (position, mut recorded) in std::mem::take(&mut self.turn.doubted) {
            recorded.seems_refused = false;
            recorded.refused = self.is_refused(&recorded.call, meter)?;
            self.start(position, &recorded, None, meter, listener)?;
            self.end(position, &Outcome::Failed.into(), meter, listener)?;
        }
        self.turn.first_position = self.calls;
        self.turn.running = 0;
        Ok(())
    }

    fn start_late(
        &mut self,
        call: Waiting,
        decision: Option<Box<Decision>>,
        meter: &Meter,
        listener: &mut dyn Listener,
    ) -> Result<(), Failure> {
        self.start(call.position, &call.recorded, decision, meter, listener)?;
        match &call.end {
            Some(end) => self.end(call.position, end, meter, listener),
            None => Ok(()),
        }
    }

    /// Judges a call, unless that is done, and adds it to the history.
    fn start(
        &mut self,
        position: usize,
        recorded: &Recorded,
        decision: Option<Box<Decision>>,
        meter: &Meter,
        listener: &mut dyn Listener,
    ) -> Result<(), Failure> {
        if recorded.seems_refused && !recorded.refused {
            if !self.is_refused(&recorded.call, meter)? {
                self.turn.doubted.push((position, recorded.clone()));
                return Ok(());
            }
            let stopped = Recorded {
                refused: true,
                ..recorded.clone()
            };
            return self.start(position, &stopped, decision, meter, listener);
        }

        let is_wanted = listener.wants(&recorded.call.tool);
        let is_enforced = self.server_tools.is_some() && !recorded.refused;
        let mut did_run = !recorded.refused;
        if is_wanted || is_enforced {
            inject(&recorded.call.tool, meter)?;
            let decision = match decision {
                Some(decision) => *decision,
                None => self.decide(&recorded.call, meter)?,
            };
            if is_enforced
                && let Some(fix) = &decision.fix
                && fix.is_lossless()
                && recorded.call.args.as_ref() != Some(&fix.args)
            {
                let fixed = with_args(recorded, fix.args.clone());
                return self.start(position, &fixed, None, meter, listener);
            }
            if is_enforced {
                did_run = match self.scope {
                    Scope::SequenceAlone => self.would_run(&recorded.call, meter)?,
                    _ => decision.verdict() != Verdict::Deny,
                };
            }
            if is_wanted {
                listener.hear(position, recorded, decision);
            }
        }
        if !did_run || !self.scope.covers_history() {
            return Ok(());
        }
        let screens = is_enforced || (is_wanted && self.scope == Scope::Everything);
        if screens && self.policy.screen_for(&recorded.call.tool).is_some() {
            let mut dated = recorded.clone();
            dated.call.time = dated.call.time.or(self.now);
            self.screened.insert(position, dated);
        }
        let mut session = Session::new(self.policy, &mut self.state, meter);
        if recorded.approved == Some(true) {
            session.approve(&recorded.call)?;
        }
        let open = session.begin(&recorded.call)?;
        if open.is_watched() {
            self.running.insert(position, open);
            self.turn.running += 1;
        }
        Ok(())
    }

    fn end(
        &mut self,
        position: usize,
        end: &End,
        meter: &Meter,
        listener: &mut dyn Listener,
    ) -> Result<(), Failure> {
        if end.is_late
            && let Some(open) = self.given_up.remove(&position)
        {
            let mut session = Session::new(self.policy, &mut self.state, meter);
            return Ok(session.end_late(open, &end.outcome)?);
        }
        let delivered = self.judge_result(position, end, meter, listener)?;
        let outcome = delivered.as_ref().unwrap_or(&end.outcome);
        let Some(open) = self.running.remove(&position) else {
            return Ok(());
        };
        if position >= self.turn.first_position {
            self.turn.running -= 1;
        }
        if *outcome == Outcome::Unknown {
            self.given_up.insert(position, open.clone());
            if self.given_up.len() > MAX_GIVEN_UP {
                self.given_up.pop_first();
            }
        }
        Ok(Session::new(self.policy, &mut self.state, meter).end(open, outcome)?)
    }

    /// Whether the policy keeps the call from running without a person's yes. Any of its rules may,
    /// and where history is kept, that decides whether the call is part of it.
    fn is_refused(&mut self, call: &Call, meter: &Meter) -> Result<bool, Failure> {
        let scope = if self.scope.covers_history() {
            Scope::Everything
        } else {
            self.scope
        };
        Ok(self.decide_in(scope, call, meter)?.verdict() != Verdict::Allow)
    }

    /// Whether the whole policy lets the call through, if need be after a lossless fix.
    fn would_run(&mut self, call: &Call, meter: &Meter) -> Result<bool, Failure> {
        let decision = self.decide_in(Scope::Everything, call, meter)?;
        Ok(
            decision.verdict() != Verdict::Deny
                || decision.fix.is_some_and(|fix| fix.is_lossless()),
        )
    }

    fn decide(&mut self, call: &Call, meter: &Meter) -> Result<Decision, Failure> {
        self.decide_in(self.scope, call, meter)
    }

    fn decide_in(&mut self, scope: Scope, call: &Call, meter: &Meter) -> Result<Decision, Failure> {
        let schema = self.schema_of(&call.tool);
        let session = Session::new(self.policy, &mut self.state, meter);
        if call.time.is_none() && self.now.is_some() {
            let dated = Call {
                time: self.now,
                ..call.clone()
            };
            return Ok(session.decide_knowing(schema, &dated, scope)?);
        }
        Ok(session.decide_knowing(schema, call, scope)?)
    }
}

/// The call with corrected arguments, which remembers those that were sent.
fn with_args(recorded: &Recorded, args: Json) -> Recorded {
    Recorded {
        call: recorded.call.with_args(args),
        sent_args: recorded.sent_args.clone().or(recorded.call.args.clone()),
        ..recorded.clone()
    }
}
