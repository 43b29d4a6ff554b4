//! A conversation as a fold over events: a message, a call began, a call ended.
//!
//! [`Session`] is the fold. It hands each event to the rules that hear of the tool, and decides
//! calls by what they have kept. Every host goes through it, so no two can disagree.
//! [`StoredSession`] adds what a conversation needs when it outlives a process or a policy.

mod announced;
mod catch_up;
mod ending;
mod fold;
mod keeping;
mod lost;
mod screening;
mod stored;

pub use announced::{EarlierAnswer, Reported};
pub use fold::{Obligation, OpenCall, Session};
pub use screening::{Screen, Screening};
pub use stored::{EndedCall, Lease, StoredSession};
