//! The forms in which callers tell Assay of earlier calls, and in which Assay answers.
//!
//! These are released interfaces. A payload may gain keys, and never loses or changes one.

mod advice;
mod entry;
mod payload;
mod result;

pub use advice::find_refusal;
pub use entry::{ENTRY_KEYS, Entry, FinishedCall};
