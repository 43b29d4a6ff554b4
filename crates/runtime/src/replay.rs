//! Judging a history that is brought: a trace, `--history` or `previous_calls`.
//!
//! Each call is judged against the calls before it, as it would have been live. Every call that ran
//! becomes history, whatever the policy says of it.

use assay_engine::{
    Call, Decision, Entry, Meter, Obligation, OpenCall, Outcome, Policy, Scope, Session, State,
};
use assay_traces::{Event, Recorded};
use foldhash::HashMap;
use jiff::Timestamp;

use crate::failure::{Failure, inject};

/// Gets the decision on a call, with the call's position among those of its conversation.
pub type Listener<'a> = dyn FnMut(usize, &Recorded, Decision) + 'a;

/// One conversation under one policy, as far as it has been fed.
///
/// Methods that take no listener only build the history, and skip the work of judging it.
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
        }
    }

    /// Applies the next event of a trace.
    pub fn feed(
        &mut self,
        event: &Event,
        meter: &Meter,
        listener: Option<&mut Listener>,
    ) -> Result<(), Failure> {
        match event {
            Event::Began(recorded) => self.begin(recorded, meter, listener),
            Event::Ended(position, outcome) => self.end(*position, outcome, meter),
        }
    }

    /// Applies a call that ended before the next began.
    pub fn feed_entry(
        &mut self,
        entry: Entry,
        meter: &Meter,
        listener: Option<&mut Listener>,
    ) -> Result<(), Failure> {
        let position = self.calls;
        self.begin(&Recorded::new(entry.call, 0), meter, listener)?;
        self.end(position, &entry.outcome, meter)
    }

    /// Decides a call that would come next, and does not apply it.
    pub fn decide(&mut self, call: &Call, meter: &Meter) -> Result<Decision, Failure> {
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

    /// Judges the rules that wait for a conversation's end.
    pub fn obligations(&mut self, meter: &Meter) -> Result<Vec<Obligation>, Failure> {
        if !self.scope.covers_history() {
            return Ok(Vec::new());
        }
        Ok(Session::new(self.policy, &mut self.state, meter).obligations()?)
    }

    fn begin(
        &mut self,
        recorded: &Recorded,
        meter: &Meter,
        listener: Option<&mut Listener>,
    ) -> Result<(), Failure> {
        let position = self.calls;
        self.calls += 1;
        if let Some(listener) = listener {
            inject(&recorded.call.tool, meter)?;
            listener(position, recorded, self.decide(&recorded.call, meter)?);
        }
        self.start(position, recorded, meter)
    }

    fn start(
        &mut self,
        position: usize,
        recorded: &Recorded,
        meter: &Meter,
    ) -> Result<(), Failure> {
        if recorded.refused || !self.scope.covers_history() {
            return Ok(());
        }
        let open = Session::new(self.policy, &mut self.state, meter).begin(&recorded.call)?;
        if open.is_watched() {
            self.running.insert(position, open);
        }
        Ok(())
    }

    fn end(&mut self, position: usize, outcome: &Outcome, meter: &Meter) -> Result<(), Failure> {
        if let Some(open) = self.running.remove(&position) {
            Session::new(self.policy, &mut self.state, meter).end(open, outcome)?;
        }
        Ok(())
    }
}
