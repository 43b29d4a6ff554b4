//! Builds a [`Json`] from `jiter`'s tokens, refusing what two parsers could read differently.

use std::{fmt, sync::Arc};

use jiter::{Jiter, JiterError, Peek};

use super::{Json, Number, Object, Text, lenient};

/// How deeply lists and objects may nest. It keeps every walk over a value within the stack.
pub const MAX_DEPTH: usize = 128;

/// Why and where a text was refused.
#[derive(Debug, PartialEq)]
pub struct ParseError {
    pub kind: ParseErrorKind,
    /// Where the mistake is, in bytes from the start of the text.
    pub offset: usize,
}

/// Why a text was refused.
#[derive(Debug, PartialEq)]
pub enum ParseErrorKind {
    /// The text is not JSON, for the reason given.
    Syntax(String),
    /// An object has this key twice, and parsers differ on which one counts.
    RepeatedKey(Text),
    /// Lists and objects nest too deeply.
    TooDeep,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            ParseErrorKind::Syntax(cause) => write!(f, "not valid JSON: {cause}"),
            ParseErrorKind::RepeatedKey(key) => {
                write!(f, "the key `{}` is repeated", crate::names::brief(key))
            }
            ParseErrorKind::TooDeep => write!(f, "nested deeper than {MAX_DEPTH} levels"),
        }
    }
}

impl From<JiterError> for ParseError {
    #[cold]
    fn from(error: JiterError) -> Self {
        ParseError {
            kind: ParseErrorKind::Syntax(error.error_type.to_string()),
            offset: error.index,
        }
    }
}

impl Json {
    /// Parses one value that nests at most [`MAX_DEPTH`] levels.
    pub fn parse(text: &[u8]) -> Result<Json, ParseError> {
        Json::parse_within(text, MAX_DEPTH)
    }

    /// Parses one value that nests at most `max_depth` levels.
    pub fn parse_within(text: &[u8], max_depth: usize) -> Result<Json, ParseError> {
        Builder::new(text, |_: &Object, _| ()).document(max_depth)
    }

    /// Parses what a tool has answered. See the `lenient` module for what that may hold.
    pub fn parse_lenient(text: &[u8]) -> Result<Json, ParseError> {
        // Nearly all answers are plain JSON, and those are read once.
        Json::parse(text).or_else(|_| Json::parse_located(text, |_, _| ()))
    }

    /// A result as rules see it: text that is JSON as that JSON, and any other value as it is.
    pub fn decoded(&self) -> Json {
        let Some(text) = self.as_str() else {
            return self.clone();
        };
        match Json::parse_lenient(text.as_bytes()) {
            // The bare word `NaN` is text.
            Ok(parsed) if !parsed.is_not_finite() => parsed,
            _ => self.clone(),
        }
    }

    /// Parses leniently, and tells `on_object` the offset at which each object starts.
    pub fn parse_located(
        text: &[u8],
        on_object: impl FnMut(&Object, usize),
    ) -> Result<Json, ParseError> {
        let mended = lenient::mend(text);
        let builder = Builder {
            tokens: Jiter::new(&mended).with_allow_inf_nan(),
            is_lenient: true,
            ..Builder::new(&mended, on_object)
        };
        builder.document(MAX_DEPTH)
    }
}

/// A parse under way. Unfinished containers share the stacks `items` and `members`, so that each
/// finished one takes a single allocation.
struct Builder<'t, L> {
    tokens: Jiter<'t>,
    items: Vec<Json>,
    members: Vec<(Text, Json)>,
    on_object: L,
    is_lenient: bool,
}

impl<'t, L: FnMut(&Object, usize)> Builder<'t, L> {
    fn new(text: &'t [u8], on_object: L) -> Self {
        Builder {
            tokens: Jiter::new(text),
            items: Vec::new(),
            members: Vec::with_capacity(16),
            on_object,
            is_lenient: false,
        }
    }

    fn document(mut self, levels_left: usize) -> Result<Json, ParseError> {
        let peek = self.tokens.peek()?;
        let value = self.value(peek, levels_left)?;
        self.tokens.finish()?;
        Ok(value)
    }

    /// Reads one value. Inlining sends a scalar straight to its stack, which takes a tenth off the
    /// time to parse.
    #[inline(always)]
    fn value(&mut self, peek: Peek, levels_left: usize) -> Result<Json, ParseError> {
        Ok(match peek {
            Peek::String => Json::String(self.tokens.known_str()?.into()),
            Peek::Null => {
                self.tokens.known_null()?;
                Json::Null
            }
            Peek::True | Peek::False => Json::Bool(self.tokens.known_bool(peek)?),
            Peek::Array | Peek::Object if levels_left == 0 => {
                return Err(ParseError {
                    kind: ParseErrorKind::TooDeep,
                    offset: self.tokens.current_index(),
                });
            }
            Peek::Array => Json::Array(self.array(levels_left - 1)?),
            Peek::Object => Json::Object(self.object(levels_left - 1)?),
            _ if self.is_lenient => {
                Json::Number(lenient::number(self.tokens.known_number_bytes(peek)?))
            }
            _ => Json::Number(Number::from_token(self.tokens.known_number_bytes(peek)?)),
        })
    }

    fn array(&mut self, levels_left: usize) -> Result<Arc<[Json]>, ParseError> {
        let first = self.items.len();
        let mut next = self.tokens.known_array()?;
        while let Some(peek) = next {
            let item = self.value(peek, levels_left)?;
            self.items.push(item);
            next = self.tokens.array_step()?;
        }
        Ok(self.items.drain(first..).collect())
    }

    fn object(&mut self, levels_left: usize) -> Result<Object, ParseError> {
        let first = self.members.len();
        let offset = self.tokens.current_index();
        let mut next = self.tokens.known_object()?;
        while let Some(key) = next.map(Text::new) {
            let peek = self.tokens.peek()?;
            let value = self.value(peek, levels_left)?;
            self.members.push((key, value));
            next = self.tokens.next_key()?;
        }
        let mut object = Object::new(self.members.drain(first..));
        if let Some(key) = object.repeated_key() {
            if !self.is_lenient {
                return Err(ParseError {
                    kind: ParseErrorKind::RepeatedKey(key.clone()),
                    offset,
                });
            }
            object = lenient::merge_repeated_keys(&object);
        }
        (self.on_object)(&object, offset);
        Ok(object)
    }
}
