//! Holding a call in its own task, while a person is asked, running calls end, or the tools are
//! listed.

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use assay_engine::json::Json;
use assay_runtime::random_id;
use bytes::Bytes;
use hyper::{HeaderMap, http::response::Parts};
use tokio::{
    sync::{Notify, oneshot},
    task::block_in_place,
    time::{sleep, timeout},
};

use super::{Gateway, relay::prepare_head, responder::Responder};
use crate::{
    client::{self, Pages},
    frame,
    http::{self, Response, headers, sse},
    proxy::{
        elicitation::{self, Answer},
        link::Link,
        notes::NoteName,
        route::{Asking, Route, Undecided, Via, Waiting},
        tools::{self, OWN_LISTING_PREFIX, OWN_LISTING_TIME},
    },
};

/// How often an open question looks for an answer that came by another way than to this replica.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The note of a question that no replica has an answer to yet.
const UNANSWERED: Json = Json::Bool(false);

impl Gateway {
    /// Asks, waits and lists for as long as the route says to, and gives the route that follows.
    /// `headers` are the call's.
    pub(super) async fn hold(
        &self,
        link: &Link,
        headers: &HeaderMap,
        mut route: Route,
        responder: &mut Responder,
    ) -> Route {
        let mut woken = None;
        loop {
            route = match route {
                Route::Ask(asking) => self.ask(link, *asking, responder).await,
                Route::Wait(waiting) => {
                    let woken = woken.get_or_insert_default();
                    self.wait(link, *waiting, woken, responder).await
                }
                Route::List(call) => self.list(link, headers, *call, responder).await,
                settled => return settled,
            };
        }
    }

    async fn ask(&self, link: &Link, mut asking: Asking, responder: &mut Responder) -> Route {
        let (sender, mut delivered) = oneshot::channel();
        let mut note = None;
        let key = question_key(link, &asking.name);
        // The question goes on the call's own stream, and the answer comes in a request of its own.
        if let Via::Client(request) = &asking.via {
            self.questions.lock().insert(key.clone(), sender);
            note = self.note_question(&key);
            responder.stream(None);
            responder.send(sse::message(&frame::line(request))).await;
        }

        let deadline = Instant::now() + self.proxy.options.approval_timeout;
        let mut answer = None;
        while answer.is_none() && Instant::now() < deadline && link.awaits(&asking.call.id) {
            answer = tokio::select! {
                Ok(answer) = &mut delivered, if !delivered.is_terminated() => Some(answer),
                () = sleep(POLL_INTERVAL) => asking.answer_of_program().or_else(|| self.noted_answer(note.as_ref()?)),
                () = responder.gone() => break,
            };
        }
        self.questions.lock().remove(&key);
        if answer.is_none() && matches!(asking.via, Via::Client(_)) {
            let withdrawal = frame::line(&elicitation::withdrawal(&asking.name));
            responder.send(sse::message(&withdrawal)).await;
        }
        block_in_place(|| {
            self.proxy
                .route_answered(link, asking, answer.unwrap_or(Answer::TimedOut))
        })
    }

    /// Leaves a note in which another replica can put the answer.
    fn note_question(&self, key: &str) -> Option<NoteName> {
        let options = &self.proxy.options;
        if !options.may_have_replicas {
            return None;
        }
        let note = question_note(key);
        block_in_place(|| {
            self.proxy
                .put_note(&note, &UNANSWERED, options.approval_timeout)
        })
        .ok()?;
        Some(note)
    }

    fn noted_answer(&self, note: &NoteName) -> Option<Answer> {
        let noted = block_in_place(|| self.proxy.read_note(note)).ok()??;
        Answer::named(noted.as_str()?)
    }

    /// Hands a client's answer to the task that asked the question `name`, on whichever replica.
    pub(super) fn deliver_answer(&self, link: &Link, name: &str, answer: Answer) {
        let key = question_key(link, name);
        let asker = self.questions.lock().remove(&key);
        if let Some(asker) = asker {
            let _ = asker.send(answer);
        } else if self.proxy.options.may_have_replicas {
            let fill_in = |note: Option<&Json>| match note {
                Some(note) if *note == UNANSWERED => Some(answer.as_str().into()),
                other => other.cloned(),
            };
            // If the store fails, the question times out.
            let _ = block_in_place(|| {
                self.proxy
                    .change_note(&question_note(&key), Duration::ZERO, fill_in)
            });
        }
    }

    /// Lists the tools as the client of a call would, whose `headers` these are.
    async fn list(
        &self,
        link: &Link,
        headers: &HeaderMap,
        call: Undecided,
        responder: &mut Responder,
    ) -> Route {
        let version = link.catalog.version();
        let mut pages = Pages::default();
        match timeout(
            OWN_LISTING_TIME,
            self.read_pages(headers, &call.message, &mut pages),
        )
        .await
        {
            Ok(Ok(None)) => {}
            // The client has to sign in, start a new session or try later, and the status says which.
            Ok(Ok(Some(mut refusal))) if !responder.is_streaming() => {
                link.close(&call.id);
                prepare_head(&mut refusal);
                responder.whole(Response::from_parts(refusal, http::whole(Bytes::new())));
                return Route::Drop;
            }
            Ok(Ok(Some(refusal))) => tools::log_failed_listing(refusal.status),
            Ok(Err(error)) => tools::log_failed_listing(error),
            Err(elapsed) => tools::log_failed_listing(elapsed),
        }
        block_in_place(|| self.proxy.learn_tools(link, version, &pages.tools));
        if responder.is_gone() {
            link.close(&call.id);
            return Route::Drop;
        }
        block_in_place(|| self.proxy.route_listed(link, call, version))
    }

    /// Gives the head of the server's response if that has the status of an error.
    async fn read_pages(
        &self,
        of_call: &HeaderMap,
        call: &Json,
        pages: &mut Pages,
    ) -> io::Result<Option<Parts>> {
        let mut headers = headers::for_another_request(of_call);
        let meta = tools::meta_for_listing(call);
        loop {
            let unique = random_id().map_err(|_| io::ErrorKind::Unsupported)?;
            let request = pages.request(format!("{OWN_LISTING_PREFIX}{unique}"), meta.as_ref());
            let (head, response) = client::exchange(&self.upstream, &mut headers, &request).await?;
            if head.status.is_client_error() || head.status.is_server_error() {
                return Ok(Some(head));
            }
            if pages.add(&response)? {
                return Ok(None);
            }
        }
    }

    async fn wait(
        &self,
        link: &Link,
        waiting: Waiting,
        woken: &Arc<Notify>,
        responder: &mut Responder,
    ) -> Route {
        let waker = woken.clone();
        waiting.place.wake_with(move || waker.notify_one());
        while let Some(pause) = waiting.place.pause() {
            tokio::select! {
                _ = timeout(pause, woken.notified()) => {}
                () = responder.gone() => break,
            }
        }
        // Nobody would learn that it ran, and a client that tries again would have it run twice.
        if responder.is_gone() {
            link.close(&waiting.call.id);
            return Route::Drop;
        }
        block_in_place(|| self.proxy.route_waited(link, waiting))
    }
}

/// Only the session that was asked can answer.
fn question_key(link: &Link, name: &str) -> String {
    format!("{name} {}", link.name)
}

fn question_note(key: &str) -> NoteName {
    NoteName::about("question", &key.into())
}
