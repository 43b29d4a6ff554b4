//! The links of HTTP clients: one for each session of the older era, and one for each request that
//! has none.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use assay_engine::json::{Json, Text};
use foldhash::HashMap;
use hyper::{HeaderMap, header::USER_AGENT};
use parking_lot::Mutex;

use super::clients::{self, Clients};
use crate::proxy::{catalog::Catalog, link::Link};

const MAX_SESSIONS: usize = 100_000;

#[derive(Default)]
pub(super) struct Sessions {
    by_id: Mutex<HashMap<Text, Session>>,
    /// These are kept so that their calls can be ended if the proxy must stop.
    lone_links: Mutex<Vec<Arc<Link>>>,
    clients: Clients,
}

struct Session {
    used_at: Instant,
    link: Arc<Link>,
}

fn is_in_use(link: &Arc<Link>) -> bool {
    Arc::strong_count(link) > 1
}

impl Sessions {
    /// The link of a session.
    pub(super) fn link(&self, id: &str) -> Arc<Link> {
        let new_link = || {
            let client = Text::from(format!("session {id}"));
            Link::new(id, Catalog::of(client.clone()), vec![client])
        };
        let mut sessions = self.by_id.lock();
        if sessions.len() >= MAX_SESSIONS && !sessions.contains_key(id) {
            return self.keep_while_used(new_link());
        }
        let now = Instant::now();
        let session = sessions.entry(id.into()).or_insert_with(|| Session {
            used_at: now,
            link: Arc::new(new_link()),
        });
        session.used_at = now;
        session.link.clone()
    }

    /// The link of a request without a session, whose ids mean nothing beyond it. `conversation` is
    /// the header that names its conversation.
    pub(super) fn lone_link(&self, headers: &HeaderMap, conversation: Option<&str>) -> Arc<Link> {
        let identity = clients::identity(headers);
        let catalog = self.clients.catalog(&identity);
        // A token changes when it is refreshed, and what the client's program can do does not.
        let program = headers
            .get(USER_AGENT)
            .and_then(|value| value.to_str().ok());
        let mut aliases =
            Vec::from_iter(conversation.map(|name| format!("conversation {name}").into()));
        aliases.extend([
            identity,
            format!("program {}", program.unwrap_or_default()).into(),
        ]);
        self.keep_while_used(Link::new("", catalog, aliases))
    }

    /// The one request with this `id` that the client of the lone link `own` has in flight, as the
    /// link that holds it.
    pub(super) fn lone_link_awaiting(&self, own: &Link, id: &Json) -> Option<Arc<Link>> {
        let links = self.lone_links.lock();
        let mut awaiting = links
            .iter()
            .filter(|link| link.catalog.client == own.catalog.client && link.awaits(id));
        match (awaiting.next(), awaiting.next()) {
            (Some(only), None) => Some(only.clone()),
            _ => None,
        }
    }

    fn keep_while_used(&self, link: Link) -> Arc<Link> {
        let link = Arc::new(link);
        self.lone_links.lock().push(link.clone());
        link
    }

    pub(super) fn remove(&self, link: &Link) {
        self.by_id.lock().remove(&link.name);
    }

    /// Takes out the sessions that nobody has used for `time`.
    pub(super) fn take_idle(&self, time: Duration) -> Vec<Arc<Link>> {
        self.lone_links.lock().retain(is_in_use);
        self.by_id
            .lock()
            .extract_if(|_, session| session.used_at.elapsed() > time && !is_in_use(&session.link))
            .map(|(_, session)| session.link)
            .collect()
    }

    pub(super) fn take_all(&self) -> Vec<Arc<Link>> {
        let mut links = std::mem::take(&mut *self.lone_links.lock());
        for (_, session) in self.by_id.lock().drain() {
            links.push(session.link);
        }
        links
    }
}
