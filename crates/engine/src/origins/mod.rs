//! Whether a value occurs in text that is trusted. The rules that ask are in `rules/origins.rs`.
//!
//! Text is kept in one letter case, with marks between its parts, so that a search is one scan.

mod links;
mod needle;
mod passage;
mod tokens;

pub(crate) use links::{links_in, sites_in};
pub(crate) use needle::Needle;
pub(crate) use passage::Passage;
