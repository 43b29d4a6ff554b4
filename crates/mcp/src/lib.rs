//! Assay on the wire: the advisory MCP server, the enforcing proxy, and what the two share.

mod audit;
mod child;
pub mod client;
pub mod enforcer;
mod envelope;
mod failure;
mod frame;
mod http;
mod lifecycle;
pub mod log;
mod metrics;
pub mod policy_files;
pub mod proxy;
pub mod server;
pub mod store;

pub use failure::{DEFAULT_TIMEOUT, Failure, guarded, inject};
pub use lifecycle::STACK_BYTES;

/// Nobody can guess it, and no other process makes the same.
pub(crate) fn random_id() -> Result<String, Failure> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|_| Failure::Internal)?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
