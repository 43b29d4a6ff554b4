//! Arithmetic, comparison, `in` and indexing.
//!
//! Comparing values of two types is an error and not `false`, so that `"5"` in place of `5` cannot
//! slip past a check. Only null may be tested for equality with anything.

use std::cmp::Ordering;

use rust_decimal::{Decimal, RoundingStrategy};

use super::{
    Evaluator, Stop, Value,
    value::{List, Map},
};
use crate::{json::MAX_DEPTH, names::brief};

/// An operator between two values. Messages name the arithmetic ones by their variants' names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    Index,
}

/// What it costs to compare two texts.
fn comparison_steps(left: &str, right: &str) -> usize {
    left.len().min(right.len()) / 64
}

fn mismatch(action: &str, left: &Value, right: &Value) -> Stop {
    Stop::error(format!(
        "cannot {action} a {} and a {}",
        left.type_name(),
        right.type_name()
    ))
}

fn overflow() -> Stop {
    Stop::error("a result is out of range")
}

/// Rounds to 28 digits. `Decimal` sometimes holds a 29th, which would make the precision of a
/// result depend on its leading digits.
fn to_28_digits(number: Decimal) -> Option<Decimal> {
    if number.mantissa().unsigned_abs() < 10u128.pow(28) {
        return Some(number);
    }
    Some(number.round_dp_with_strategy(
        number.scale().checked_sub(1)?,
        RoundingStrategy::MidpointNearestEven,
    ))
}

fn calculate_numbers(operator: Operator, left: Decimal, right: Decimal) -> Result<Decimal, Stop> {
    let result = match operator {
        Operator::Divide | Operator::Remainder if right.is_zero() => {
            return Err(Stop::error("division by zero"));
        }
        Operator::Add => left.checked_add(right),
        Operator::Subtract => left.checked_sub(right),
        Operator::Multiply => left.checked_mul(right),
        Operator::Divide => left.checked_div(right),
        _ => left.checked_rem(right),
    };
    result.and_then(to_28_digits).ok_or_else(overflow)
}

/// Arithmetic on times and durations, which is all that is left once other types are dealt with.
fn calculate_times(operator: Operator, left: &Value, right: &Value) -> Result<Value, Stop> {
    use Operator::{Add, Subtract};
    use Value::{Duration, Time};
    let result = match (operator, left, right) {
        (Add, Time(time), Duration(span)) | (Add, Duration(span), Time(time)) => {
            time.checked_add(*span).map(Time)
        }
        (Add, Duration(left), Duration(right)) => left.checked_add(*right).map(Duration),
        (Subtract, Time(time), Duration(span)) => time.checked_sub(*span).map(Time),
        (Subtract, Time(left), Time(right)) => Some(Duration(left.since(*right))),
        (Subtract, Duration(left), Duration(right)) => left.checked_sub(*right).map(Duration),
        _ => {
            let action = format!("{operator:?}").to_lowercase();
            return Err(mismatch(&action, left, right));
        }
    };
    result.ok_or_else(overflow)
}

