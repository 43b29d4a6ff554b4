//! Telling apart the HTTP clients that have no session.
//!
//! A server may choose a client's tools by any header: its token, a key, a tenant. So two requests
//! are taken to come from one client only if all their headers agree, apart from those that are
//! known to change with each request. A header that is not known to do so only costs a repair.

use std::{sync::Arc, time::Instant};

use assay_engine::{json::Text, sha256};
use foldhash::HashMap;
use hyper::{HeaderMap, header::HOST};
use parking_lot::Mutex;

use crate::proxy::catalog::Catalog;

const MAX_CLIENTS: usize = 10_000;

/// How the names start of the headers that speak of one request, or trace it.
const PER_REQUEST: [&str; 22] = [
    "accept",
    "b3",
    "baggage",
    "cache-control",
    "cf-ray",
    "connection",
    "content-",
    "date",
    "dpop",
    "expect",
    "last-event-id",
    "mcp-",
    "sentry-trace",
    "trace",
    "transfer-encoding",
    "x-amzn-trace-id",
    "x-b3-",
    "x-cloud-trace-context",
    "x-correlation-id",
    "x-datadog-",
    "x-forwarded-for",
    "x-request-id",
];

/// The catalogs of such clients, by their identities.
#[derive(Default)]
pub(super) struct Clients(Mutex<HashMap<Text, Client>>);

struct Client {
    seen_at: Instant,
    catalog: Arc<Catalog>,
}

/// A digest of the headers that say who a client is.
pub(super) fn identity(headers: &HeaderMap) -> Text {
    let mut lasting: Vec<_> = headers
        .iter()
        // It may name the replica, and the server never sees it.
        .filter(|(name, _)| *name != HOST)
        .filter(|(name, _)| {
            !PER_REQUEST
                .iter()
                .any(|start| name.as_str().starts_with(start))
        })
        .collect();
    lasting.sort_by_key(|(name, _)| name.as_str());
    let mut text = String::new();
    for (name, value) in lasting {
        text.push_str(name.as_str());
        text.push(':');
        text.extend(value.as_bytes().iter().copied().map(char::from));
        text.push('\n');
    }
    sha256(&text).into()
}

impl Clients {
    /// The catalog of the client with this identity, which is empty for a new one.
    pub(super) fn catalog(&self, identity: &Text) -> Arc<Catalog> {
        let mut clients = self.0.lock();
        if clients.len() >= MAX_CLIENTS {
            forget_older_half(&mut clients);
        }
        let now = Instant::now();
        let client = clients.entry(identity.clone()).or_insert_with(|| Client {
            seen_at: now,
            catalog: Catalog::of(identity.clone()),
        });
        client.seen_at = now;
        client.catalog.clone()
    }
}

fn forget_older_half(clients: &mut HashMap<Text, Client>) {
    let mut times: Vec<_> = clients.values().map(|client| client.seen_at).collect();
    let (_, median, _) = times.select_nth_unstable(clients.len() / 2);
    clients.retain(|_, client| client.seen_at > *median);
}
