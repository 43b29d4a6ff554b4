//! The times of expressions.
//!
//! CEL's last time is 9999-12-31T23:59:59Z, which systems use for "never". A `jiff::Timestamp` ends
//! a day earlier, so a time is kept as its date and time in UTC.

use std::fmt;

use jiff::{SignedDuration, Timestamp, civil::DateTime, fmt::temporal::Pieces, tz::Offset};

const EPOCH: Time = Time(DateTime::constant(1970, 1, 1, 0, 0, 0, 0));

/// A moment.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Time(DateTime);

impl Time {
    /// Reads an RFC 3339 time, which must have its offset.
    pub(crate) fn parse(text: &str) -> Option<Time> {
        let pieces = Pieces::parse(text).ok()?;
        let local = pieces.date().to_datetime(pieces.time()?);
        let offset = pieces.to_numeric_offset()?.duration_since(Offset::UTC);
        Time(local).checked_sub(offset)
    }

    /// The time this many seconds after the start of 1970.
    pub(super) fn from_seconds(seconds: i64) -> Option<Time> {
        EPOCH.checked_add(SignedDuration::from_secs(seconds))
    }

    /// The whole seconds since the start of 1970.
    pub(super) fn as_seconds(self) -> i64 {
        self.since(EPOCH).as_secs()
    }

    pub(super) fn checked_add(self, span: SignedDuration) -> Option<Time> {
        self.0.checked_add(span).ok().map(Time)
    }

    pub(super) fn checked_sub(self, span: SignedDuration) -> Option<Time> {
        self.0.checked_sub(span).ok().map(Time)
    }

    pub(super) fn since(self, earlier: Time) -> SignedDuration {
        self.0.duration_since(earlier.0)
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Time {
        Time(Offset::UTC.to_datetime(timestamp))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}Z", self.0)
    }
}
