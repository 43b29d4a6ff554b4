//! The charges of a replayed limit, in order of time.
//!
//! A replay forgets no charge, since a later call may be dated earlier, and its calls come in any
//! order. So a queue would have to be walked for each call. This is a search tree whose nodes know
//! the sums below them: a treap. Changing it copies one path, so a copy of the whole costs nothing.

use std::{hash::BuildHasher, ops::RangeInclusive, sync::Arc};

use foldhash::quality::FixedState;
use rust_decimal::Decimal;

use super::time::Micros;

/// A charge's time, and its number among the charges.
type Place = (Micros, u64);

#[derive(Clone, Debug, Default)]
pub(crate) struct DatedCharges(Option<Arc<Node>>);

#[derive(Debug)]
struct Node {
    place: Place,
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

/// Who takes charges off a total, oldest first.
pub(crate) trait Taker {
    /// Whether it wants no more.
    fn has_enough(&self) -> bool;
    /// Whether it would want no more after taking `sum`.
    fn would_have_enough(&self, sum: Sum) -> bool;
    /// `latest` is the time of the last charge in `sum`.
    fn take(&mut self, sum: Sum, latest: Micros);
}

/// A node stands above those of lower rank. The ranks are as good as random, which keeps the tree flat.
fn rank(place: Place) -> u64 {
    FixedState::default().hash_one(place.1)
}

impl DatedCharges {
    /// How many there are.
    pub(crate) fn len(&self) -> u64 {
        self.0.as_ref().map_or(0, |node| node.len)
    }

    fn joined(earlier: Self, place: Place, amount: Option<Decimal>, later: Self) -> Self {
        let mut sum = Some(Sum::of(amount));
        for side in [&earlier.0, &later.0].into_iter().flatten() {
            sum = sum
                .zip(side.sum)
                .and_then(|(sum, other)| sum.plus_exactly(other));
        }
        let first = earlier
            .0
            .as_ref()
            .map_or(place.0, |node| *node.span.start());
        let last = later.0.as_ref().map_or(place.0, |node| *node.span.end());
        let len = earlier.len() + 1 + later.len();
        DatedCharges(Some(Arc::new(Node {
            len,
            place,
            amount,
            earlier,
            later,
            span: first..=last,
            sum,
        })))
    }

    /// The charges before `place`, and those after it.
    fn split(&self, place: Place) -> (Self, Self) {
        let Some(node) = &self.0 else {
            return Default::default();
        };
        if node.place < place {
            let (between, after) = node.later.split(place);
            (
                Self::joined(node.earlier.clone(), node.place, node.amount, between),
                after,
            )
        } else {
            let (before, between) = node.earlier.split(place);
            (
                before,
                Self::joined(between, node.place, node.amount, node.later.clone()),
            )
        }
    }

    /// These charges, with the one at `place` added or changed.
    pub(crate) fn with(&self, place: Place, amount: Option<Decimal>) -> Self {
        let node = match &self.0 {
            Some(node) if rank(node.place) >= rank(place) => node,
            _ => {
                let (earlier, later) = self.split(place);
                return Self::joined(earlier, place, amount, later);
            }
        };
        let (earlier, later) = (node.earlier.clone(), node.later.clone());
        if place == node.place {
            Self::joined(earlier, place, amount, later)
        } else if place < node.place {
            Self::joined(earlier.with(place, amount), node.place, node.amount, later)
        } else {
            Self::joined(earlier, node.place, node.amount, later.with(place, amount))
        }
    }

    /// The charge at `place`, if there is one.
    pub(crate) fn get(&self, place: Place) -> Option<Sum> {
        let node = self.0.as_ref()?;
        if place == node.place {
            Some(Sum::of(node.amount))
        } else if place < node.place {
            node.earlier.get(place)
        } else {
            node.later.get(place)
        }
    }

    /// Hands `taker` the charges of these `times`, oldest first, until it has enough.
    pub(crate) fn offer(&self, times: &RangeInclusive<Micros>, taker: &mut impl Taker) {
        let Some(node) = &self.0 else {
            return;
        };
        let (first, last) = (*node.span.start(), *node.span.end());
        if last < *times.start() || first > *times.end() || taker.has_enough() {
            return;
        }
        if let Some(sum) = node.sum
            && times.contains(&first)
            && times.contains(&last)
            && !taker.would_have_enough(sum)
        {
            return taker.take(sum, last);
        }
        node.earlier.offer(times, taker);
        if times.contains(&node.place.0) && !taker.has_enough() {
            taker.take(Sum::of(node.amount), node.place.0);
        }
        node.later.offer(times, taker);
    }
}
