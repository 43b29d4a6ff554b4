//! The values that cells hold.

use std::{collections::BTreeMap, sync::Arc};

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::json::{Json, Text};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Proof {
    pub(crate) value: Json,
    pub(crate) began: u64,
    pub(crate) learned: u64,
    pub(crate) time: Option<Instant>,
    /// Only a plan holds it.
    #[serde(skip)]
    pub(crate) assumed: bool,
}

/// The calls that void the proofs of one key, or of every key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Guard {
    /// Kept in the guard of every key.
    pub(crate) clock: u64,
    pub(crate) resetting: u32,
    pub(crate) reset_at: u64,
    pub(crate) updating: u32,
    /// When an update last ended, however it did.
    pub(crate) updated_at: u64,
    /// When the record may last have changed.
    pub(crate) changed_at: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Total {
    pub(crate) spent: Decimal,
    /// Charges whose amount is not known.
    pub(crate) unknown: u64,
    /// The queue runs from `first` up to `next`.
    pub(crate) first: u64,
    pub(crate) next: u64,
    pub(crate) latest: Option<Instant>,
    /// Before this place the queue is not in order of time.
    pub(crate) unordered_until: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Charge {
    pub(crate) time: Instant,
    pub(crate) amount: Option<Decimal>,
}

/// For one key, the trigger that awaits its answer. For the whole rule, the count of such keys.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Debt {
    /// How many triggers had ended, the latest one included.
    pub(crate) triggers: u64,
    pub(crate) open: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Log {
    pub(crate) len: u64,
    pub(crate) running: u64,
    /// A call ended with its outcome unknown, so the list can be neither trusted nor completed.
    pub(crate) doubted: bool,
    #[serde(skip)]
    pub(crate) assumed: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Roster {
    pub(crate) clock: u64,
    pub(crate) tools: Vec<(Text, Tally)>,
    /// Some call is in no tally, so no new rule can be brought up to date.
    pub(crate) overflowed: bool,
    /// The fingerprints of the rules that have seen every call, in order.
    pub(crate) watching: Arc<[u64]>,
    /// For a rule that a later policy dropped, the tallies when it did.
    pub(crate) dropped: Arc<BTreeMap<u64, Vec<(Text, Tally)>>>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) began: u64,
    pub(crate) succeeded: u64,
    pub(crate) failed: u64,
    pub(crate) running: u64,
    /// When the call that ended last began and ended, and whether it succeeded.
    pub(crate) last: (u64, u64, bool),
}

/// A time in stored form: microseconds since 1970.
pub(crate) type Instant = i64;
