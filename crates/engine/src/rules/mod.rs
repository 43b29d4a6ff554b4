//! The kinds of rule, one to a file. None of them knows the policy that holds it.
//!
//! Checks and approvals are expressions over one call. The others are history rules: each is a
//! [`Watcher`] that updates its cells when a call begins and when it ends. Throughout, doubt never
//! favours the caller. What cannot be known proves no prerequisite, and counts against every key of
//! a trigger, limit or reset.

mod before;
mod calls;
mod check;
mod context;
mod fact;
mod hearing;
mod history;
mod instead;
mod key;
mod ledger;
mod limit;
pub(crate) mod messages;
mod never_after;
mod obligation;
pub(crate) mod origins;
mod proof;
mod rule;
mod selector;
mod trusted;
mod watch;

pub(crate) use before::Before;
pub(crate) use calls::Calls;
pub(crate) use check::{Approval, Check, CheckResult};
pub(crate) use context::Context;
pub(crate) use fact::Fact;
pub(crate) use history::History;
pub(crate) use instead::Instead;
pub(crate) use key::{KeyName, KeyNames, Same};
pub(crate) use limit::Limit;
pub(crate) use never_after::NeverAfter;
pub(crate) use obligation::{After, Require};
pub(crate) use proof::Validity;
pub(crate) use rule::{Reaction, Rule, RuleKind};
pub(crate) use selector::{Choice, Pick, Selector};
pub(crate) use trusted::TrustedText;
pub(crate) use watch::{Breach, CallView, Ending, RuleId};
