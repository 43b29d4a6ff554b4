//! Assay on the wire: the advisory MCP server, the enforcing proxy, and their transports.

mod child;
pub mod client;
mod envelope;
mod frame;
mod http;
mod lifecycle;
pub mod proxy;
pub mod server;
