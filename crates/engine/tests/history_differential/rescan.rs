//! What each rule means, worked out from the whole history every time.
//!
//! Doubt counts against a call: an earlier call that lacks a key, a time or a flag may use up a
//! limit or void a prerequisite, and never serves as one.

use assay_engine::{Call, json::Json};

use crate::{
    past::{PastCall, argument},
    rule::{MAX, Rule, RuleKind, Selector, WINDOW_SECONDS},
};

impl Rule {
    /// Whether `call` may run after `history`.
    pub(crate) fn allows(&self, call: &Call, history: &[PastCall]) -> bool {
        if self.kind.is_obligation() || !self.later.may_pick(call) {
            return true;
        }
        let lacks_key = self.kind != RuleKind::Calls && self.key(call).is_none();
        if lacks_key || !self.later.surely_picks(call) {
            return false;
        }
        match self.kind {
            RuleKind::Before if self.has_option => self.latest_returned_ok(call, history),
            RuleKind::Before => history.iter().any(|past| self.proves(past, call, history)),
            RuleKind::NeverAfter => !history
                .iter()
                .any(|past| self.may_concern(self.earlier, past, call)),
            RuleKind::MaxCalls | RuleKind::Budget => self.fits(call, history),
            RuleKind::Fact => self
                .record(call, history)
                .is_some_and(PastCall::returned_ok),
            RuleKind::Calls => self.has_even_count(history),
            RuleKind::Require | RuleKind::After => true,
        }
    }

    /// Whether a conversation may end after `history`.
    pub(crate) fn is_met(&self, history: &[PastCall]) -> bool {
        match self.kind {
            RuleKind::Require => history
                .iter()
                .any(|past| past.succeeded() && self.earlier.surely_picks(&past.call)),
            RuleKind::After => history
                .iter()
                .filter(|past| past.has_ended() && !past.failed())
                .filter(|past| self.earlier.may_pick(&past.call))
                .all(|trigger| self.is_answered(trigger, history)),
            _ => true,
        }
    }

