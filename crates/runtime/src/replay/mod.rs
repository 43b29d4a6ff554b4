//! Judging a history that is brought: a trace, `--history` or `previous_calls`.
//!
//! Each call is judged against the calls before it, as it would have been live. So a call that a
//! model sent together with others waits for them where the enforcer would have it wait. Every call
//! that ran becomes history, whatever the policy says of it.

use assay_engine::{
    Call, Decision, Entry, Hold, Meter, Obligation, OpenCall, Outcome, Policy, Scope, Session,
    State,
};
use assay_traces::{Event, Recorded};
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use crate::{
    enforcer::MAX_WAITING_CALLS,
    failure::{Failure, inject},
};

/// Gets the decisions of a replay. A call that waited is heard of after later ones.
pub trait Listener {
    /// Whether calls to this tool are to be judged at all.
    fn wants(&self, tool: &str) -> bool;

    /// `position` is the call's place among those of its conversation.
    fn hear(&mut self, position: usize, recorded: &Recorded, decision: Decision);
}

impl<F: FnMut(usize, &Recorded, Decision)> Listener for F {
    fn wants(&self, _: &str) -> bool {
        true
    }

    fn hear(&mut self, position: usize, recorded: &Recorded, decision: Decision) {
        self(position, recorded, decision);
    }
}

/// For a replay that only builds the history, and so can skip the work of judging it.
pub struct NoListener;

impl Listener for NoListener {
    fn wants(&self, _: &str) -> bool {
        false
    }

    fn hear(&mut self, _: usize, _: &Recorded, _: Decision) {}
}

/// One conversation under one policy, as far as it has been fed.
pub struct Replay<'p> {
    policy: &'p Policy,
    scope: Scope,
    /// When a call that has no time is judged. As history it still has none, and so proves nothing
    /// under a window.
    now: Option<Timestamp>,
    state: State,
    calls: usize,
    /// By position. Only calls whose end matters to a rule are here.
    running: HashMap<usize, OpenCall>,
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
}

struct Waiting {
    position: usize,
    recorded: Recorded,
    holds: Vec<Hold>,
    /// Its end, if the trace has already told it.
    outcome: Option<Outcome>,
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
            state: State::default(),
            calls: 0,
            running: HashMap::default(),
            turn: Turn::default(),
        }
    }

    /// Applies the next event of a trace.
    pub fn feed(
        &mut self,
        event: &Event,
        meter: &Meter,
        listener: &mut dyn Listener,
    ) -> Result<(), Failure> {
        match event {
            Event::Began(recorded) => self.arrive(recorded, meter, listener),
            Event::Ended(position, outcome) => {
                let mut waiting = self.turn.waiting.iter_mut();
                if let Some(call) = waiting.find(|call| call.position == *position) {
                    call.outcome = Some(outcome.clone());
                    return Ok(());
                }
                self.end(*position, outcome, meter)?;
                self.serve_waiting(meter, listener)
            }
        }
    }

    /// Applies a call that ended before the next began.
    pub fn feed_entry(
        &mut self,
        entry: Entry,
        meter: &Meter,
        listener: &mut dyn Listener,
    ) -> Result<(), Failure> {
        let position = self.calls;
        self.arrive(&Recorded::new(entry.call, 0), meter, listener)?;
        self.end(position, &entry.outcome, meter)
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
                outcome: None,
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
            Some(wait) if !wait.needs_fix || wait.lossless => Look::Wait(wait.holds),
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
                            has_any_ended |= call.outcome.is_some();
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
        match &call.outcome {
            Some(outcome) => self.end(call.position, outcome, meter),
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
        if listener.wants(&recorded.call.tool) {
            inject(&recorded.call.tool, meter)?;
            let decision = match decision {
                Some(decision) => *decision,
                None => self.decide(&recorded.call, meter)?,
            };
            listener.hear(position, recorded, decision);
        }
        if recorded.refused || !self.scope.covers_history() {
            return Ok(());
        }
        let open = Session::new(self.policy, &mut self.state, meter).begin(&recorded.call)?;
        if open.is_watched() {
            self.running.insert(position, open);
            self.turn.running += 1;
        }
        Ok(())
    }

    fn end(&mut self, position: usize, outcome: &Outcome, meter: &Meter) -> Result<(), Failure> {
        let Some(open) = self.running.remove(&position) else {
            return Ok(());
        };
        if position >= self.turn.first_position {
            self.turn.running -= 1;
        }
        Ok(Session::new(self.policy, &mut self.state, meter).end(open, outcome)?)
    }

    fn decide(&mut self, call: &Call, meter: &Meter) -> Result<Decision, Failure> {
        let session = Session::new(self.policy, &mut self.state, meter);
        if call.time.is_none() && self.now.is_some() {
            let dated = Call {
                time: self.now,
                ..call.clone()
            };
            return Ok(session.decide(&dated, self.scope)?);
        }
        Ok(session.decide(call, self.scope)?)
    }
}
