//! One request to the server, and the ways in which its response can end.

use std::sync::Arc;

use assay_engine::{Outcome, json::Json};
use bytes::Bytes;
use hyper::{HeaderMap, Method};

use crate::{frame, proxy::link::Link};

/// A request on its way to the server.
pub(super) struct Exchange {
    pub(super) method: Method,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
    pub(super) link: Arc<Link>,
    /// Null where the request has no body.
    pub(super) message: Json,
}

/// How the server's response ended.
pub(super) enum Ended {
    /// The client has all that it is owed.
    Delivered,
    /// An event stream is over, and the client can resume it if it lacks the answer.
    Resumable,
    /// No more will come. A request that still lacks its answer ends so.
    Lost {
        outcome: Outcome,
        cause: &'static str,
    },
}

pub(super) const CONNECTION_LOST: Ended = Ended::Lost {
    outcome: Outcome::Unknown,
    cause: "the connection to the server ended before its answer",
};

impl Exchange {
    /// The id of the message, if it is a JSON-RPC request.
    pub(super) fn request_id(&self) -> Option<&Json> {
        self.message.get("method")?;
        self.message.given("id")
    }

    pub(super) fn asks_for(&self, method: &str) -> bool {
        self.message.str("method") == Some(method)
    }

    /// In the modern era a client cancels by going away. Before, a call went on without it.
    pub(super) fn outlives_client(&self) -> bool {
        self.asks_for("tools/call") && !frame::is_modern(&self.message)
    }
}
