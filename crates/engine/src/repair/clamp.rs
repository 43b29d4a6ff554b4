//! Finds the allowed number nearest to one that is not.
//!
//! The arithmetic is decimal, so that a multiple of `0.01` comes out exact.

use std::cmp::Ordering;

use rust_decimal::Decimal;

use crate::{
    json::{Json, Number},
    schema::{Bound, Cursor, Mode, Site, Types},
};

/// A number does not fit a [`Decimal`].
struct Overflow;

/// The allowed number nearest to `value`, to which the subschema `objector` objects.
///
/// Returns `None` if there is no such number, or if two are equally near.
pub(super) fn nearest<'p>(site: &Site<'p>, objector: Cursor<'p>, value: &Number) -> Option<Json> {
    let site = site.choosing(objector);
    // A value is never moved to a limit whose own entry gave no consent.
    let bounds: Vec<&Bound> = site
        .cursors
        .iter()
        .filter(|cursor| cursor.certain && cursor.mode == Mode::Clamp)
        .filter_map(|cursor| cursor.shape.extras.as_ref())
        .flat_map(|extras| &extras.bounds)
        .collect();
    let is_allowed = |number: &Number| bounds.iter().all(|bound| bound.admits(number));
    let broken = bounds.iter().filter(|bound| !bound.admits(value));
    let tightest = broken.max_by(|a, b| compare_tightness(a, b));
    let limit = tightest.map(|bound| &bound.limit);

    match (required_divisor(&site).ok()?, limit) {
        (Some(divisor), _) => {
            let target = limit.unwrap_or(value).to_decimal()?;
            nearest_multiple(target, divisor, is_allowed)
        }
        (None, Some(limit)) if is_allowed(limit) => Some(Json::Number(limit.clone())),
        (None, _) => None,
    }
}

/// Of two maximums the lower is the tighter, and of two minimums the higher.
fn compare_tightness(a: &Bound, b: &Bound) -> Ordering {
    if a.upper {
        b.limit.compare(&a.limit)
    } else {
        a.limit.compare(&b.limit)
    }
}

/// The allowed multiple of `divisor` next to `target`, unless two are equally near.
fn nearest_multiple(
    target: Decimal,
    divisor: Decimal,
    is_allowed: impl Fn(&Number) -> bool,
) -> Option<Json> {
    let middle = multiple_toward_zero(target, divisor)?;
    let below = middle.checked_sub(divisor);
    let above = middle.checked_add(divisor);
    let mut allowed: Vec<Decimal> = [below, Some(middle), above]
        .into_iter()
        .flatten()
        .filter(|multiple| Json::from(*multiple).as_number().is_some_and(&is_allowed))
        .collect();
    let distance = |multiple: &Decimal| match multiple.checked_sub(target) {
        Some(difference) => difference.abs(),
        None => Decimal::MAX,
    };
    allowed.sort_by_key(distance);
    match allowed.as_slice() {
        [first, second, ..] if distance(first) == distance(second) => None,
        _ => allowed.first().copied().map(Json::from),
    }
}

/// The greatest number up to `amount` that is whole, or a multiple, where the schemas want one.
pub(crate) fn round_down(site: &Site, amount: Decimal) -> Decimal {
    let Ok(Some(divisor)) = required_divisor(site) else {
        return amount;
    };
    multiple_toward_zero(amount, divisor).unwrap_or(amount)
}

fn multiple_toward_zero(number: Decimal, divisor: Decimal) -> Option<Decimal> {
    number.checked_sub(number.checked_rem(divisor)?)
}

/// What every allowed value is a multiple of, because of `multipleOf` or `type: integer`.
fn required_divisor(site: &Site) -> Result<Option<Decimal>, Overflow> {
    let mut common: Option<Decimal> = None;
    for cursor in site.judging() {
        if !cursor.certain || cursor.only_warns() {
            continue;
        }
        if let Some(extras) = &cursor.shape.extras
            && let Some(divisor) = &extras.multiple_of
        {
            let divisor = divisor.to_decimal().ok_or(Overflow)?;
            common = Some(combine(common, divisor)?);
        }
        if let Some(types) = cursor.shape.types
            && types.includes(Types::INTEGER)
            && !types.includes(Types::NUMBER)
        {
            common = Some(combine(common, Decimal::ONE)?);
        }
    }
    Ok(common)
}

/// The divisor that satisfies both the divisors found so far and one more.
fn combine(so_far: Option<Decimal>, divisor: Decimal) -> Result<Decimal, Overflow> {
    least_common_multiple(so_far.unwrap_or(divisor), divisor).ok_or(Overflow)
}

fn least_common_multiple(a: Decimal, b: Decimal) -> Option<Decimal> {
    // Euclid's algorithm leaves the greatest common divisor in `divisor`.
    let mut divisor = a;
    let mut rest = b;
    while !rest.is_zero() {
        (divisor, rest) = (rest, divisor.checked_rem(rest)?);
    }
    a.checked_div(divisor)?.checked_mul(b)
}
