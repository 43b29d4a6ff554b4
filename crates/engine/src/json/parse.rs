//! Builds a [`Json`] from `jiter`'s tokens, refusing what two parsers could read differently.

use std::{fmt, sync::Arc};

use jiter::{Jiter, JiterError, Peek};

use super::{Json, Number, Object, Text};

pub const MAX_DEPTH: usize = 128;

#[derive(Debug, PartialEq)]
pub struct ParseError {
    pub kind: ParseErrorKind,
    pub offset: usize,
}

#[derive(Debug, PartialEq)]
pub enum ParseErrorKind {
    Syntax(String),
    RepeatedKey(Text),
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
    pub fn parse(text: &[u8]) -> Result<Json, ParseError> {
        Json::parse_within(text, MAX_DEPTH)
    }

    pub fn parse_within(text: &[u8], depth: usize) -> Result<Json, ParseError> {
        Builder::new(text, |_: &Object, _| ()).document(depth)
    }

    /// Also tells `located` the offset at which each object starts.
    pub fn parse_located(
        text: &[u8],
        located: impl FnMut(&Object, usize),
    ) -> Result<Json, ParseError> {
        Builder::new(text, located).document(MAX_DEPTH)
    }
}

/// Unfinished containers share two stacks, so that each finished one takes a single allocation.
struct Builder<'t, L> {
    tokens: Jiter<'t>,
    items: Vec<Json>,
    members: Vec<(Text, Json)>,
    located: L,
}

impl<'t, L: FnMut(&Object, usize)> Builder<'t, L> {
    fn new(text: &'t [u8], located: L) -> Self {
        Builder {
            tokens: Jiter::new(text),
            items: Vec::new(),
            members: Vec::with_capacity(16),
            located,
        }
    }

    fn document(mut self, depth: usize) -> Result<Json, ParseError> {
        let peek = self.tokens.peek()?;
        let value = self.value(peek, depth)?;
        self.tokens.finish()?;
        Ok(value)
    }

    /// Inlined, a scalar goes straight to its stack, which takes a tenth off the time to parse.
    #[inline(always)]
    fn value(&mut self, peek: Peek, depth: usize) -> Result<Json, ParseError> {
        Ok(match peek {
            Peek::String => Json::String(self.tokens.known_str()?.into()),
            Peek::Null => self.tokens.known_null().map(|()| Json::Null)?,
            Peek::True | Peek::False => Json::Bool(self.tokens.known_bool(peek)?),
            Peek::Array | Peek::Object if depth == 0 => {
                return Err(ParseError {
                    kind: ParseErrorKind::TooDeep,
                    offset: self.tokens.current_index(),
                });
            }
            Peek::Array => Json::Array(self.array(depth - 1)?),
            Peek::Object => Json::Object(self.object(depth - 1)?),
            _ => Json::Number(Number::from_token(self.tokens.known_number_bytes(peek)?)),
        })
    }

    fn array(&mut self, depth: usize) -> Result<Arc<[Json]>, ParseError> {
        let first = self.items.len();
        let mut next = self.tokens.known_array()?;
        while let Some(peek) = next {
            let item = self.value(peek, depth)?;
            self.items.push(item);
            next = self.tokens.array_step()?;
        }
        Ok(self.items.drain(first..).collect())
    }

    fn object(&mut self, depth: usize) -> Result<Object, ParseError> {
        let (first, offset) = (self.members.len(), self.tokens.current_index());
        let mut next = self.tokens.known_object()?;
        while let Some(key) = next.map(Text::new) {
            let peek = self.tokens.peek()?;
            let value = self.value(peek, depth)?;
            self.members.push((key, value));
            next = self.tokens.next_key()?;
        }
        let object = Object::new(self.members.drain(first..));
        if let Some(key) = object.repeated_key() {
            return Err(ParseError {
                kind: ParseErrorKind::RepeatedKey(key.clone()),
                offset,
            });
        }
        (self.located)(&object, offset);
        Ok(object)
    }
}
