//! What rules keep in their cells. The names of these fields are a stored format.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::{
    dated_charges::{DatedCharges, Sum},
    time::Micros,
};
use crate::json::Json;

/// What a prerequisite or a look-up established for one key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Proof {
    /// A fact's value. Null for a prerequisite.
    pub(crate) value: Json,
    /// The rule's clock when the call began.
    pub(crate) began: u64,
    /// The rule's clock when the call ended.
    pub(crate) learned: u64,
    pub(crate) time: Option<Micros>,
    /// Other calls that proved the same, for when this one is dated too far ahead to count.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) others: Vec<Sighting>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) expires: Option<Micros>,
    /// A plan took it for granted, so its value is not known.
    #[serde(skip)]
    pub(crate) assumed: bool,
}

/// When a call that proved something began. Of two, the greater stays valid longer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Sighting {
    /// By the rule's clock.
    pub(crate) began: u64,
    pub(crate) time: Option<Micros>,
}

/// The calls that void the proofs of one key, or of every key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Voiding {
    /// The rule's clock. It is kept in the cell for every key.
    pub(crate) clock: u64,
    /// How many resets are running.
    pub(crate) resetting: u32,
    /// When a reset last ended. This and the other moments here are readings of `clock`.
    pub(crate) reset_at: u64,
    /// How many updates are running.
    pub(crate) updating: u32,
    /// When an update last ended, however it did.
    pub(crate) updated_at: u64,
    /// When the record may last have changed.
    pub(crate) changed_at: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) expires: Option<Micros>,
}

impl Voiding {
    /// Whether a reset or an update is running.
    pub(crate) fn is_under_way(&self) -> bool {
        self.resetting > 0 || self.updating > 0
    }

    /// Adds the calls of `other` to these.
    pub(crate) fn merge(&mut self, other: &Voiding) {
        self.resetting += other.resetting;
        self.updating += other.updating;
        self.reset_at = self.reset_at.max(other.reset_at);
        self.updated_at = self.updated_at.max(other.updated_at);
        self.changed_at = self.changed_at.max(other.changed_at);
    }
}

/// What has been charged to one key of a limit. Under a window, each [`Charge`] is also queued.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Total {
    pub(crate) spent: Decimal,
    /// How many charges have an amount that is not known.
    pub(crate) unknown: u64,
    /// The charges that are counted here run from `first` up to `next`.
    pub(crate) first: u64,
    pub(crate) next: u64,
    /// The latest time of any charge.
    pub(crate) latest: Option<Micros>,
    /// Before this place the queue is not in order of time.
    pub(crate) unordered_until: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) expires: Option<Micros>,
    /// A replay keeps its dated charges here, and not in the queue or in `spent`. A sum over all
    /// time would keep the rounding of charges that have long passed.
    #[serde(skip)]
    pub(crate) replayed: DatedCharges,
}

impl Total {
    /// A sum with too many digits is rounded up, since rounding down could hide an excess.
    pub(crate) fn sum(a: Decimal, b: Decimal) -> Option<Decimal> {
        let sum = a.checked_add(b)?;
        let is_exact = sum.checked_sub(a) == Some(b) && sum.checked_sub(b) == Some(a);
        if is_exact {
            return Some(sum);
        }
        sum.checked_add(Decimal::new(1, sum.scale().saturating_sub(1)))
    }

    /// Adds an amount, and gives it as it was charged: one that overflows is no longer known.
    pub(crate) fn charge(&mut self, amount: Option<Decimal>) -> Option<Decimal> {
        match amount.and_then(|amount| Total::sum(self.spent, amount)) {
            Some(spent) => {
                self.spent = spent;
                amount
            }
            None => {
                self.unknown += 1;
                None
            }
        }
    }

    /// Takes back an amount as [`Total::charge`] gave it.
    pub(crate) fn release(&mut self, amount: Option<Decimal>) {
        match amount {
            Some(amount) => {
                let left = Total::sum(self.spent, -amount).unwrap_or(self.spent);
                self.spent = left.max(Decimal::ZERO);
            }
            None => self.unknown = self.unknown.saturating_sub(1),
        }
    }

    /// Adds several charges at once.
    pub(crate) fn charge_all(&mut self, sum: Sum) {
        self.charge(Some(sum.amount));
        self.unknown += sum.unknown;
    }

    /// Takes back several charges at once.
    pub(crate) fn release_all(&mut self, sum: Sum) {
        self.release(Some(sum.amount));
        self.unknown = self.unknown.saturating_sub(sum.unknown);
    }

    /// Adds all that `other` has counted, without its queue.
    pub(crate) fn absorb(&mut self, other: &Total) {
        self.charge(Some(other.spent));
        self.unknown += other.unknown;
    }
}

/// One call's share of a limit that has a window.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Charge {
    pub(crate) time: Micros,
    pub(crate) amount: Option<Decimal>,
}

/// For one key of an `after` rule, the trigger that awaits its answer. For the whole rule, the
/// count of such keys.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Debt {
    /// How many triggers had ended, the latest one included.
    pub(crate) triggers: u64,
    pub(crate) open: u64,
}

/// The head of the list that `calls(…)` gives.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CallLog {
    pub(crate) len: u64,
    pub(crate) running: u64,
    /// The list lacks a call for good.
    pub(crate) doubted: bool,
    /// How many calls ended with their outcome unknown, so that the list may lack them.
    #[serde(default)]
    pub(crate) unknown: u64,
    /// A plan has added a call, whose result is not known.
    #[serde(skip)]
    pub(crate) assumed: bool,
}
