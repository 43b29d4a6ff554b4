//! `max_calls` and `budget`. A count is a budget in which every call costs one.
//!
//! With a window, each charge is also a cell in a queue. Expired charges leave the queue a few at a
//! time as new ones come, so no single call pays for a long silence.

use jiff::SignedDuration;
use rust_decimal::Decimal;

use super::{
    Breach, Context, End, KeyNames, Pick, Selector, Watcher,
    key::{EVERY_KEY, loose},
    without_history,
};
use crate::{
    Halt,
    decision::Outlook,
    expr::{Evaluator, Expr},
    json::{Json, Path, Text},
    state::{
        CellKey, Cells, CellsMut, Charge, Instant, Slot, Stored, Total, instant, is_within, load,
        update,
    },
};

pub(crate) struct Limit {
    pub(crate) counted: Selector,
    pub(crate) max: Decimal,
    pub(crate) sum: Option<Expr>,
    /// `None` counts identical calls.
    pub(crate) per: Option<KeyNames>,
    pub(crate) window: Option<SignedDuration>,
    pub(crate) global: bool,
    pub(crate) release_on_failure: bool,
    pub(crate) clamps: bool,
}

/// A sum with too many digits is rounded up, since rounding down could hide an excess.
fn add(a: Decimal, b: Decimal) -> Option<Decimal> {
    let sum = a.checked_add(b)?;
    let is_exact = sum.checked_sub(a) == Some(b) && sum.checked_sub(b) == Some(a);
    if is_exact {
        Some(sum)
    } else {
        sum.checked_add(Decimal::new(1, sum.scale().saturating_sub(1)))
    }
}

impl Total {
    /// Gives the amount as it was charged.
    fn charge(&mut self, amount: Option<Decimal>) -> Option<Decimal> {
        let spent = amount.and_then(|amount| add(self.spent, amount));
        self.spent = spent.unwrap_or(self.spent);
        self.unknown += u64::from(spent.is_none());
        spent.and(amount)
    }

    fn release(&mut self, amount: Option<Decimal>) {
        match amount {
            Some(amount) => self.spent = self.spent.saturating_sub(amount).max(Decimal::ZERO),
            None => self.unknown = self.unknown.saturating_sub(1),
        }
    }
}

/// The stamp of a charge that is not in the queue.
const UNQUEUED: u64 = u64::MAX;
/// The same, where its amount was not known.
const UNQUEUED_UNKNOWN: u64 = u64::MAX - 1;

impl Limit {
    fn cell(&self, context: Context, slot: Slot, key: &Text) -> CellKey {
        CellKey {
            global: self.global,
            ..CellKey::new(context.fingerprint, slot, key)
        }
    }

    fn key(&self, context: Context) -> Result<Text, Path> {
        match (&self.per, &context.call.args) {
            (Some(names), _) => names
                .of(context)
                .map(|key| loose(&key))
                .map_err(Path::clone),
            (None, Some(args)) => Ok(loose(&[&Json::from(&context.call.tool), args])),
            (None, None) => Err(Path::new()),
        }
    }

    fn amount(&self, context: Context) -> Result<Result<Decimal, Box<str>>, Halt> {
        let Some(sum) = &self.sum else {
            return Ok(Ok(Decimal::ONE));
        };
        let amount = without_history(Evaluator::new(context.call, context.meter).number(sum))?;
        Ok(if context.planned {
            amount.or(Ok(Decimal::ZERO))
        } else {
            amount
        })
    }

    /// The total under `key` without its expired charges. It stops early once `suffices`.
    fn current(
        &self,
        context: Context,
        key: &Text,
        cells: &dyn Cells,
        suffices: impl Fn(&Total) -> bool,
    ) -> Result<Total, Halt> {
        let mut total: Total =
            load(cells, &self.cell(context, Slot::Main, key))?.unwrap_or_default();
        let Some((window, now)) = self.window.zip(instant(context.call)) else {
            return Ok(total);
        };
        for index in total.first..total.next {
            context.meter.spend(16)?;
            if suffices(&total) {
                break;
            }
            match load::<Charge>(cells, &self.cell(context, Slot::Item(index), key))? {
                Some(charge) if !is_within(window, charge.time, now) => {
                    total.release(charge.amount)
                }
                Some(_) if index >= total.unordered_until => break,
                _ => {}
            }
        }
        Ok(total)
    }

