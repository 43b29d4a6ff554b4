//! The proxy's own listing of the tools on stdio, for calls that come before the client has listed.

use std::time::Instant;

use assay_engine::json::Json;
use parking_lot::Mutex;

use crate::{
    client::Pages,
    frame,
    proxy::{
        link::Link,
        route::Undecided,
        tools::{self, OWN_LISTING_PREFIX, OWN_LISTING_TIME},
    },
};

/// A listing, with the calls that wait for it.
pub(super) struct Listing {
    /// Each with the line that it came in.
    pub(super) calls: Vec<(Undecided, Vec<u8>)>,
    pub(super) pages: Pages,
    /// What the catalog had when the listing began.
    pub(super) version: usize,
    meta: Option<Json>,
    started: Instant,
}

/// What follows a page.
pub(super) enum Progress {
    /// Send this line to the server.
    Ask(Vec<u8>),
    Done(Listing),
}

/// At most one listing is under way.
#[derive(Default)]
pub(super) struct Lister(Mutex<State>);

#[derive(Default)]
struct State {
    listing: Option<Listing>,
    /// How many requests have been sent. Only the answer to the last one counts.
    requests: usize,
}

impl State {
    fn last_id(&self) -> String {
        format!("{OWN_LISTING_PREFIX}{}", self.requests)
    }

    fn next_request(&mut self) -> Option<Vec<u8>> {
        self.requests += 1;
        let listing = self.listing.as_ref()?;
        Some(frame::line(
            &listing.pages.request(self.last_id(), listing.meta.as_ref()),
        ))
    }
}

impl Lister {
    /// Has a call wait for the listing. Gives the line to send to the server if that starts one.
    pub(super) fn add(&self, link: &Link, call: Undecided, line: &[u8]) -> Option<Vec<u8>> {
        let mut state = self.0.lock();
        if let Some(listing) = &mut state.listing {
            listing.calls.push((call, line.to_vec()));
            return None;
        }
        state.listing = Some(Listing {
            meta: tools::meta_for_listing(&call.message),
            calls: vec![(call, line.to_vec())],
            pages: Pages::default(),
            version: link.catalog.version(),
            started: Instant::now(),
        });
        state.next_request()
    }

    /// Takes the server's response to one of our requests.
    pub(super) fn advance(&self, response: &Json) -> Option<Progress> {
        let mut state = self.0.lock();
        if response.str("id") != Some(&state.last_id()) {
            return None;
        }
        match state.listing.as_mut()?.pages.add(response) {
            Ok(false) => return state.next_request().map(Progress::Ask),
            Ok(true) => {}
            Err(error) => tools::log_failed_listing(error),
        }
        state.listing.take().map(Progress::Done)
    }

    /// Takes out the listing if the server has had long enough for it.
    pub(super) fn take_overdue(&self) -> Option<Listing> {
        let mut state = self.0.lock();
        let overdue = state
            .listing
            .take_if(|listing| listing.started.elapsed() >= OWN_LISTING_TIME)?;
        tools::log_failed_listing("the server did not answer in time");
        Some(overdue)
    }
}
