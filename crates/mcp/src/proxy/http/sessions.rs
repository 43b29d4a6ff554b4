//! The links of HTTP clients: one for each session of the older era, and one for each request that
//! has none.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use assay_engine::json::Text;
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::proxy::link::Link;

const MAX_SESSIONS: usize = 100_000;

#[derive(Default)]
pub(super) struct Sessions {
    by_id: Mutex<HashMap<Text, Session>>,
    /// These are kept so that their calls can be ended if the proxy must stop.
    lone_links: Mutex<Vec<Arc<Link>>>,
}

struct Session {
    used_at: Instant,
    link: Arc<Link>,
}

fn is_in_use(link: &Arc<Link>) -> bool {
    Arc::strong_count(link) > 1
}

impl Sessions {
    /// The link for a request. Without a session, ids mean nothing beyond their own request.
    pub(super) fn link(&self, session: Option<&str>) -> Arc<Link> {
        let Some(id) = session else {
            return self.lone_link("");
        };
        let mut sessions = self.by_id.lock();
        if sessions.len() >= MAX_SESSIONS && !sessions.contains_key(id) {
            return self.lone_link(id);
        }
        let now = Instant::now();
        let session = sessions.entry(id.into()).or_insert_with(|| Session {
            used_at: now,
            link: Arc::new(Link::named(id)),
        });
        session.used_at = now;
        session.link.clone()
    }

    fn lone_link(&self, name: &str) -> Arc<Link> {
        let link = Arc::new(Link::named(name));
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
