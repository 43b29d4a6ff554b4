//! What every host shares: the enforcer, stores, replay, policy files, audit and metrics.
//!
//! It knows no MCP, no HTTP and no async runtime.

pub mod advisory;
pub mod audit;
pub mod enforcer;
mod failure;
mod links;
pub mod log;
pub mod metrics;
pub mod policy_files;
mod random;
pub mod replay;
pub mod store;
pub mod threads;

pub use failure::{DEFAULT_TIMEOUT, Failure, fail_closed, inject};
pub use links::resolve_links;
pub use random::random_id;
