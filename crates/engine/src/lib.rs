//! Assay's one evaluator: load a policy, decide a call, repair it, and remember what happened.
//!
//! The engine has no I/O, clock or threads. Hosts bring the text of a policy, the time of a call,
//! a [`Meter`] that knows the deadline, and the [`Cells`] that hold a conversation's history.

mod call;
mod check;
mod decide;
mod decision;
mod expr;
mod history;
pub mod json;
mod load;
mod meter;
mod names;
mod policy;
mod repair;
mod schema;
mod tools;
pub mod yaml;

pub use call::{Call, ENTRY_KEYS, Entry, Outcome};
pub use decision::{Decision, Fix, NextCall, Question, Stage, Verdict, Violation};
pub use history::{Cell, CellKey, Cells, CellsMut, Draft, Effects, NoHistory, State, Ticket};
pub use load::{editor_schema, parse_duration};
pub use meter::{Halt, Meter};
pub use names::closest;
pub use policy::Policy;
pub use schema::ToolSchema;
