//! The built-in functions. `x.f(y)` and `f(x, y)` are the same call.

use jiff::{SignedDuration, Span, SpanRelativeTo};
use rust_decimal::Decimal;

use super::{Evaluator, FUNCTIONS, Function, Operator, Stop, Value};
use crate::{json::Number, names::brief};

pub(crate) fn compile_pattern(pattern: &str) -> Result<regex::Regex, String> {
    regex::Regex::new(pattern).map_err(|error| {
        format!(
            "not a valid pattern: {}",
            error.to_string().lines().last().unwrap_or("")
        )
    })
}

/// As in `90s`, `1h30m` or `7d`.
pub(crate) fn duration(text: &str) -> Option<SignedDuration> {
    text.parse::<Span>()
        .ok()?
        .to_duration(SpanRelativeTo::days_are_24_hours())
        .ok()
}

impl Evaluator<'_> {
    pub(super) fn apply(&mut self, function: Function, arguments: &[Value]) -> Result<Value, Stop> {
        use Function as F;
        let text_of = |it: &Value| {
            if let Value::String(text) = it {
                text.len()
            } else {
                0
            }
        };
        if !matches!(function, F::Type | F::StartsWith | F::EndsWith) {
            self.spend(arguments.iter().map(text_of).sum::<usize>() / 16)?;
        }
        let text = |text: &str| Value::String(text.into());
        let unreadable =
            |text: &str, kind: &str| Stop::error(format!("`{}` is not {kind}", brief(text)));
        Ok(match (function, arguments) {
            (F::Type, [value]) => Value::Type(value.type_name()),
            (F::Size, [Value::String(it)]) => Value::Number(it.chars().count().into()),
            (F::Size, [Value::List(it)]) => Value::Number(it.len().into()),
            (F::Size, [Value::Map(it)]) => Value::Number(it.len().into()),
            (F::Negate, [Value::Number(it)]) => Value::Number(-*it),
            (F::Contains, [Value::String(it), Value::String(part)]) => {
                Value::Bool(it.contains(part.as_str()))
            }
            (F::StartsWith, [Value::String(it), Value::String(part)]) => {
                Value::Bool(it.starts_with(part.as_str()))
            }
            (F::EndsWith, [Value::String(it), Value::String(part)]) => {
                Value::Bool(it.ends_with(part.as_str()))
            }
            (F::Matches, [Value::String(it), Value::String(pattern)]) => {
                self.spend(10_000)?;
                Value::Bool(compile_pattern(pattern).map_err(Stop::error)?.is_match(it))
            }
            (F::LowerAscii, [Value::String(it)]) => text(&it.to_ascii_lowercase()),
            (F::UpperAscii, [Value::String(it)]) => text(&it.to_ascii_uppercase()),
            (F::Trim, [Value::String(it)]) => text(it.trim()),
            (F::Split, [Value::String(it), Value::String(by)]) => {
                let parts = || {
                    it.split(by.as_str())
                        .filter(|part| !by.is_empty() || !part.is_empty())
                };
                self.spend(parts().count())?;
                Value::list(parts().map(text).collect())
            }
            (F::Substring, [Value::String(it), start, end @ ..]) => {
                let (start, len) = (start.as_index()?, it.chars().count());
                let end = end.first().map_or(Ok(len), Value::as_index)?;
                if start > end || end > len {
                    return Err(Stop::error(format!(
                        "{start} to {end} is not within a string of {len}"
                    )));
                }
                Value::String(it.chars().take(end).skip(start).collect())
            }
            (F::Join, [list, by @ ..]) => {
                let (items, by) = (self.items(list)?, by.first().map_or(Ok(""), Value::as_str)?);
                self.spend(items.iter().map(|it| text_of(it) + by.len()).sum::<usize>() / 16)?;
                text(
                    &items
                        .iter()
                        .map(Value::as_str)
                        .collect::<Result<Vec<_>, _>>()?
                        .join(by),
                )
            }
            (F::Flatten, [list, levels @ ..]) => {
                self.flatten(list, levels.first().map_or(Ok(1), Value::as_index)?)?
            }
            (F::Range, [count]) => {
                self.spend(count.as_index()?.saturating_mul(2))?;
                Value::list(
                    (0..count.as_index()?)
                        .map(|it| Value::Number(it.into()))
                        .collect(),
                )
            }
            (F::Sum, [list]) => self
                .items(list)?
                .iter()
                .try_fold(Value::Number(Decimal::ZERO), |sum, it| {
                    self.operate(Operator::Add, &sum, it)
                })?,
            (F::Min | F::Max, _) => self.extreme(function == F::Max, arguments)?,
            (F::String, [value]) => Value::String(value.to_text()?),
            (F::Int, [Value::Number(it)]) => Value::Number(it.trunc()),
            (F::Int, [Value::Time(it)]) => Value::Number(it.as_second().into()),
            (F::Int, [Value::String(it)]) => Value::Number(
                it.parse::<i64>()
                    .map_err(|_| unreadable(it, "an integer"))?
                    .into(),
            ),
            (F::Double, [Value::String(it)]) => Value::Number(
                Number::parse(it)
                    .and_then(|it| it.to_decimal())
                    .ok_or_else(|| unreadable(it, "a number"))?,
            ),
            (F::Timestamp, [Value::String(it)]) => {
                Value::Time(it.parse().map_err(|_| unreadable(it, "an RFC 3339 time"))?)
            }
            (F::Timestamp, [Value::Number(it)]) => {
                let time = i64::try_from(*it)
                    .ok()
                    .and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
                Value::Time(time.ok_or_else(|| Stop::error("a time is out of range"))?)
            }
            (F::Duration, [Value::String(it)]) => {
                Value::Duration(duration(it).ok_or_else(|| unreadable(it, "a duration"))?)
            }
            (F::Double, [same @ Value::Number(_)])
            | (F::Timestamp, [same @ Value::Time(_)])
            | (F::Duration, [same @ Value::Duration(_)]) => same.clone(),
            _ => {
                let name = FUNCTIONS
                    .iter()
                    .find(|(_, it, _)| *it == function)
                    .map_or("", |(name, ..)| name.trim_end_matches('_'));
                let types: Vec<_> = arguments.iter().map(Value::type_name).collect();
                return Err(Stop::error(format!(
                    "`{name}` does not take ({})",
                    types.join(", ")
                )));
            }
        })
    }

    fn flatten(&mut self, list: &Value, levels: usize) -> Result<Value, Stop> {
        let mut items = self.items(list)?;
        for _ in 0..levels {
            self.spend(1 + items.len())?;
            for item in std::mem::take(&mut items) {
                match item {
                    Value::List(_) => items.extend(self.items(&item)?),
                    other => items.push(other),
                }
            }
        }
        Ok(Value::list(items))
    }

    fn extreme(&mut self, greatest: bool, arguments: &[Value]) -> Result<Value, Stop> {
        let mut items = match arguments {
            [list] => self.items(list)?,
            several => several.to_vec(),
        };
        let mut best = items
            .pop()
            .ok_or_else(|| Stop::error("an empty list has no `min` or `max`"))?;
        for item in items {
            if self.order(&item, &best)?.is_gt() == greatest {
                best = item;
            }
        }
        Ok(best)
    }
}
