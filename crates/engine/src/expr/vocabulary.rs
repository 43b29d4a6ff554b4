//! The built-in names of expressions.

use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Contains,
    Double,
    Duration,
    EndsWith,
    Flatten,
    Int,
    Join,
    LowerAscii,
    Matches,
    Max,
    Min,
    Negate,
    Range,
    Size,
    Split,
    StartsWith,
    String,
    Substring,
    Sum,
    Timestamp,
    Trim,
    Type,
    UpperAscii,
}

/// Each function's name, and how many values it takes, the one before the dot included.
pub(crate) const FUNCTIONS: [(&str, Function, RangeInclusive<usize>); 23] = [
    ("-_", Function::Negate, 1..=1),
    ("contains", Function::Contains, 2..=2),
    ("double", Function::Double, 1..=1),
    ("duration", Function::Duration, 1..=1),
    ("endsWith", Function::EndsWith, 2..=2),
    ("flatten", Function::Flatten, 1..=2),
    ("int", Function::Int, 1..=1),
    ("join", Function::Join, 1..=2),
    ("lists.range", Function::Range, 1..=1),
    ("lowerAscii", Function::LowerAscii, 1..=1),
    ("matches", Function::Matches, 2..=2),
    ("max", Function::Max, 1..=usize::MAX),
    ("min", Function::Min, 1..=usize::MAX),
    ("size", Function::Size, 1..=1),
    ("split", Function::Split, 2..=2),
    ("startsWith", Function::StartsWith, 2..=2),
    ("string", Function::String, 1..=1),
    ("substring", Function::Substring, 2..=3),
    ("sum", Function::Sum, 1..=1),
    ("timestamp", Function::Timestamp, 1..=1),
    ("trim", Function::Trim, 1..=1),
    ("type", Function::Type, 1..=1),
    ("upperAscii", Function::UpperAscii, 1..=1),
];

pub(crate) const RESERVED: [&str; 11] = [
    "args", "tool", "now", "result", "calls", "known", "has", "true", "false", "null", "in",
];

pub(crate) const TYPES: [(&str, &str); 10] = [
    ("string", "string"),
    ("bool", "bool"),
    ("int", "number"),
    ("uint", "number"),
    ("double", "number"),
    ("number", "number"),
    ("list", "list"),
    ("map", "map"),
    ("null_type", "null"),
    ("type", "type"),
];
