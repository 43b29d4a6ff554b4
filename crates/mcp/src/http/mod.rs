//! HTTP for the server, the proxy and the client, so that all have the same limits and checks.

mod body;
mod gate;
pub(crate) mod headers;
mod listener;
mod response;
pub(crate) mod sse;
pub(crate) mod upstream;

pub(crate) use body::{read_message, unless_large};
pub(crate) use gate::{TOKEN_VARIABLE, is_preflight};
pub(crate) use listener::serve;
pub(crate) use response::{Response, json, plain, post_only, respond, whole};