impl Evaluator<'_> {
    /// The value of `left operator right`.
    pub(super) fn operate(
        &mut self,
        operator: Operator,
        left: &Value,
        right: &Value,
    ) -> Result<Value, Stop> {
        Ok(Value::Bool(match operator {
            Operator::Equal => self.equal(left, right, 0)?,
            Operator::NotEqual => !self.equal(left, right, 0)?,
            Operator::Less => self.order(left, right)?.is_lt(),
            Operator::LessOrEqual => self.order(left, right)?.is_le(),
            Operator::Greater => self.order(left, right)?.is_gt(),
            Operator::GreaterOrEqual => self.order(left, right)?.is_ge(),
            Operator::In => self.is_in(left, right)?,
            Operator::Index => return self.index(left, right),
            _ => return self.calculate(operator, left, right),
        }))
    }

    fn calculate(
        &mut self,
        operator: Operator,
        left: &Value,
        right: &Value,
    ) -> Result<Value, Stop> {
        match (operator, left, right) {
            (_, Value::Number(left), Value::Number(right)) => {
                calculate_numbers(operator, *left, *right).map(Value::Number)
            }
            (Operator::Add, Value::String(left), Value::String(right)) => {
                self.spend((left.len() + right.len()) / 16)?;
                Ok(Value::String([left.as_str(), right].concat().into()))
            }
            (Operator::Add, Value::List(_), Value::List(_)) => {
                let both = [self.items(left)?, self.items(right)?];
                Ok(Value::list(both.concat()))
            }
            _ => calculate_times(operator, left, right),
        }
    }

    /// The order of two scalars of the same type.
    pub(super) fn order(&mut self, left: &Value, right: &Value) -> Result<Ordering, Stop> {
        Ok(match (left, right) {
            (Value::Number(left), Value::Number(right)) => left.cmp(right),
            (Value::String(left), Value::String(right)) => {
                self.spend(comparison_steps(left, right))?;
                left.cmp(right)
            }
            (Value::Bool(left), Value::Bool(right)) => left.cmp(right),
            (Value::Time(left), Value::Time(right)) => left.cmp(right),
            (Value::Duration(left), Value::Duration(right)) => left.cmp(right),
            _ => return Err(mismatch("compare", left, right)),
        })
    }

    /// Whether two values are equal. `depth` counts the lists and maps that they lie in.
    pub(super) fn equal(
        &mut self,
        left: &Value,
        right: &Value,
        depth: usize,
    ) -> Result<bool, Stop> {
        self.spend(1)?;
        if depth > 2 * MAX_DEPTH {
            return Err(Stop::error("a value is nested too deeply"));
        }
        match (left, right) {
            (Value::Null, other) | (other, Value::Null) => Ok(matches!(other, Value::Null)),
            // Unlike `order`, this need not read texts whose lengths differ.
            (Value::String(left), Value::String(right)) => {
                self.spend(comparison_steps(left, right))?;
                Ok(left == right)
            }
            (Value::Type(left), Value::Type(right)) => Ok(left == right),
            (Value::List(left), Value::List(right)) => self.lists_equal(left, right, depth),
            (Value::Map(left), Value::Map(right)) => self.maps_equal(left, right, depth),
            _ => Ok(self.order(left, right)?.is_eq()),
        }
    }

    fn lists_equal(&mut self, left: &List, right: &List, depth: usize) -> Result<bool, Stop> {
        if left.len() != right.len() {
            return Ok(false);
        }
        for index in 0..left.len() {
            let left_item = self.item(left, index)?;
            let right_item = self.item(right, index)?;
            if !self.equal(&left_item, &right_item, depth + 1)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn maps_equal(&mut self, left: &Map, right: &Map, depth: usize) -> Result<bool, Stop> {
        if left.len() != right.len() {
            return Ok(false);
        }
        for key in self.items(&Value::List(left.keys()))? {
            let left_value = self.member(left, &key)?;
            let right_value = self.member(right, &key)?;
            let (Some(left_value), Some(right_value)) = (left_value, right_value) else {
                return Ok(false);
            };
            if !self.equal(&left_value, &right_value, depth + 1)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn is_in(&mut self, needle: &Value, haystack: &Value) -> Result<bool, Stop> {
        match haystack {
            Value::Map(_) if matches!(needle, Value::Null) => Ok(false),
            Value::Map(map) => Ok(self.member(map, needle)?.is_some()),
            Value::List(list) => {
                for index in 0..list.len() {
                    let item = self.item(list, index)?;
                    if self.equal(needle, &item, 0)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            other => Err(other.unexpected("list or map after `in`")),
        }
    }

    fn index(&mut self, container: &Value, key: &Value) -> Result<Value, Stop> {
        match container {
            Value::List(list) => self.item(list, key.as_index()?),
            Value::Map(map) => match self.member(map, key)? {
                Some(value) => Ok(value),
                None => Err(Stop::error(format!(
                    "there is no key `{}`",
                    brief(&key.to_text()?)
                ))),
            },
            other => Err(other.unexpected("list or map")),
        }
    }
}
