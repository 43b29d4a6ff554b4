//! The one rule about time, for every host.
//!
//! An earlier call may be dated later than the call being judged: clocks differ, and traces come in
//! any order. Such a call counts as now against a limit. If it is more than five minutes later, it
//! proves nothing under a window. Only the host's own clock, which a replay lacks, removes cells.

use jiff::SignedDuration;

use crate::call::Call;

/// A time in stored form: microseconds since 1970.
pub(crate) type Micros = i64;

/// How far two honest clocks may be apart.
pub(crate) const TOLERANCE: SignedDuration = SignedDuration::from_mins(5);

/// The call's time, if it has one.
pub(crate) fn of(call: &Call) -> Option<Micros> {
    call.time.map(jiff::Timestamp::as_microsecond)
}

/// The time `span` after `start`.
pub(crate) fn after(start: Micros, span: SignedDuration) -> Micros {
    start.saturating_add(span.as_micros().try_into().unwrap_or(Micros::MAX))
}

/// Whether a call made `then` counts against a limit with this window `now`.
pub(crate) fn counts(window: SignedDuration, then: Micros, now: Micros) -> bool {
    now < after(then, window)
}

/// Whether a call made `then` can prove something under this window `now`.
pub(crate) fn proves(window: SignedDuration, then: Micros, now: Micros) -> bool {
    counts(window, then, now) && then <= after(now, TOLERANCE)
}

/// The earliest time at which a call that still [`counts`] can have been made.
pub(crate) fn counting_since(window: SignedDuration, now: Micros) -> Micros {
    now.saturating_sub(after(0, window)).saturating_add(1)
}
