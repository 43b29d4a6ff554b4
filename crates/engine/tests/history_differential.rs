//! The engine's cells against a naive evaluator that rescans the whole history for every call.
#![allow(
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test fails by panicking"
)]

mod common;

use std::collections::BTreeSet;

use assay_engine::{Call, Outcome, State, json::Json, object};
use common::{decide, in_session, json, load, pick};
use fastrand::Rng;

const TOOLS: [&str; 4] = ["a", "b", "c", "d"];
const WINDOW_SECONDS: i64 = 10;
const MAX: i64 = 4;

#[derive(Clone, Copy, PartialEq)]
enum End {
    /// With the result's `ok`, if a result was recorded.
    Succeeded(Option<bool>),
    Failed,
    Unknown,
}

struct Past {
    call: Call,
    began: usize,
    ended: Option<(usize, End)>,
}

impl Past {
    fn succeeded(&self) -> bool {
        matches!(self.ended, Some((_, End::Succeeded(_))))
    }

    fn failed(&self) -> bool {
        matches!(self.ended, Some((_, End::Failed)))
    }

    /// Running calls end after everything.
    fn end(&self) -> usize {
        self.ended.map_or(usize::MAX, |(moment, _)| moment)
    }
}

fn argument<'a>(call: &'a Call, name: &str) -> Option<&'a Json> {
    call.args.as_ref()?.get(name)
}

