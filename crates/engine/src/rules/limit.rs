//! `max_calls` and `budget`. A count is a budget in which every call costs one.

use jiff::SignedDuration;
use rust_decimal::Decimal;
use smallvec::{SmallVec, smallvec};

use super::{
    key::{Key, KeyName, KeyNames},
    ledger::{Ledger, UNQUEUED},
    selector::{Pick, Selector},
    watch::{Breach, CallView, Ending, Evaluated, Watcher, without_history},
};
use crate::{
    decision::Outlook,
    expr::{Evaluator, Expr},
    json::{Json, Path, Text},
    meter::Halt,
    state::{
        CellKey, Cells, CellsMut, Slot, Total,
        key_text::{EVERY_KEY, format_1_spelling, loose},
        time,
    },
};

/// A maximum for the number of some calls, or for a sum over them.
pub(crate) struct Limit {
    pub(crate) counted: Selector,
    pub(crate) max: Decimal,
    /// `None` counts calls.
    pub(crate) sum: Option<Expr>,
    /// `None` counts identical calls.
    pub(crate) per: Option<KeyNames>,
    pub(crate) window: Option<SignedDuration>,
    pub(crate) global: bool,
    pub(crate) release_on_failure: bool,
    /// What is left is offered as a fix.
    pub(crate) clamps: bool,
}

/// What a call costs, and where that is charged.
struct Cost<'a> {
    ledger: Ledger<'a>,
    amount: Option<Decimal>,
}

impl Limit {
    /// Whether no call to `tool` can ever fit.
    pub(crate) fn forbids(&self, tool: &str) -> bool {
        self.sum.is_none()
            && self.max.is_zero()
            && self
                .counted
                .0
                .iter()
                .any(|choice| choice.when.is_none() && choice.tools.contains(tool))
    }

