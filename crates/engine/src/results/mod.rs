//! `results`: what may come back from a tool.
//!
//! An `assert` can withhold a result. `redact` and `remove` change one, through a [`Hider`].

mod envelope;
mod hider;
mod redaction;

pub(crate) use hider::Hider;
pub(crate) use redaction::mark_of;
use regex::Regex;

use crate::{
    expr::{Expr, Template},
    json::FieldPath,
    rules::RuleId,
};

/// One item of `results`.
pub(crate) struct ResultRule {
    pub(crate) id: RuleId,
    pub(crate) action: ResultAction,
}

/// What a [`ResultRule`] does.
pub(crate) enum ResultAction {
    Assert {
        condition: Box<Expr>,
        message: Option<Template>,
    },
    Redact(Regex),
    Remove(Vec<FieldPath>),
}
