//! What the built-in functions do. `x.f(y)` and `f(x, y)` are the same call.
//!
//! A function spends steps in proportion to its work before it does the work, so that a large
//! argument meets the step limit or the deadline first.

use jiff::{SignedDuration, Span, SpanRelativeTo};
use rust_decimal::Decimal;

use super::{Evaluator, Function, Operator, Stop, Time, Value, compile_pattern};
use crate::{json::Number, names::brief};

/// Reading this much text costs one step.
const BYTES_PER_STEP: usize = 16;
/// The cost of compiling a pattern that was not known when the policy was loaded.
const STEPS_PER_PATTERN: usize = 10_000;

/// Parses a duration, as in `90s`, `1h30m` or `7d`.
pub(crate) fn duration(text: &str) -> Option<SignedDuration> {
    let span: Span = text.parse().ok()?;
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()
}

impl Evaluator<'_> {
    /// The value of `function` for these arguments.
    pub(super) fn apply(&mut self, function: Function, arguments: &[Value]) -> Result<Value, Stop> {
        use Function as F;
        // These three do not read the whole of a string.
        if !matches!(function, F::Type | F::StartsWith | F::EndsWith) {
            let bytes: usize = arguments.iter().map(string_bytes).sum();
            self.spend(bytes / BYTES_PER_STEP)?;
        }
        Ok(match (function, arguments) {
            (F::Type, [value]) => Value::Type(value.type_name()),
            (F::Size, [Value::String(text)]) => Value::Number(text.chars().count().into()),
            (F::Size, [Value::List(list)]) => Value::Number(list.len().into()),
            (F::Size, [Value::Map(map)]) => Value::Number(map.len().into()),
            (F::Negate, [Value::Number(number)]) => Value::Number(-*number),

            // Strings.
            (F::Contains, [Value::String(text), Value::String(part)]) => {
                Value::Bool(text.contains(part.as_str()))
            }
            (F::StartsWith, [Value::String(text), Value::String(part)]) => {
                Value::Bool(text.starts_with(part.as_str()))
            }
            (F::EndsWith, [Value::String(text), Value::String(part)]) => {
                Value::Bool(text.ends_with(part.as_str()))
            }
            (F::Matches, [Value::String(text), Value::String(pattern)]) => {
                self.spend(STEPS_PER_PATTERN)?;
                let pattern = compile_pattern(pattern).map_err(Stop::error)?;
                Value::Bool(pattern.is_match(text))
            }
            (F::LowerAscii, [Value::String(text)]) => string(&text.to_ascii_lowercase()),
            (F::UpperAscii, [Value::String(text)]) => string(&text.to_ascii_uppercase()),
            (F::Trim, [Value::String(text)]) => string(text.trim()),
            (F::Split, [Value::String(text), Value::String(separator)]) => {
                self.split(text, separator)?
            }
            (F::Substring, [Value::String(text), start, end @ ..]) => {
                substring(text, start, end.first())?
            }
            (F::IndexOf, [Value::String(text), Value::String(part), start @ ..]) => {
                index_of(text, part, start.first())?
            }
            (
                F::Replace,
                [
                    Value::String(text),
                    Value::String(old),
                    Value::String(new),
                    most @ ..,
                ],
            ) => self.replace(text, old, new, most.first())?,

            // Paths and SQL.
            (F::Under, [Value::String(path), Value::String(folder)]) => {
                Value::Bool(self.is_under(path, folder)?)
            }
            (F::Glob, [Value::String(path), Value::String(glob)]) => {
                Value::Bool(self.matches_glob(path, glob)?)
            }
            (F::SqlTables, [Value::String(text), Value::String(dialect)]) => {
                self.sql_tables(text, dialect)?
            }

            // Lists.
            (F::First | F::Last, [Value::List(list)]) if list.len() == 0 => {
                return Err(Stop::error("an empty list has no `first` or `last`"));
            }
            (F::First, [Value::List(list)]) => self.item(list, 0)?,
            (F::Last, [Value::List(list)]) => self.item(list, list.len() - 1)?,
            (F::Join, [list, separator @ ..]) => self.join(list, separator.first())?,
            (F::Flatten, [list]) => self.flatten(list, 1)?,
            (F::Flatten, [list, levels]) => self.flatten(list, levels.as_index()?)?,
            (F::Range, [count]) => self.range(count.as_index()?)?,
            (F::Sum, [list]) => self.sum(list)?,
            (F::Min | F::Max, _) => self.min_or_max(function, arguments)?,

            // Conversions.
            (F::String, [value]) => Value::String(value.to_text()?),
            (F::Int, [Value::Number(number)]) => Value::Number(number.trunc()),
            (F::Int, [Value::Time(time)]) => Value::Number(time.as_seconds().into()),
            (F::Int, [Value::String(text)]) => parse_integer(text)?,
            (F::Double, [Value::String(text)]) => parse_number(text)?,
            (F::Timestamp, [Value::String(text)]) => parse_time(text)?,
            (F::Timestamp, [Value::Number(seconds)]) => time_from_seconds(*seconds)?,
            (F::Duration, [Value::String(text)]) => {
                Value::Duration(duration(text).ok_or_else(|| unreadable(text, "a duration"))?)
            }
            (F::Double, [same @ Value::Number(_)])
            | (F::Timestamp, [same @ Value::Time(_)])
            | (F::Duration, [same @ Value::Duration(_)]) => same.clone(),

            _ => return Err(wrong_types(function, arguments)),
        })
    }

    fn split(&mut self, text: &str, separator: &str) -> Result<Value, Stop> {
        // With an empty separator, Rust gives an empty part at each end, and CEL does not.
        let parts = text
            .split(separator)
            .filter(|part| !separator.is_empty() || !part.is_empty());
        self.spend(parts.clone().count())?;
        Ok(Value::list(parts.map(string).collect()))
    }

    /// Replaces the first `most` occurrences, or all if that is absent or negative.
    fn replace(
        &mut self,
        text: &str,
        old: &str,
        new: &str,
        most: Option<&Value>,
    ) -> Result<Value, Stop> {
        let most = match most {
            Some(most) if most.as_number()? >= Decimal::ZERO => most.as_index()?,
            _ => usize::MAX,
        };
        let count = text.matches(old).take(most).count();
        self.spend(count.saturating_mul(new.len()) / BYTES_PER_STEP)?;
        Ok(string(&text.replacen(old, new, count)))
    }

    fn join(&mut self, list: &Value, separator: Option<&Value>) -> Result<Value, Stop> {
        let items = self.items(list)?;
        let separator = match separator {
            Some(separator) => separator.as_str()?,
            None => "",
        };
        let bytes: usize = items
            .iter()
            .map(|item| string_bytes(item) + separator.len())
            .sum();
        self.spend(bytes / BYTES_PER_STEP)?;
        let parts: Vec<_> = items.iter().map(Value::as_str).collect::<Result<_, _>>()?;
        Ok(string(&parts.join(separator)))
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

    fn range(&mut self, count: usize) -> Result<Value, Stop> {
        self.spend(count.saturating_mul(2))?;
        let numbers = (0..count).map(|number| Value::Number(number.into()));
        Ok(Value::list(numbers.collect()))
    }

    fn sum(&mut self, list: &Value) -> Result<Value, Stop> {
        let mut sum = Value::Number(Decimal::ZERO);
        for item in &self.items(list)? {
            sum = self.operate(Operator::Add, &sum, item)?;
        }
        Ok(sum)
    }

    /// The least or greatest of one list, or of several values.
    fn min_or_max(&mut self, function: Function, arguments: &[Value]) -> Result<Value, Stop> {
        let wants_greatest = function == Function::Max;
        let mut items = match arguments {
            [list] => self.items(list)?,
            several => several.to_vec(),
        };
        let Some(mut best) = items.pop() else {
            return Err(Stop::error("an empty list has no `min` or `max`"));
        };
        for item in items {
            if self.order(&item, &best)?.is_gt() == wants_greatest {
                best = item;
            }
        }
        Ok(best)
    }
}

