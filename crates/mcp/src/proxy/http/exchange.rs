//! One request to the server, and the ways in which its response can end.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use assay_engine::{Outcome, json::Json};
use bytes::Bytes;
use hyper::{HeaderMap, Method};
use tokio::time::sleep;

use super::responder::Responder;
use crate::{
    frame,
    proxy::{
        link::Link,
        parked::{LONGEST_SILENCE, WIND_DOWN},
    },
};

/// A request on its way to the server.
pub(super) struct Exchange {
    pub(super) method: Method,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
    pub(super) link: Arc<Link>,
    /// Null where the request has no body.
    pub(super) message: Json,
    pub(super) sent_at: Instant,
    /// Since when nobody has waited for the answer.
    pub(super) given_up_at: OnceLock<Instant>,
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

    /// Ends when neither the client nor the proxy wants any more of the response.
    pub(super) async fn until_unwanted(&self, responder: &mut Responder) {
        responder.gone().await;
        // In the modern era a client cancels by going away. Before, a call went on without it.
        let outlives_client = self.asks_for("tools/call") && !frame::is_modern(&self.message);
        let Some(id) = self.request_id().filter(|_| outlives_client) else {
            return;
        };
        while self.link.awaits(id) && self.sent_at.elapsed() < LONGEST_SILENCE {
            sleep(Duration::from_secs(1)).await;
        }
        // The answer to a call that has just been cancelled still counts.
        if self.link.is_unanswered(id) {
            let given_up_at = self.given_up_at.get_or_init(Instant::now);
            sleep(WIND_DOWN.saturating_sub(given_up_at.elapsed())).await;
        }
    }
}
