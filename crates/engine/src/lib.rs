//! Assay's one evaluator: load a policy, decide a call, repair it, and remember what happened.
//!
//! The engine has no I/O, clock or threads. Hosts bring the text of a policy, the time of a call,
//! a [`Meter`] that knows the deadline, and the [`Cells`] that hold a conversation's history.

mod call;
mod decide;
mod decision;
mod expr;
pub mod json;
mod lines;
mod load;
mod message;
mod meter;
mod names;
mod origins;
mod part;
mod policy;
mod repair;
mod results;
mod rules;
mod schema;
mod session;
mod state;
mod tool_rules;
mod tools;
mod wire;
pub mod yaml;

pub use call::{Call, Form, Outcome};
pub use decision::{Decision, Fix, NextCall, Scope, Stage, Verdict, Violation, Wait};
pub use lines::is_file_tool;
pub use load::{GivenParameter, Parameters, Uncompiled, editor_schema, parse_duration};
pub use message::{Message, MessageId, Role};
pub use meter::{Halt, Meter};
pub use names::{closest, sha256};
pub use part::PartFacts;
pub use policy::Policy;
pub use schema::ToolSchema;
pub use session::{
    EarlierAnswer, EndedCall, Lease, Obligation, OpenCall, Reported, Screen, Screening, Session,
    StoredSession,
};
pub use state::{
    Cell, CellKey, Cells, CellsMut, Draft, Effects, Hold, NoHistory, Notice, State, expire,
    migrate_format_1,
};
pub use wire::{ENTRY_KEYS, Entry, FinishedCall, find_refusal};
