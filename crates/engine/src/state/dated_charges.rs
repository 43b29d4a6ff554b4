//! The charges of a replayed limit, in order of time.
//!
//! A replay forgets no charge, since a later call may be dated earlier, and its calls come in any
//! order. So a queue would have to be walked for each call. This is a search tree whose nodes know
//! the sums below them: a treap. Changing it copies one path, so a copy of the whole costs nothing.

use std::{hash::BuildHasher, ops::RangeInclusive, sync::Arc};

use foldhash::quality::FixedState;
use rust_decimal::Decimal;

use super::time::Micros;
use crate::meter::Halt;

/// A charge's time, and its number among the charges.
type ChargeKey = (Micros, u64);

#[derive(Clone, Debug, Default)]
pub(crate) struct DatedCharges(Option<Arc<Node>>);

#[derive(Debug)]
struct Node {
    key: ChargeKey,
    /// `None` if it is not known.
    amount: Option<Decimal>,
    earlier: DatedCharges,
    later: DatedCharges,
    /// The times of this charge and those below it.
    span: RangeInclusive<Micros>,
    /// Their sum, unless that would have to be rounded.
    sum: Option<Sum>,
    /// Their number.
    len: u64,
}

/// Some charges together.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sum {
    pub(crate) amount: Decimal,
    /// How many of them have an amount that is not known.
    pub(crate) unknown: u64,
}

impl Sum {
    fn of(amount: Option<Decimal>) -> Sum {
        Sum {
            amount: amount.unwrap_or_default(),
            unknown: amount.is_none().into(),
        }
    }

    fn plus_exactly(self, other: Sum) -> Option<Sum> {
        let amount = self.amount.checked_add(other.amount)?;
        let is_exact = amount.checked_sub(self.amount) == Some(other.amount)
            && amount.checked_sub(other.amount) == Some(self.amount);
        if !is_exact {
            return None;
        }
        let unknown = self.unknown + other.unknown;
        Some(Sum { amount, unknown })
    }
}

/// Charges that follow each other in time.
pub(crate) struct Batch {
    pub(crate) sum: Sum,
    /// The time of the last.
    pub(crate) latest: Micros,
    pub(crate) is_single: bool,
}

/// What a visitor says to a [`Batch`].
#[derive(PartialEq, Eq)]
pub(crate) enum Reply {
    Taken,
    /// It wants them in smaller batches.
    TooMany,
    Stop,
}

/// A node stands above those of lower rank. The ranks are as good as random, which keeps the tree flat.
fn rank(key: ChargeKey) -> u64 {
    FixedState::default().hash_one(key.1)
}

impl DatedCharges {
    /// How many there are.
    pub(crate) fn len(&self) -> u64 {
        self.0.as_ref().map_or(0, |node| node.len)
    }

    fn joined(earlier: Self, key: ChargeKey, amount: Option<Decimal>, later: Self) -> Self {
        let mut sum = Some(Sum::of(amount));
        for side in [&earlier.0, &later.0].into_iter().flatten() {
            sum = sum
                .zip(side.sum)
                .and_then(|(sum, other)| sum.plus_exactly(other));
        }
        let first = earlier.0.as_ref().map_or(key.0, |node| *node.span.start());
        let last = later.0.as_ref().map_or(key.0, |node| *node.span.end());
        let len = earlier.len() + 1 + later.len();
        DatedCharges(Some(Arc::new(Node {
            len,
            key,
            amount,
            earlier,
            later,
            span: first..=last,
            sum,
        })))
    }

    /// The charges before `key`, and those after it.
    fn split(&self, key: ChargeKey) -> (Self, Self) {
        let Some(node) = &self.0 else {
            return Default::default();
        };
        if node.key < key {
            let (between, after) = node.later.split(key);
            (
                Self::joined(node.earlier.clone(), node.key, node.amount, between),
                after,
            )
        } else {
            let (before, between) = node.earlier.split(key);
            (
                before,
                Self::joined(between, node.key, node.amount, node.later.clone()),
            )
        }
    }

    /// These charges, with the one at `key` added or changed.
    pub(crate) fn with(&self, key: ChargeKey, amount: Option<Decimal>) -> Self {
        let node = match &self.0 {
            Some(node) if rank(node.key) >= rank(key) => node,
            _ => {
                let (earlier, later) = self.split(key);
                return Self::joined(earlier, key, amount, later);
            }
        };
        let (earlier, later) = (node.earlier.clone(), node.later.clone());
        if key == node.key {
            Self::joined(earlier, key, amount, later)
        } else if key < node.key {
            Self::joined(earlier.with(key, amount), node.key, node.amount, later)
        } else {
            Self::joined(earlier, node.key, node.amount, later.with(key, amount))
        }
    }

    /// Whether there is a charge under `key`.
    pub(crate) fn contains(&self, key: ChargeKey) -> bool {
        match &self.0 {
            None => false,
            Some(node) if key < node.key => node.earlier.contains(key),
            Some(node) => key == node.key || node.later.contains(key),
        }
    }

    /// Shows `visit` the charges from `since` on, oldest first, as many at once as it will take.
    pub(crate) fn walk(
        &self,
        since: Micros,
        visit: &mut impl FnMut(Batch) -> Result<Reply, Halt>,
    ) -> Result<Reply, Halt> {
        let Some(node) = &self.0 else {
            return Ok(Reply::Taken);
        };
        let (first, last) = (*node.span.start(), *node.span.end());
        if last < since {
            return Ok(Reply::Taken);
        }
        if let Some(sum) = node.sum
            && first >= since
            && node.len > 1
        {
            let reply = visit(Batch {
                sum,
                latest: last,
                is_single: false,
            })?;
            if reply != Reply::TooMany {
                return Ok(reply);
            }
        }
        if node.earlier.walk(since, visit)? == Reply::Stop {
            return Ok(Reply::Stop);
        }
        let own = Batch {
            sum: Sum::of(node.amount),
            latest: node.key.0,
            is_single: true,
        };
        if own.latest >= since && visit(own)? == Reply::Stop {
            return Ok(Reply::Stop);
        }
        node.later.walk(since, visit)
    }
}
