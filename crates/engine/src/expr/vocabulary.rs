//! Every built-in name that an expression can use: variables, types, macros and functions.
//!
//! Resolving a name, suggesting one for a typo, and refusing one for a `let` or a fact all read
//! these tables, so that a new name is added in one place.

use std::ops::RangeInclusive;

/// A value that the engine gives to expressions.
#[derive(Clone, Copy)]
pub(crate) enum Variable {
    Args,
    Tool,
    Now,
    Result,
}

const VARIABLES: [(&str, Variable); 4] = [
    ("args", Variable::Args),
    ("tool", Variable::Tool),
    ("now", Variable::Now),
    ("result", Variable::Result),
];

/// The words that the parser reads as values.
const LITERALS: [&str; 3] = ["true", "false", "null"];

/// The operators that are spelt as words.
const WORD_OPERATORS: [&str; 1] = ["in"];

/// Each name of a type, and what `type()` gives for its values. All numbers have one type.
const TYPES: [(&str, &str); 10] = [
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

/// The macro that gives the earlier calls of some tools.
pub(crate) const CALLS: &str = "calls";

/// The macro that gives the texts of one role. It came after the first release, so it is not
/// reserved.
pub(crate) const MESSAGES: &str = "messages";

/// The macro that tells whether the facts in an expression have been looked up.
pub(crate) const KNOWN: &str = "known";

/// The macros that stand alone, as in `has(args.x)`. Unlike a function, a macro takes expressions
/// and not their values.
const PLAIN_MACROS: [&str; 3] = [CALLS, "has", KNOWN];

/// The macros that follow a dot and loop, as in `list.all(x, x > 0)`.
const LOOP_MACROS: [&str; 5] = ["all", "exists", "exists_one", "filter", "map"];

/// A built-in function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Contains,
    Double,
    Duration,
    EndsWith,
    First,
    Flatten,
    Glob,
    IndexOf,
    Int,
    Join,
    Last,
    LowerAscii,
    Matches,
    Max,
    Min,
    Negate,
    Range,
    Replace,
    Size,
    Split,
    SqlTables,
    StartsWith,
    String,
    Substring,
    Sum,
    Timestamp,
    Trim,
    Type,
    Under,
    UpperAscii,
}

/// How a built-in function is called.
struct Signature {
    name: &'static str,
    function: Function,
    /// How many values it takes, the one before the dot included.
    counts: RangeInclusive<usize>,
}

const fn signature(
    name: &'static str,
    function: Function,
    counts: RangeInclusive<usize>,
) -> Signature {
    Signature {
        name,
        function,
        counts,
    }
}

static FUNCTIONS: [Signature; 30] = [
    // This is the parser's name for a minus sign before a value.
    signature("-_", Function::Negate, 1..=1),
    signature("contains", Function::Contains, 2..=2),
    signature("double", Function::Double, 1..=1),
    signature("duration", Function::Duration, 1..=1),
    signature("endsWith", Function::EndsWith, 2..=2),
    signature("first", Function::First, 1..=1),
    signature("flatten", Function::Flatten, 1..=2),
    signature("glob", Function::Glob, 2..=2),
    signature("indexOf", Function::IndexOf, 2..=3),
    signature("int", Function::Int, 1..=1),
    signature("join", Function::Join, 1..=2),
    signature("last", Function::Last, 1..=1),
    signature("lists.range", Function::Range, 1..=1),
    signature("lowerAscii", Function::LowerAscii, 1..=1),
    signature("matches", Function::Matches, 2..=2),
    signature("max", Function::Max, 1..=usize::MAX),
    signature("min", Function::Min, 1..=usize::MAX),
    signature("replace", Function::Replace, 3..=4),
    signature("size", Function::Size, 1..=1),
    signature("split", Function::Split, 2..=2),
    signature("sql_tables", Function::SqlTables, 2..=2),
    signature("startsWith", Function::StartsWith, 2..=2),
    signature("string", Function::String, 1..=1),
    signature("substring", Function::Substring, 2..=3),
    signature("sum", Function::Sum, 1..=1),
    signature("timestamp", Function::Timestamp, 1..=1),
    signature("trim", Function::Trim, 1..=1),
    signature("type", Function::Type, 1..=1),
    signature("under", Function::Under, 2..=2),
    signature("upperAscii", Function::UpperAscii, 1..=1),
];

impl Variable {
    /// The variable that has this name.
    pub(crate) fn named(name: &str) -> Option<Variable> {
        let (_, variable) = VARIABLES.iter().find(|(known, _)| *known == name)?;
        Some(*variable)
    }
}

impl Function {
    /// The function that has this name, and how many values it takes.
    pub(crate) fn named(name: &str) -> Option<(Function, RangeInclusive<usize>)> {
        let found = FUNCTIONS.iter().find(|known| known.name == name)?;
        Some((found.function, found.counts.clone()))
    }

    /// Whether a fact may not have this name. A function that came after the first release gives
    /// way to a fact, so that no policy stops loading.
    pub(crate) fn reserves(name: &str) -> bool {
        !matches!(
            Function::named(name),
            None | Some((
                Function::First
                    | Function::Glob
                    | Function::IndexOf
                    | Function::Last
                    | Function::Replace
                    | Function::SqlTables
                    | Function::Under,
                _
            ))
        )
    }

    /// Its name as messages show it.
    pub(super) fn name(self) -> &'static str {
        match FUNCTIONS.iter().find(|known| known.function == self) {
            Some(found) => found.name.trim_end_matches('_'),
            None => "",
        }
    }
}

/// The type that `name` stands for, as `type()` gives it.
pub(crate) fn type_named(name: &str) -> Option<&'static str> {
    let (_, type_name) = TYPES.iter().find(|(known, _)| *known == name)?;
    Some(type_name)
}

/// Whether a macro has this name.
pub(crate) fn is_macro(name: &str) -> bool {
    PLAIN_MACROS.contains(&name) || LOOP_MACROS.contains(&name) || name == MESSAGES
}

/// Whether a policy may not give this name to a `let` or a fact.
pub(crate) fn is_reserved(name: &str) -> bool {
    Variable::named(name).is_some()
        || LITERALS.contains(&name)
        || WORD_OPERATORS.contains(&name)
        || PLAIN_MACROS.contains(&name)
}

/// The built-in names that stand for a value.
pub(crate) fn value_names() -> impl Iterator<Item = &'static str> {
    let variables = VARIABLES.iter().map(|(name, _)| *name);
    let types = TYPES.iter().map(|(name, _)| *name);
    variables.chain(LITERALS).chain(types)
}

/// The built-in names that are followed by brackets.
pub(crate) fn callable_names() -> impl Iterator<Item = &'static str> {
    let functions = FUNCTIONS.iter().map(|known| known.name);
    functions
        .chain(PLAIN_MACROS)
        .chain(LOOP_MACROS)
        .chain([MESSAGES])
}