    pub(crate) fn judge(
        &self,
        context: Context,
        cells: &dyn Cells,
    ) -> Result<Option<Breach>, Halt> {
        let refused = |message: String, outlook, clamp| {
            Ok(Some(Breach::Refused {
                message,
                outlook,
                clamp,
            }))
        };
        let (key, amount) = match (self.key(context), self.amount(context)?) {
            (Err(name), _) => return Ok(Some(Breach::LacksArgument(name))),
            (_, Err(cause)) => return Ok(Some(Breach::Evaluation(cause))),
            (_, Ok(amount)) if amount < Decimal::ZERO => {
                return refused(
                    "allows no negative amount".into(),
                    Outlook::Correctable,
                    None,
                );
            }
            (Ok(key), Ok(amount)) => (key, amount),
        };
        let doubted = self.current(context, &EVERY_KEY, cells, |_| false)?;
        let used = |own: &Total| {
            add(doubted.spent, own.spent).filter(|_| own.unknown + doubted.unknown == 0)
        };
        let left = |own: &Total| Some(-add(used(own)?, -self.max)?);
        let fits = |own: &Total| {
            used(own)
                .and_then(|used| add(used, amount))
                .is_some_and(|total| total <= self.max)
        };
        let own = self.current(context, &key, cells, fits)?;
        if fits(&own) {
            return Ok(None);
        }
        let spent = if self.window.is_some() {
            Outlook::Later
        } else {
            Outlook::Never
        };
        let mut scope = self
            .per
            .as_ref()
            .map_or(" with the same arguments".into(), |per| per.phrase("per"));
        scope.extend(self.window.map(|window| format!(" in {window:#}")));
        let (max, tools) = (self.max.normalize(), &self.counted);
        match (
            &self.sum,
            left(&own).map(|left| left.max(Decimal::ZERO).normalize()),
        ) {
            (None, _) => refused(
                format!(
                    "allows at most {max} call{} to {tools}{scope}",
                    if max == Decimal::ONE { "" } else { "s" }
                ),
                spent,
                None,
            ),
            (_, None) => refused(
                "cannot tell what is left, since the amount of an earlier call is not known".into(),
                spent,
                None,
            ),
            (Some(sum), Some(left)) => {
                let clamp = sum
                    .path
                    .clone()
                    .filter(|_| self.clamps && !left.is_zero())
                    .map(|path| (path, left));
                let message = format!(
                    "allows {} to add up to {max}{scope}, and {left} is left",
                    sum.source
                );
                refused(
                    message,
                    if left.is_zero() {
                        spent
                    } else {
                        Outlook::Correctable
                    },
                    clamp,
                )
            }
        }
    }

    /// The key that a call is charged to, and its amount.
    fn charge(&self, context: Context) -> Result<Option<(Text, Option<Decimal>)>, Halt> {
        let pick = self.counted.pick_hoping(context, Pick::No)?;
        if pick == Pick::No {
            return Ok(None);
        }
        let amount = self
            .amount(context)?
            .ok()
            .map(|amount| amount.max(Decimal::ZERO));
        let is_clear = pick == Pick::Yes
            && amount.is_some()
            && (self.window.is_none() || context.call.time.is_some() || context.planned);
        Ok(Some((
            self.key(context)
                .ok()
                .filter(|_| is_clear)
                .unwrap_or(EVERY_KEY),
            amount,
        )))
    }
}

impl Watcher for Limit {
    fn begin(&self, context: Context, cells: &mut dyn CellsMut) -> Result<u64, Halt> {
        const DROPPED_PER_CALL: usize = 4;
        /// Clocks of replicas differ a little. A charge this far out of order just counts a moment longer.
        const SKEW: Instant = 1_000_000;
        let Some((key, amount)) = self.charge(context)? else {
            return Ok(UNQUEUED);
        };
        let mut total: Total =
            load(cells, &self.cell(context, Slot::Main, &key))?.unwrap_or_default();
        let amount = total.charge(amount);
        let mut stamp = if amount.is_some() {
            UNQUEUED
        } else {
            UNQUEUED_UNKNOWN
        };
        if let Some((window, time)) = self.window.zip(instant(context.call)) {
            for index in (total.first..total.next).take(DROPPED_PER_CALL) {
                let place = self.cell(context, Slot::Item(index), &key);
                match load::<Charge>(cells, &place)? {
                    Some(old) if is_within(window, old.time, time) => break,
                    Some(old) => total.release(old.amount),
                    None => {}
                }
                cells.put(place, None);
                total.first = index + 1;
            }
            stamp = total.next;
            cells.put(
                self.cell(context, Slot::Item(stamp), &key),
                Some(Charge { time, amount }.wrap()),
            );
            if total.latest.is_some_and(|latest| time < latest - SKEW) {
                total.unordered_until = stamp;
            }
            (total.next, total.latest) = (stamp + 1, total.latest.max(Some(time)));
        }
        cells.put(self.cell(context, Slot::Main, &key), Some(total.wrap()));
        Ok(stamp)
    }

    fn settle(
        &self,
        context: Context,
        stamp: u64,
        end: &End,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        if !(context.is_withdrawn || self.release_on_failure && matches!(end, End::Failed)) {
            return Ok(());
        }
        let Some((key, amount)) = self.charge(context)? else {
            return Ok(());
        };
        let amount = match stamp {
            UNQUEUED => amount,
            UNQUEUED_UNKNOWN => None,
            index => {
                let place = self.cell(context, Slot::Item(index), &key);
                let Some(charge) = load::<Charge>(cells, &place)? else {
                    return Ok(());
                };
                cells.put(place, None);
                charge.amount
            }
        };
        update(
            cells,
            self.cell(context, Slot::Main, &key),
            |total: &mut Total| total.release(amount),
        )
    }
}
