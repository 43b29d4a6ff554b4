//! The one fold.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use crate::{
    call::{Call, Outcome},
    decision::{Decision, Scope, Violation},
    json::Text,
    lines::{PastPart, PastParts},
    message::{Message, MessageUse},
    meter::{Halt, Meter},
    policy::Policy,
    rules::{CallView, Ending, Reaction, Rule, RuleKind, messages, origins},
    schema::ToolSchema,
    state::{CellsMut, Stamp, time::Micros},
};

/// One conversation under one policy: it applies events to the cells, and decides calls by them.
pub struct Session<'a> {
    pub(super) policy: &'a Policy,
    pub(super) cells: &'a mut dyn CellsMut,
    pub(super) meter: &'a Meter<'a>,
    /// What the host's clock says, by which cells expire. A replay has none.
    pub(super) host_time: Option<Micros>,
}

/// A call as the rules hear of it.
pub(super) struct Heard<'c> {
    call: &'c Call,
    /// How many calls it stands for.
    times: u64,
    parts: Option<PastParts>,
}

/// A call that has begun and not ended.
#[derive(Clone)]
pub struct OpenCall {
    call: Call,
    pub(super) stamps: SmallVec<[Stamp; 4]>,
}

impl OpenCall {
    /// Whether any rule cares how the call ends.
    pub fn is_watched(&self) -> bool {
        !self.stamps.is_empty()
    }
}

/// A `require` or `after` rule that had something to judge by the end of a conversation.
pub struct Obligation {
    /// Its position in [`Policy::rule_ids`].
    pub position: u32,
    /// `None` if it is met.
    pub violation: Option<Violation>,
    /// How many more calls it would take to meet it.
    pub lacking_calls: u64,
    /// Its violation is only a warning.
    pub warns: bool,
}

impl<'a> Session<'a> {
    /// The conversation whose history is in `cells`. Nothing in it expires.
    pub fn new(policy: &'a Policy, cells: &'a mut dyn CellsMut, meter: &'a Meter<'a>) -> Self {
        Session {
            policy,
            cells,
            meter,
            host_time: None,
        }
    }

    /// Decides the call that would come next. It changes nothing.
    pub fn decide(&self, call: &Call, scope: Scope) -> Result<Decision, Halt> {
        self.policy.decide(call, scope, self.cells, self.meter)
    }

    /// Like [`Session::decide`], for a tool whose own `schema` may be known. A fix must then fit it.
    pub fn decide_knowing(
        &self,
        schema: Option<&ToolSchema>,
        call: &Call,
        scope: Scope,
    ) -> Result<Decision, Halt> {
        self.policy
            .decide_knowing(schema, call, scope, self.cells, self.meter)
    }

    /// Notes a message, as far as the policy reads it.
    pub fn note(&mut self, message: &Message) -> Result<(), Halt> {
        self.keep_message(message, &self.policy.message_uses)
    }

    /// Keeps a message for each of `uses`.
    pub(super) fn keep_message(
        &mut self,
        message: &Message,
        uses: &BTreeSet<MessageUse>,
    ) -> Result<(), Halt> {
        for purpose in uses {
            self.meter.spend(16 + message.text.len() / 16)?;
            match purpose {
                MessageUse::List(role) => messages::note(*role, message, self.cells)?,
                MessageUse::Origins => origins::note_message(message, self.cells)?,
            }
        }
        Ok(())
    }

    /// Notes that a person has said yes to a call. The values that origins asked about are trusted
    /// from now on.
    pub fn approve(&mut self, call: &Call) -> Result<(), Halt> {
        let policy = self.policy;
        let parts = policy.past_parts(call, self.meter)?;
        let parts = parts.iter().flat_map(|parts| parts.parts.iter().flatten());
        for call in parts.map(|part| &part.call).chain([call]) {
            for position in &policy.rules_of(call).restrictions {
                if let Some(rule) = policy.rules.get(*position)
                    && let (RuleKind::Origin(origin), Reaction::Ask) = (&rule.kind, rule.reaction)
                {
                    origin.approve(rule.view(call, self.meter), self.cells)?;
                }
            }
        }
        Ok(())
    }