fn string(text: &str) -> Value {
    Value::String(text.into())
}

/// The length of a string, and 0 for any other value.
fn string_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        _ => 0,
    }
}

/// `start` and `end` count characters, not bytes.
fn substring(text: &str, start: &Value, end: Option<&Value>) -> Result<Value, Stop> {
    let start = start.as_index()?;
    let len = text.chars().count();
    let end = match end {
        Some(end) => end.as_index()?,
        None => len,
    };
    if start > end || end > len {
        return Err(Stop::error(format!(
            "{start} to {end} is not within a string of {len}"
        )));
    }
    Ok(Value::String(text.chars().take(end).skip(start).collect()))
}

/// Where `part` first stands from `start` on, or -1. Both count characters, not bytes.
fn index_of(text: &str, part: &str, start: Option<&Value>) -> Result<Value, Stop> {
    let start = start.map_or(Ok(0), Value::as_index)?;
    let len = text.chars().count();
    if start > len {
        return Err(Stop::error(format!(
            "{start} is not within a string of {len}"
        )));
    }
    let rest: String = text.chars().skip(start).collect();
    Ok(Value::Number(match rest.split_once(part) {
        Some((before, _)) => (start + before.chars().count()).into(),
        None => Decimal::NEGATIVE_ONE,
    }))
}

fn parse_integer(text: &str) -> Result<Value, Stop> {
    let integer: i64 = text.parse().map_err(|_| unreadable(text, "an integer"))?;
    Ok(Value::Number(integer.into()))
}

fn parse_number(text: &str) -> Result<Value, Stop> {
    match Number::parse(text).and_then(|number| number.to_decimal()) {
        Some(number) => Ok(Value::Number(number)),
        None => Err(unreadable(text, "a number")),
    }
}

fn parse_time(text: &str) -> Result<Value, Stop> {
    let time = Time::parse(text).ok_or_else(|| unreadable(text, "an RFC 3339 time"))?;
    Ok(Value::Time(time))
}

fn time_from_seconds(seconds: Decimal) -> Result<Value, Stop> {
    if let Ok(seconds) = i64::try_from(seconds)
        && let Some(time) = Time::from_seconds(seconds)
    {
        return Ok(Value::Time(time));
    }
    Err(Stop::error("a time is out of range"))
}

fn unreadable(text: &str, expected: &str) -> Stop {
    Stop::error(format!("`{}` is not {expected}", brief(text)))
}

fn wrong_types(function: Function, arguments: &[Value]) -> Stop {
    let name = function.name();
    let types: Vec<_> = arguments.iter().map(Value::type_name).collect();
    Stop::error(format!("`{name}` does not take ({})", types.join(", ")))
}