    /// The call's key, or `None` if it lacks one. Under a rule without a key, all calls share one.
    fn key<'a>(&self, call: &'a Call) -> Option<&'a Json> {
        if self.has_key {
            argument(call, "k")
        } else {
            Some(&Json::Null)
        }
    }

    /// Whether both have a key, and the two agree apart from type, letter case and outer spaces.
    fn keys_look_alike(&self, one: &Call, other: &Call) -> bool {
        let loose = |key: &Json| key.to_plain().trim().to_lowercase();
        match (self.key(one), self.key(other)) {
            (Some(one), Some(other)) => loose(one) == loose(other),
            _ => false,
        }
    }

    /// Whether `past` counts against `call`, or may for all that is known.
    fn may_concern(&self, selector: Selector, past: &PastCall, call: &Call) -> bool {
        match selector.picks(&past.call) {
            None => true,
            Some(false) => false,
            Some(true) => self.key(&past.call).is_none() || self.keys_look_alike(&past.call, call),
        }
    }

    /// Whether `past` is within the window at the time of `call`, or `None` if a time is missing.
    fn is_recent(&self, past: &PastCall, call: &Call) -> Option<bool> {
        if !self.has_window {
            return Some(true);
        }
        let age = call.time?.as_second() - past.call.time?.as_second();
        Some(age < WINDOW_SECONDS)
    }

    /// Whether `past` may be a call under `reset_by` for the key of `call`.
    fn may_reset(&self, past: &PastCall, call: &Call) -> bool {
        match self.reset {
            Some(reset) if !self.has_updates() => self.may_concern(reset, past, call),
            _ => false,
        }
    }

    /// Whether `proof` has neither expired nor been reset by the time of `call`.
    fn still_stands(&self, proof: &PastCall, call: &Call, history: &[PastCall]) -> bool {
        let voids = |past: &PastCall| self.may_reset(past, call) && past.ended_at > proof.began_at;
        self.is_recent(proof, call) == Some(true) && !history.iter().any(voids)
    }

    // `before`.

    /// Whether `past` serves as the prerequisite of `call`.
    fn proves(&self, past: &PastCall, call: &Call, history: &[PastCall]) -> bool {
        self.earlier.surely_picks(&past.call)
            && self.key(&past.call) == self.key(call)
            && past.succeeded()
            && self.still_stands(past, call, history)
    }

    /// With `returned`, the latest finished call that may be the prerequisite decides.
    fn latest_returned_ok(&self, call: &Call, history: &[PastCall]) -> bool {
        let may_share_key = |past: &PastCall| {
            self.key(&past.call).is_none() || self.key(&past.call) == self.key(call)
        };
        let latest = history
            .iter()
            .filter(|past| past.has_ended() && self.earlier.may_pick(&past.call))
            .filter(|past| may_share_key(past))
            .max_by_key(|past| past.ended_at);
        latest.is_some_and(|past| self.proves(past, call, history) && past.returned_ok())
    }

    // `max_calls` and `budget`.

    fn fits(&self, call: &Call, history: &[PastCall]) -> bool {
        let mut spent = 0;
        for past in history {
            if !self.is_charged(past, call) {
                continue;
            }
            let Some(amount) = self.amount(&past.call) else {
                return false;
            };
            spent += amount.max(0);
        }
        self.amount(call)
            .is_some_and(|amount| amount >= 0 && spent + amount <= MAX)
    }

    fn amount(&self, call: &Call) -> Option<i64> {
        if self.kind == RuleKind::Budget {
            argument(call, "n")?.as_number()?.as_i64()
        } else {
            Some(1)
        }
    }

    /// Whether `past` uses up some of what `call` may spend.
    fn is_charged(&self, past: &PastCall, call: &Call) -> bool {
        let is_recent = self.is_recent(past, call);
        let is_released = self.has_option && past.failed();
        if is_released || is_recent == Some(false) {
            return false;
        }
        // A call without an amount or a time is charged to every key.
        let is_unclear = self.amount(&past.call).is_none() || is_recent.is_none();
        (is_unclear && self.later.surely_picks(&past.call))
            || self.may_concern(self.later, past, call)
    }

    // Facts.

    /// The call whose result is the fact for the key of `call`, if the fact is known.
    fn record<'h>(&self, call: &Call, history: &'h [PastCall]) -> Option<&'h PastCall> {
        let is_running_update = |past: &PastCall| self.may_update(past, call) && !past.has_ended();
        if history.iter().any(is_running_update) {
            return None;
        }
        let mut finished: Vec<_> = history
            .iter()
            .filter(|past| past.has_ended() && !past.failed())
            .collect();
        finished.sort_by_key(|past| past.ended_at);
        let mut record = None;
        for past in finished {
            if self.gives_record(past, call, history) {
                record = Some(past);
            } else if self.casts_doubt(past, call) {
                record = None;
            }
        }
        record.filter(|past| self.still_stands(past, call, history))
    }

    /// Whether `reset` stands under `updated_by`.
    fn has_updates(&self) -> bool {
        self.kind == RuleKind::Fact && !self.has_option
    }

    fn is_lookup(&self, past: &PastCall) -> bool {
        past.call.tool == self.earlier.tool
    }

    /// Whether `past` may be a call under `updated_by` for the key of `call`.
    fn may_update(&self, past: &PastCall, call: &Call) -> bool {
        match self.reset {
            Some(updater) if self.has_updates() => self.may_concern(updater, past, call),
            _ => false,
        }
    }

    /// Whether an earlier record for the key of `call` can no longer be trusted after `past`.
    fn casts_doubt(&self, past: &PastCall, call: &Call) -> bool {
        let is_keyless_lookup = self.is_lookup(past) && self.key(&past.call).is_none();
        !past.failed() && (self.may_update(past, call) || is_keyless_lookup)
    }

    /// Whether `past` returned the record for the key of `call`, and no other call raced with it.
    fn gives_record(&self, past: &PastCall, call: &Call, history: &[PastCall]) -> bool {
        let races = |other: &PastCall| {
            if self.may_reset(other, call) && other.ended_during(past) {
                true
            } else if self.is_lookup(past) {
                self.may_update(other, call) && other.overlaps(past)
            } else {
                self.casts_doubt(other, call) && other.ended_during(past)
            }
        };
        (self.is_lookup(past) || self.may_update(past, call))
            && self.key(&past.call) == self.key(call)
            && !history.iter().any(races)
    }

    // `calls(…)`.

    /// Whether the number of successful calls is known, and even.
    fn has_even_count(&self, history: &[PastCall]) -> bool {
        let mut successes = 0;
        for past in history {
            if !self.earlier.may_pick(&past.call) || past.failed() {
                continue;
            }
            if !past.succeeded() {
                return false;
            }
            successes += 1;
        }
        successes % 2 == 0
    }

    // `after`.

    fn is_answered(&self, trigger: &PastCall, history: &[PastCall]) -> bool {
        // A doubtful trigger stands for every key, so no one call can answer it.
        if self.has_key && self.earlier.picks(&trigger.call).is_none() {
            return false;
        }
        history.iter().any(|past| {
            past.succeeded()
                && past.began_at > trigger.ended_at
                && self.later.surely_picks(&past.call)
                && self.keys_look_alike(&past.call, &trigger.call)
        })
    }
}