    fn ledger<'a>(&self, view: CallView<'a>, key: &Text) -> Ledger<'a> {
        Ledger {
            head: CellKey {
                global: self.global,
                ..view.cell(Slot::Main, key)
            },
            window: self.window,
            view,
        }
    }

    /// The call's key, or why it has none. `tool` is the call's tool as a value.
    fn key<'a>(&self, view: CallView<'a>, tool: &'a Json) -> Result<Key<'a>, Breach> {
        match (&self.per, &view.call.args) {
            (Some(names), _) => names.of(view).map_err(KeyName::lacking),
            (None, Some(args)) => Ok(smallvec![tool, args]),
            (None, None) => Err(Breach::LacksArgument(Path::new())),
        }
    }

    fn amount(&self, view: CallView) -> Result<Evaluated<Decimal>, Halt> {
        let Some(sum) = &self.sum else {
            return Ok(Ok(Decimal::ONE));
        };
        match without_history(Evaluator::new(view.call, view.meter).number(sum))? {
            Err(_) if view.is_planned => Ok(Ok(Decimal::ZERO)),
            amount => Ok(amount),
        }
    }

    pub(super) fn judge(&self, view: CallView, cells: &dyn Cells) -> Result<Option<Breach>, Halt> {
        let tool = Json::from(&view.call.tool);
        let key = match self.key(view, &tool) {
            Ok(key) => key,
            Err(breach) => return Ok(Some(breach)),
        };
        let amount = match self.amount(view)? {
            Ok(amount) => amount,
            Err(cause) => return Ok(Some(Breach::Evaluation(cause))),
        };
        if amount < Decimal::ZERO {
            return Ok(Some(Breach::Refused {
                message: "allows no negative amount".into(),
                outlook: Outlook::Correctable,
                clamp: None,
                retry_after: None,
            }));
        }

        let text = loose(&key);
        // Calls whose key was not known count against every key.
        let mut other_keys: SmallVec<[Text; 2]> = smallvec![EVERY_KEY];
        other_keys.extend(format_1_spelling(&key, &text));
        let mut elsewhere = Total::default();
        for other in &other_keys {
            elsewhere.absorb(&self.ledger(view, other).current(cells, |_| false)?);
        }
        let with_elsewhere = |own: &Total| {
            let mut used = elsewhere.clone();
            used.absorb(own);
            used
        };
        let has_room = |own: &Total| self.has_room(&with_elsewhere(own), amount);
        let own = self.ledger(view, &text).current(cells, has_room)?;
        if has_room(&own) {
            return Ok(None);
        }

        let used = with_elsewhere(&own);
        let mut left = None;
        if used.unknown == 0 {
            let excess = Total::sum(used.spent, -self.max);
            left = excess.map(|excess| (-excess).max(Decimal::ZERO).normalize());
        }
        let keys = [&text].into_iter().chain(&other_keys);
        let retry_after = self.seconds_until_room(view, keys, used, amount, cells)?;
        Ok(Some(self.refusal(left, retry_after)))
    }

    fn has_room(&self, used: &Total, amount: Decimal) -> bool {
        used.unknown == 0 && Total::sum(used.spent, amount).is_some_and(|total| total <= self.max)
    }

    /// How long until so much of what is `used` under `keys` has left the window that `amount` fits.
    /// `None` if waiting cannot help.
    fn seconds_until_room<'k>(
        &self,
        view: CallView,
        keys: impl Iterator<Item = &'k Text>,
        mut used: Total,
        amount: Decimal,
        cells: &dyn Cells,
    ) -> Result<Option<usize>, Halt> {
        const MICROS_PER_SECOND: u64 = 1_000_000;
        if self.window.is_none() || amount > self.max {
            return Ok(None);
        }
        let has_room = |used: &Total| self.has_room(used, amount);
        let mut room_at = None;
        for key in keys {
            room_at = room_at.max(
                self.ledger(view, key)
                    .pass_until(&mut used, cells, has_room)?,
            );
        }
        Ok(match room_at.zip(time::of(view.call)) {
            Some((then, now)) if has_room(&used) => {
                usize::try_from(then.abs_diff(now).div_ceil(MICROS_PER_SECOND)).ok()
            }
            _ => None,
        })
    }

    /// `left` is `None` if it is not known.
    fn refusal(&self, left: Option<Decimal>, retry_after: Option<usize>) -> Breach {
        let max = self.max.normalize();
        let mut extent = match &self.per {
            Some(per) => per.phrase("per"),
            None => " with the same arguments".into(),
        };
        let mut outlook = Outlook::Never;
        if let Some(window) = self.window {
            extent += &format!(" in {window:#}");
            outlook = Outlook::Later;
        }
        let mut clamp = None;
        let message = match (&self.sum, left) {
            (None, _) => {
                let calls = if max == Decimal::ONE { "call" } else { "calls" };
                format!("allows at most {max} {calls} to {}{extent}", self.counted)
            }
            (Some(_), None) => {
                "cannot tell what is left, since the amount of an earlier call is not known".into()
            }
            (Some(sum), Some(left)) => {
                if !left.is_zero() {
                    outlook = Outlook::Correctable;
                    if self.clamps {
                        clamp = sum.path.clone().map(|path| (path, left));
                    }
                }
                let sum = &sum.source;
                format!("allows {sum} to add up to {max}{extent}, and {left} is left")
            }
        };
        Breach::Refused {
            message,
            outlook,
            clamp,
            retry_after,
        }
    }

    /// `None` for a call that the limit does not count.
    fn cost<'a>(&self, view: CallView<'a>) -> Result<Option<Cost<'a>>, Halt> {
        let pick = self.counted.pick_hoping(view, Pick::No)?;
        if pick == Pick::No {
            return Ok(None);
        }
        let each = self.amount(view)?.ok();
        let amount = each.and_then(|each| each.max(Decimal::ZERO).checked_mul(view.times.into()));
        let is_dated = self.window.is_none() || view.call.time.is_some() || view.is_planned;
        let tool = Json::from(&view.call.tool);
        let key = match self.key(view, &tool) {
            Ok(key) if pick == Pick::Yes && amount.is_some() && is_dated => loose(&key),
            _ => EVERY_KEY,
        };
        Ok(Some(Cost {
            ledger: self.ledger(view, &key),
            amount,
        }))
    }
}

impl Watcher for Limit {
    fn begin(&self, view: CallView, cells: &mut dyn CellsMut) -> Result<u64, Halt> {
        match self.cost(view)? {
            Some(cost) => cost.ledger.charge(cost.amount, cells),
            None => Ok(UNQUEUED),
        }
    }

    fn end(
        &self,
        view: CallView,
        stamp: u64,
        ending: &Ending,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        let is_released = match ending {
            Ending::Withdrawn => true,
            Ending::Failed => self.release_on_failure,
            _ => false,
        };
        if is_released && let Some(cost) = self.cost(view)? {
            cost.ledger.release(stamp, cost.amount, cells)?;
        }
        Ok(())
    }
}