#[derive(Clone, Copy)]
struct Selector(&'static str, bool);

impl Selector {
    /// `None` where its `when` fails.
    fn picks(self, call: &Call) -> Option<bool> {
        if call.tool != self.0 || !self.1 {
            Some(call.tool == self.0)
        } else {
            argument(call, "f")?.as_bool()
        }
    }

    fn yaml(self) -> String {
        if self.1 {
            format!("{{tool: {}, when: args.f}}", self.0)
        } else {
            self.0.into()
        }
    }
}

struct Rule {
    kind: &'static str,
    earlier: Selector,
    later: Selector,
    reset: Option<Selector>,
    keyed: bool,
    windowed: bool,
    /// `returned`, or `release_on_failure`.
    option: bool,
}

impl Rule {
    fn random(rng: &mut Rng) -> Rule {
        let kind = pick(
            rng,
            &[
                "before",
                "before",
                "never_after",
                "max_calls",
                "budget",
                "require",
                "after",
                "fact",
                "calls",
            ],
        );
        let mut tools = TOOLS;
        rng.shuffle(&mut tools);
        let mut selector = |tool| {
            Selector(
                tool,
                rng.usize(..4) == 0 && !matches!(kind, "fact" | "calls"),
            )
        };
        let (earlier, later, reset) = (selector(tools[0]), selector(tools[1]), selector(tools[2]));
        Rule {
            kind,
            earlier,
            later,
            reset: rng.bool().then_some(reset),
            keyed: rng.bool(),
            windowed: rng.usize(..3) == 0,
            option: rng.bool(),
        }
    }

    fn yaml(&self) -> String {
        let when = |condition: bool, text: &str| {
            if condition {
                format!(", {text}")
            } else {
                String::new()
            }
        };
        let (earlier, later, same) = (
            self.earlier.yaml(),
            self.later.yaml(),
            when(self.keyed, "same: [k]"),
        );
        let window = when(self.windowed, &format!("window: {WINDOW_SECONDS}s"));
        let reset = self
            .reset
            .map(|it| format!(", reset_by: {}", it.yaml()))
            .unwrap_or_default();
        let limit = format!(
            "tool: {later}, max: {MAX}{}{window}{}",
            when(self.keyed, "per: [k]"),
            when(self.option, "release_on_failure: true")
        );
        let check = |assert: &str| {
            format!("tools: {{{later}: {{checks: [{{id: r, assert: '{assert}'}}]}}}}")
        };
        let fields = match self.kind {
            "before" => format!(
                "first: {earlier}, then: {later}{same}{window}{reset}{}",
                when(self.option, "returned: result.ok")
            ),
            "never_after" => format!("trigger: {earlier}, forbidden: {later}{same}"),
            "max_calls" => limit,
            "budget" => limit + ", sum: args.n",
            "require" => format!("tool: {earlier}"),
            "after" => format!("trigger: {earlier}, then: {later}{same}"),
            "calls" => return check(&format!("size(calls(\"{earlier}\")) % 2 == 0")),
            _ => {
                let fact = format!(
                    "from: {earlier}{}{window}{}",
                    when(self.keyed, "key: k"),
                    if self.option {
                        reset
                    } else {
                        reset.replace("reset_by", "updated_by")
                    }
                );
                return format!(
                    "facts: {{record: {{{fact}}}}}\n{}",
                    check(if self.keyed {
                        "record(args.k).ok"
                    } else {
                        "record().ok"
                    })
                );
            }
        };
        format!("rules: [{{id: r, type: {}, {fields}}}]", self.kind)
    }

    fn key<'a>(&self, call: &'a Call) -> Option<&'a Json> {
        if self.keyed {
            argument(call, "k")
        } else {
            Some(&Json::Null)
        }
    }

    fn loosely_same(&self, a: &Call, b: &Call) -> bool {
        let text = |call| {
            self.key(call)
                .map(|key| key.to_plain().trim().to_lowercase())
        };
        text(a).is_some() && text(a) == text(b)
    }

    /// Whether `past` counts against `call`, or may for all that is known.
    fn may_concern(&self, selector: Selector, past: &Call, call: &Call) -> bool {
        selector.picks(past).is_none_or(|picked| {
            picked && (self.key(past).is_none() || self.loosely_same(past, call))
        })
    }

    fn is_recent(&self, past: &Call, call: &Call) -> Option<bool> {
        if self.windowed {
            Some(call.time?.as_second() - past.time?.as_second() < WINDOW_SECONDS)
        } else {
            Some(true)
        }
    }

    fn still_stands(
        &self,
        proof: &Past,
        resets: Option<Selector>,
        call: &Call,
        history: &[Past],
    ) -> bool {
        let voids = |past: &Past| {
            resets.is_some_and(|it| self.may_concern(it, &past.call, call))
                && past.end() > proof.began
        };
        self.is_recent(&proof.call, call) == Some(true) && !history.iter().any(voids)
    }

    fn allows(&self, call: &Call, history: &[Past]) -> bool {
        if matches!(self.kind, "require" | "after") || self.later.picks(call) == Some(false) {
            return true;
        } else if self.later.picks(call).is_none()
            || self.key(call).is_none() && self.kind != "calls"
        {
            return false;
        }
        let mut earlier = history
            .iter()
            .filter(|past| self.earlier.picks(&past.call) != Some(false));
        let proves = |past: &Past| {
            let is_clear = self.earlier.picks(&past.call) == Some(true)
                && self.key(&past.call) == self.key(call);
            is_clear && past.succeeded() && self.still_stands(past, self.reset, call, history)
        };
        match self.kind {
            "before" if self.option => {
                let answers = earlier.filter(|past| {
                    past.ended.is_some()
                        && self
                            .key(&past.call)
                            .is_none_or(|key| Some(key) == self.key(call))
                });
                answers.max_by_key(|past| past.end()).is_some_and(|past| {
                    proves(past) && matches!(past.ended, Some((_, End::Succeeded(Some(true)))))
                })
            }
            "before" => earlier.any(proves),
            "never_after" => !history
                .iter()
                .any(|past| self.may_concern(self.earlier, &past.call, call)),
            "calls" => {
                earlier
                    .clone()
                    .all(|past| past.succeeded() || past.failed())
                    && earlier.filter(|past| past.succeeded()).count() % 2 == 0
            }
            "fact" => self.fact(call, history) == Some(true),
            _ => self.fits(call, history),
        }
    }

    fn fits(&self, call: &Call, history: &[Past]) -> bool {
        let amount = |call: &Call| {
            if self.kind == "budget" {
                argument(call, "n")?.as_number()?.as_i64()
            } else {
                Some(1)
            }
        };
        let counts = |past: &&Past| {
            let is_unclear = self.later.picks(&past.call) == Some(true)
                && amount(&past.call)
                    .and(self.is_recent(&past.call, call))
                    .is_none();
            (is_unclear || self.may_concern(self.later, &past.call, call))
                && self.is_recent(&past.call, call) != Some(false)
                && !(self.option && past.failed())
        };
        let spent: Option<i64> = history
            .iter()
            .filter(counts)
            .map(|past| Some(amount(&past.call)?.max(0)))
            .sum();
        spent
            .zip(amount(call))
            .is_some_and(|(spent, amount)| amount >= 0 && spent + amount <= MAX)
    }

    fn fact(&self, call: &Call, history: &[Past]) -> Option<bool> {
        let (resets, updater) = if self.option {
            (self.reset, None)
        } else {
            (None, self.reset)
        };
        let updates =
            |past: &Past| updater.is_some_and(|it| self.may_concern(it, &past.call, call));
        let is_lookup = |past: &Past| past.call.tool == self.earlier.0;
        let blurs = |past: &Past| {
            !past.failed() && (updates(past) || is_lookup(past) && self.key(&past.call).is_none())
        };
        let mut finished: Vec<_> = history
            .iter()
            .filter(|past| past.ended.is_some() && !past.failed())
            .collect();
        finished.sort_by_key(|past| past.end());
        let mut known = None;
        for past in finished {
            let ended_meanwhile =
                |other: &Past| past.began < other.end() && other.end() < past.end();
            let overlaps = |other: &Past| match is_lookup(past) {
                true => updates(other) && other.began < past.end() && other.end() > past.began,
                false => blurs(other) && ended_meanwhile(other),
            };
            let is_reset = |other: &Past| {
                resets.is_some_and(|it| self.may_concern(it, &other.call, call))
                    && ended_meanwhile(other)
            };
            known = known.filter(|_| !blurs(past));
            if (is_lookup(past) || updates(past))
                && self.key(&past.call) == self.key(call)
                && !history.iter().any(|it| overlaps(it) || is_reset(it))
            {
                known = Some(past);
            }
        }
        let is_being_updated = history
            .iter()
            .any(|past| updates(past) && past.ended.is_none());
        match known
            .filter(|past| !is_being_updated && self.still_stands(past, resets, call, history))?
            .ended?
        {
            (_, End::Succeeded(ok)) => ok,
            _ => None,
        }
    }

    fn is_met(&self, history: &[Past]) -> bool {
        let answers = |trigger: &Past, past: &Past| {
            past.succeeded()
                && past.began > trigger.end()
                && self.later.picks(&past.call) == Some(true)
                && self.loosely_same(&past.call, &trigger.call)
        };
        let is_answered = |it: &Past| {
            (self.earlier.picks(&it.call).is_some() || !self.keyed)
                && history.iter().any(|past| answers(it, past))
        };
        match self.kind {
            "require" => history
                .iter()
                .any(|past| past.succeeded() && self.earlier.picks(&past.call) == Some(true)),
            "after" => history
                .iter()
                .filter(|it| {
                    it.ended.is_some()
                        && !it.failed()
                        && self.earlier.picks(&it.call) != Some(false)
                })
                .all(is_answered),
            _ => true,
        }
    }
}

