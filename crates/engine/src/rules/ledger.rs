//! The charges to one key of a limit.
//!
//! A ledger is a [`Total`]. Under a window it also queues each [`Charge`] in a cell of its own, so
//! that the charge can leave the total when its time has passed. Old charges leave a few at a time
//! as new ones come, so no single call pays for a long silence. A replay has no clock by which
//! charges could leave, and keeps them as `DatedCharges`.

use jiff::SignedDuration;
use rust_decimal::Decimal;

use super::watch::CallView;
use crate::{
    meter::Halt,
    state::{
        CellKey, Cells, CellsMut, Charge, Slot, Stored, Total,
        dated_charges::Reply,
        load, load_ahead,
        time::{self, Micros},
    },
};

/// The stamp of a charge that is not in the queue.
pub(super) const UNQUEUED: u64 = u64::MAX;
/// The same, where its amount was not known.
const UNQUEUED_UNKNOWN: u64 = u64::MAX - 1;

const DROPPED_PER_CALL: u64 = 4;
/// Most calls need no more than the oldest few charges. One that does fetches this many at once.
const MANY_CHARGES: u64 = 1 << 16;
/// Clocks of replicas differ a little. A charge this far out of order just counts a moment longer.
const SKEW: Micros = 1_000_000;

/// The ledger under `head`, as the call in `view` sees it.
pub(super) struct Ledger<'a> {
    pub(super) head: CellKey,
    pub(super) window: Option<SignedDuration>,
    pub(super) view: CallView<'a>,
}

