//! Reads the strings that tools take as languages, into plain facts: paths, shell lines and SQL.
//!
//! Nothing here knows a policy or touches a disk. What cannot be read is an error, and what cannot
//! be known before it runs is marked as unknown.

mod braces;
mod path;
mod path_glob;
pub mod shell;
mod splice;
pub mod sql;
mod wildcard;

pub use path::AbsolutePath;
pub use path_glob::PathGlob;
pub use splice::{Splice, splice};
pub use wildcard::matches_stars;
