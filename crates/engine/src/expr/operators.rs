//! Arithmetic, comparison, `in` and indexing.

use std::cmp::Ordering;

use rust_decimal::{Decimal, RoundingStrategy};

use super::{Evaluator, Stop, Value};
use crate::{json::MAX_DEPTH, names::brief};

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

/// `Decimal` sometimes holds a 29th digit, which would make results depend on their leading digits.
fn to_28_digits(number: Decimal) -> Option<Decimal> {
    if number.mantissa().unsigned_abs() < 10u128.pow(28) {
        return Some(number);
    }
    Some(number.round_dp_with_strategy(
        number.scale().checked_sub(1)?,
        RoundingStrategy::MidpointNearestEven,
    ))
}

impl Evaluator<'_> {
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
        use Operator::{Add, Divide, Multiply, Remainder, Subtract};
        let result = match (operator, left, right) {
            (Divide | Remainder, Value::Number(_), Value::Number(b)) if b.is_zero() => {
                return Err(Stop::error("division by zero"));
            }
            (_, Value::Number(a), Value::Number(b)) => match operator {
                Add => a.checked_add(*b),
                Subtract => a.checked_sub(*b),
                Multiply => a.checked_mul(*b),
                Divide => a.checked_div(*b),
                _ => a.checked_rem(*b),
            }
            .and_then(to_28_digits)
            .map(Value::Number),
            (Add, Value::String(a), Value::String(b)) => {
                self.spend((a.len() + b.len()) / 16)?;
                Some(Value::String([a.as_str(), b].concat().into()))
            }
            (Add, Value::List(_), Value::List(_)) => Some(Value::list(
                [self.items(left)?, self.items(right)?].concat(),
            )),
            (Add, Value::Time(time), Value::Duration(span))
            | (Add, Value::Duration(span), Value::Time(time)) => {
                time.checked_add(*span).ok().map(Value::Time)
            }
            (Add, Value::Duration(a), Value::Duration(b)) => a.checked_add(*b).map(Value::Duration),
            (Subtract, Value::Time(time), Value::Duration(span)) => {
                time.checked_sub(*span).ok().map(Value::Time)
            }
            (Subtract, Value::Time(a), Value::Time(b)) => {
                Some(Value::Duration(a.duration_since(*b)))
            }
            (Subtract, Value::Duration(a), Value::Duration(b)) => {
                a.checked_sub(*b).map(Value::Duration)
            }
            _ => {
                return Err(mismatch(
                    &format!("{operator:?}").to_lowercase(),
                    left,
                    right,
                ));
            }
        };
        result.ok_or_else(overflow)
    }

    pub(super) fn order(&mut self, left: &Value, right: &Value) -> Result<Ordering, Stop> {
        Ok(match (left, right) {
            (Value::Number(a), Value::Number(b)) => a.cmp(b),
            (Value::String(a), Value::String(b)) => {
                self.spend(a.len().min(b.len()) / 64).map(|()| a.cmp(b))?
            }
            (Value::Bool(a), Value::Bool(b)) => a.cmp(b),
            (Value::Time(a), Value::Time(b)) => a.cmp(b),
            (Value::Duration(a), Value::Duration(b)) => a.cmp(b),
            _ => return Err(mismatch("compare", left, right)),
        })
    }

    pub(super) fn equal(
        &mut self,
        left: &Value,
        right: &Value,
        depth: usize,
    ) -> Result<bool, Stop> {
        self.spend(1)?;
        match (left, right) {
            _ if depth > 2 * MAX_DEPTH => Err(Stop::error("a value is nested too deeply")),
            (Value::Null, other) | (other, Value::Null) => Ok(matches!(other, Value::Null)),
            (Value::Type(a), Value::Type(b)) => Ok(a == b),
            (Value::List(a), Value::List(b)) => {
                for index in 0..if a.len() == b.len() { a.len() } else { 0 } {
                    let (a, b) = (self.item(a, index)?, self.item(b, index)?);
                    if !self.equal(&a, &b, depth + 1)? {
                        return Ok(false);
                    }
                }
                Ok(a.len() == b.len())
            }
            (Value::Map(a), Value::Map(b)) if a.len() != b.len() => Ok(false),
            (Value::Map(a), Value::Map(b)) => {
                for key in self.items(&Value::List(a.keys()))? {
                    let (Some(a), Some(b)) = (self.member(a, &key)?, self.member(b, &key)?) else {
                        return Ok(false);
                    };
                    if !self.equal(&a, &b, depth + 1)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            _ => Ok(self.order(left, right)?.is_eq()),
        }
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