impl Ledger<'_> {
    fn place(&self, index: u64) -> CellKey {
        self.head.in_slot(Slot::Item(index))
    }

    /// The window and the call's time, if charges can pass.
    fn timing(&self) -> Option<(SignedDuration, Micros)> {
        self.window.zip(time::of(self.view.call))
    }

    /// The stored total, with every charge that counts for this call and maybe some that do not.
    fn total(&self, cells: &dyn Cells) -> Result<Total, Halt> {
        Ok(load(cells, &self.head)?.unwrap_or_default())
    }

    /// The total without the charges that have passed. It stops taking them out once `suffices`.
    pub(super) fn current(
        &self,
        cells: &dyn Cells,
        suffices: impl Fn(&Total) -> bool,
    ) -> Result<Total, Halt> {
        let mut total = self.total(cells)?;
        let Some((window, now)) = self.timing() else {
            return Ok(total);
        };
        let replayed = std::mem::take(&mut total.replayed);
        replayed.walk(time::counting_since(window, now), &mut |batch| {
            self.view.meter.spend(4)?;
            total.charge_all(batch.sum);
            Ok(Reply::Taken)
        })?;
        for index in total.first..total.next {
            self.view.meter.spend(16)?;
            if suffices(&total) {
                break;
            }
            match self.charge_at(index, &total, cells)? {
                Some(charge) if !time::counts(window, charge.time, now) => {
                    total.release(charge.amount)
                }
                Some(_) if index >= total.unordered_until => break,
                _ => {}
            }
        }
        Ok(total)
    }

    /// Takes this ledger's charges out of `total`, oldest first, until that `suffices`. Gives the
    /// time at which the last of those will have passed.
    pub(super) fn pass_until(
        &self,
        total: &mut Total,
        cells: &dyn Cells,
        suffices: impl Fn(&Total) -> bool,
    ) -> Result<Option<Micros>, Halt> {
        let Some((window, now)) = self.timing() else {
            return Ok(None);
        };
        let own = self.total(cells)?;
        let mut passed_at = None;
        own.replayed
            .walk(time::counting_since(window, now), &mut |batch| {
                self.view.meter.spend(4)?;
                if suffices(total) {
                    return Ok(Reply::Stop);
                }
                let mut left = total.clone();
                left.release_all(batch.sum);
                if suffices(&left) && !batch.is_single {
                    return Ok(Reply::TooMany);
                }
                *total = left;
                passed_at = Some(time::after(batch.latest, window));
                Ok(Reply::Taken)
            })?;
        for index in own.first..own.next {
            self.view.meter.spend(16)?;
            if suffices(total) {
                break;
            }
            if let Some(charge) = self.charge_at(index, &own, cells)?
                && time::counts(window, charge.time, now)
            {
                total.release(charge.amount);
                passed_at = passed_at.max(Some(time::after(charge.time, window)));
            }
        }
        Ok(passed_at)
    }

    /// The charge at `index`, for a reader that goes through the queue of `total` in order.
    fn charge_at(
        &self,
        index: u64,
        total: &Total,
        cells: &dyn Cells,
    ) -> Result<Option<Charge>, Halt> {
        let wanted = if index == total.first {
            DROPPED_PER_CALL
        } else {
            MANY_CHARGES
        };
        load_ahead(
            cells,
            &self.place(index),
            wanted.min(total.next - index - 1),
        )
    }

    /// Charges `amount`, which is `None` if it is not known. Gives the stamp for `release`.
    pub(super) fn charge(
        &self,
        amount: Option<Decimal>,
        cells: &mut dyn CellsMut,
    ) -> Result<u64, Halt> {
        let mut total = self.total(cells)?;
        let stamp = match (self.timing(), self.view.host_time) {
            (Some((window, now)), Some(host_time)) => {
                let amount = total.charge(amount);
                self.drop_passed(&mut total, window, host_time, cells)?;
                self.enqueue(&mut total, amount, window, now, cells)
            }
            // Only a replay and a plan have no clock.
            (Some((_, now)), None) => {
                let number = total.replayed.len();
                total.replayed = total.replayed.with((now, number), amount);
                number
            }
            (None, _) => match total.charge(amount) {
                Some(_) => UNQUEUED,
                None => UNQUEUED_UNKNOWN,
            },
        };
        cells.put(self.head.clone(), Some(total.into_cell()));
        Ok(stamp)
    }

    fn drop_passed(
        &self,
        total: &mut Total,
        window: SignedDuration,
        now: Micros,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        let end = total.next.min(total.first + DROPPED_PER_CALL);
        for index in total.first..end {
            match load_ahead::<Charge>(cells, &self.place(index), end - index - 1)? {
                Some(charge) if time::counts(window, charge.time, now) => break,
                Some(charge) => total.release(charge.amount),
                None => {}
            }
            cells.put(self.place(index), None);
            total.first = index + 1;
        }
        Ok(())
    }

    /// Gives the charge's place in the queue.
    fn enqueue(
        &self,
        total: &mut Total,
        amount: Option<Decimal>,
        window: SignedDuration,
        time: Micros,
        cells: &mut dyn CellsMut,
    ) -> u64 {
        let index = total.next;
        let latest = total.latest.unwrap_or(time).max(time);
        if time < latest - SKEW {
            total.unordered_until = index;
        }
        total.next += 1;
        total.latest = Some(latest);
        total.expires = Some(time::after(latest, window));
        let charge = Charge { time, amount };
        cells.put(self.place(index), Some(charge.into_cell()));
        index
    }

    /// Takes back the charge of `amount` that got this `stamp`.
    pub(super) fn release(
        &self,
        stamp: u64,
        amount: Option<Decimal>,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        let Some(mut total) = load::<Total>(cells, &self.head)? else {
            return Ok(());
        };
        match stamp {
            UNQUEUED => total.release(amount),
            UNQUEUED_UNKNOWN => total.release(None),
            number if self.view.host_time.is_none() => {
                let place = (time::of(self.view.call).unwrap_or_default(), number);
                if total.replayed.contains(place) {
                    total.replayed = total.replayed.with(place, Some(Decimal::ZERO));
                }
            }
            index => {
                // If the ledger expired while the call ran, the place may be another call's by now.
                let is_own = |charge: &Charge| Some(charge.time) == time::of(self.view.call);
                let Some(mut charge) = load(cells, &self.place(index))?.filter(is_own) else {
                    return Ok(());
                };
                if index >= total.first {
                    total.release(charge.amount);
                }
                charge.amount = Some(Decimal::ZERO);
                cells.put(self.place(index), Some(charge.into_cell()));
            }
        }
        cells.put(self.head.clone(), Some(total.into_cell()));
        Ok(())
    }
}