    /// Notes that a call has started, whatever was decided about it.
    pub fn begin(&mut self, call: &Call) -> Result<OpenCall, Halt> {
        self.meter.spend(4)?;
        let policy = self.policy;
        let mut stamps = SmallVec::new();
        let tool_rules = policy.rules_for(&call.tool);
        if !tool_rules.watchers.is_empty() {
            let heard = self.hear(call, 1)?;
            for rule in policy.watchers(&tool_rules) {
                stamps.push(self.tell_begin(rule, &heard)?);
            }
        }
        Ok(OpenCall {
            call: call.clone(),
            stamps,
        })
    }

    /// Notes how a call ended.
    pub fn end(&mut self, open: OpenCall, outcome: &Outcome) -> Result<(), Halt> {
        let policy = self.policy;
        let ending = policy.ending(&open.call, outcome, self.meter)?;
        // No rule heard it begin, so its line need not be read.
        if open.stamps.is_empty() {
            return Ok(());
        }
        let tool_rules = policy.rules_for(&open.call.tool);
        let heard = self.hear(&open.call, 1)?;
        for (rule, stamp) in policy.watchers(&tool_rules).zip(&open.stamps) {
            self.tell_end(rule, &heard, stamp, &ending)?;
        }
        Ok(())
    }

    /// Gives its real outcome to a call that has ended as unknown. What it resets is reset again.
    pub fn end_late(&mut self, open: OpenCall, outcome: &Outcome) -> Result<(), Halt> {
        self.reopen(&open.call, &open.stamps)?;
        self.end(open, outcome)
    }

    /// Tells the rules that gave `stamps` to a call, which then ended as unknown, that it is running.
    pub(super) fn reopen(&mut self, call: &Call, stamps: &[Stamp]) -> Result<(), Halt> {
        let policy = self.policy;
        let heard = self.hear(call, 1)?;
        for rule in policy.watchers(&policy.rules_for(&call.tool)) {
            if stamps.iter().any(|stamp| stamp.rule == rule.fingerprint) {
                rule.hear_reopening(self.view(rule, &heard), heard.parts.as_ref(), self.cells)?;
            }
        }
        Ok(())
    }

    /// Judges the rules that wait for the conversation's end.
    pub fn obligations(&self) -> Result<Vec<Obligation>, Halt> {
        let no_call = Call::new(Text::default(), None);
        let mut obligations = Vec::new();
        for rule in &self.policy.rules {
            let Some((lacking_calls, demand)) = rule.obligation(self.cells)? else {
                continue;
            };
            let violation = if lacking_calls == 0 {
                None
            } else {
                Some(rule.violation(&no_call, self.meter, &demand)?)
            };
            obligations.push(Obligation {
                position: rule.id.position,
                violation,
                lacking_calls,
                warns: rule.reaction == Reaction::Warn,
            });
        }
        Ok(obligations)
    }

    /// Finds the parts of `call`, which stands for as many calls as `times` says.
    pub(super) fn hear<'c>(&self, call: &'c Call, times: u64) -> Result<Heard<'c>, Halt> {
        Ok(Heard {
            call,
            times,
            parts: self.policy.past_parts(call, self.meter)?,
        })
    }

    fn view<'c>(&self, rule: &Rule, heard: &Heard<'c>) -> CallView<'c>
    where
        'a: 'c,
    {
        CallView {
            host_time: self.host_time,
            times: heard.times,
            ..rule.view(heard.call, self.meter)
        }
    }

    /// Tells one rule that a call began.
    pub(super) fn tell_begin(&mut self, rule: &Rule, heard: &Heard) -> Result<Stamp, Halt> {
        self.meter.spend(16)?;
        rule.hear_begin(self.view(rule, heard), heard.parts.as_ref(), self.cells)
    }

    /// Tells one rule that the call to which it gave `stamp` has ended.
    pub(super) fn tell_end(
        &mut self,
        rule: &Rule,
        heard: &Heard,
        stamp: &Stamp,
        ending: &Ending,
    ) -> Result<(), Halt> {
        let (policy, meter) = (self.policy, self.meter);
        let ending_of = |part: &PastPart| policy.ending_of_part(part, ending, meter);
        rule.hear_end(
            self.view(rule, heard),
            stamp,
            ending,
            heard.parts.as_ref(),
            ending_of,
            self.cells,
        )
    }
}