fn random_call(rng: &mut Rng, second: i64, doubt: usize) -> Call {
    let mut maybe =
        |options: &[&str]| (rng.usize(..100) >= doubt).then(|| json(pick(rng, options)));
    let args = object! { "k" => maybe(&["1", "1", "\"1\"", "\"x\"", "\"x\"", "\" X\""]), "n" => maybe(&["1", "1", "2", "0", "-1"]), "f" => maybe(&["true", "true", "false"]) };
    let time = jiff::Timestamp::from_second(second)
        .ok()
        .filter(|_| rng.usize(..100) >= doubt);
    Call {
        tool: pick(rng, &TOOLS).into(),
        args: Some(args).filter(|_| rng.usize(..100) >= doubt),
        time,
    }
}

#[test]
fn cells_agree_with_rescanning() {
    let mut seen = BTreeSet::new();
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let (rule, doubt) = (Rule::random(rng), pick(rng, &[0, 0, 2, 10]));
        let text = format!("failed_when: result.bad\n{}", rule.yaml());
        let (policy, mut state, mut history, mut running, mut second) = (
            load(&text),
            State::default(),
            Vec::<Past>::new(),
            Vec::new(),
            0,
        );
        for moment in 0..60 {
            if running.is_empty() || rng.usize(..5) < 2 {
                second += rng.i64(0..3);
                let call = random_call(rng, second, doubt);
                let judged = Call {
                    args: call.args.clone().or(Some(object! {})),
                    time: jiff::Timestamp::from_second(second).ok(),
                    ..call.clone()
                };
                let allowed = decide(&policy, &judged, &state).violations.is_empty();
                assert_eq!(
                    allowed,
                    rule.allows(&judged, &history),
                    "seed {seed}, moment {moment}: {judged:?} under\n{text}"
                );
                seen.extend(
                    (judged.tool == rule.later.0 && !matches!(rule.kind, "require" | "after"))
                        .then_some((rule.kind, allowed)),
                );
                running.push((
                    history.len(),
                    in_session(&policy, &mut state, |session| session.begin(&call)),
                ));
                history.push(Past {
                    call,
                    began: moment,
                    ended: None,
                });
            } else {
                let (position, ticket) = running.swap_remove(rng.usize(..running.len()));
                let returned = |text: &str| Outcome::Returned(Some(json(text)));
                let (outcome, end) = match rng.usize(..if doubt == 0 { 8 } else { 10 }) {
                    0 => (Outcome::Failed, End::Failed),
                    1 => (returned(r#"{"bad": true}"#), End::Failed),
                    2 => (
                        returned(r#"{"bad": false, "ok": false}"#),
                        End::Succeeded(Some(false)),
                    ),
                    8 => (returned("{}"), End::Unknown),
                    9 => (Outcome::Returned(None), End::Succeeded(None)),
                    _ => (
                        returned(r#""{\"bad\": false, \"ok\": true}""#),
                        End::Succeeded(Some(true)),
                    ),
                };
                in_session(&policy, &mut state, |session| session.end(ticket, &outcome));
                history[position].ended = Some((moment, end));
            }
            let met = in_session(&policy, &mut state, |session| session.obligations())
                .iter()
                .all(|obligation| obligation.violation.is_none());
            assert_eq!(
                met,
                rule.is_met(&history),
                "seed {seed}, moment {moment} under\n{text}"
            );
            seen.extend(matches!(rule.kind, "require" | "after").then_some((rule.kind, met)));
        }
    }
    assert_eq!(
        seen.len(),
        16,
        "each kind of rule both held and failed: {seen:?}"
    );
}
