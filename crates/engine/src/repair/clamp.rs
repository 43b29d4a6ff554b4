//! The allowed number nearest to one that is not.

use rust_decimal::Decimal;

use crate::{
    json::{Json, Number},
    schema::{Bound, Cursor, Mode, Site, Types},
};

pub(super) fn nearest<'p>(site: &Site<'p>, objector: Cursor<'p>, value: &Number) -> Option<Json> {
    let site = site.choosing(objector);
    // A limit whose own entry gave no consent is never a place to move to.
    let consenting = site
        .cursors
        .iter()
        .filter(|it| it.certain && it.mode == Mode::Clamp);
    let bounds: Vec<&Bound> = consenting
        .filter_map(|it| it.shape.extras.as_ref())
        .flat_map(|it| &it.bounds)
        .collect();
    let admitted = |number: &Number| bounds.iter().all(|bound| bound.admits(number));
    let broken = bounds.iter().filter(|bound| !bound.admits(value));
    let tightest = broken.max_by(|a, b| {
        if a.upper {
            b.limit.compare(&a.limit)
        } else {
            a.limit.compare(&b.limit)
        }
    });
    let target = tightest.map_or(value, |bound| &bound.limit);
    let Some(step) = step(&site)? else {
        return (tightest.is_some() && admitted(target)).then(|| Json::Number(target.clone()));
    };
    let target = target.to_decimal()?;
    let anchor = target.checked_sub(target.checked_rem(step)?)?;
    let around = [
        anchor.checked_sub(step),
        Some(anchor),
        anchor.checked_add(step),
    ]
    .into_iter()
    .flatten();
    let mut allowed: Vec<_> = around
        .filter(|it| Json::from(*it).as_number().is_some_and(admitted))
        .collect();
    let distance = |it: &Decimal| it.checked_sub(target).map_or(Decimal::MAX, |it| it.abs());
    allowed.sort_by_key(distance);
    match allowed.as_slice() {
        [first, second, ..] if distance(first) == distance(second) => None,
        _ => allowed.first().copied().map(Json::from),
    }
}

/// The greatest number up to `amount` that is whole, or a multiple, where the schemas want one.
pub(crate) fn round_down(site: &Site, amount: Decimal) -> Decimal {
    step(site)
        .flatten()
        .and_then(|step| amount.checked_sub(amount.checked_rem(step)?))
        .unwrap_or(amount)
}

/// What every allowed value is a multiple of, if anything. The outer `None` is an overflow.
fn step(site: &Site) -> Option<Option<Decimal>> {
    let mut common: Option<Decimal> = None;
    for shape in site
        .cursors
        .iter()
        .filter(|it| it.certain && it.mode != Mode::Warn)
        .map(|it| it.shape)
    {
        let whole = shape
            .types
            .is_some_and(|it| it.includes(Types::INTEGER) && !it.includes(Types::NUMBER));
        let divisor = shape
            .extras
            .as_ref()
            .and_then(|it| it.multiple_of.as_ref())
            .map(Number::to_decimal);
        for step in divisor
            .into_iter()
            .chain(whole.then_some(Some(Decimal::ONE)))
        {
            common = Some(least_common_multiple(common.or(step)?, step?)?);
        }
    }
    Some(common)
}

fn least_common_multiple(a: Decimal, b: Decimal) -> Option<Decimal> {
    let (mut divisor, mut rest) = (a, b);
    while !rest.is_zero() {
        (divisor, rest) = (rest, divisor.checked_rem(rest)?);
    }
    a.checked_div(divisor)?.checked_mul(b)
}
