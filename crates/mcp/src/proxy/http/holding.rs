//! Holding a call in its own task, while a person is asked or running calls end.

use std::sync::Arc;

use assay_engine::json::Json;
use tokio::{
    sync::{Notify, oneshot},
    task::block_in_place,
    time::timeout,
};

use super::{Gateway, responder::Responder};
use crate::{
    frame,
    http::sse,
    proxy::{
        link::Link,
        route::{Asking, Route, Waiting},
    },
};

impl Gateway {
    /// Asks and waits for as long as the route says to, and gives the route that follows.
    pub(super) async fn hold(
        &self,
        link: &Link,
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
                settled => return settled,
            };
        }
    }

    /// Asks on the call's own stream. The answer comes in a request of its own.
    async fn ask(&self, link: &Link, asking: Asking, responder: &mut Responder) -> Route {
        let id = asking.question.text("id").cloned().unwrap_or_default();
        let (sender, receiver) = oneshot::channel();
        self.questions.lock().insert(id.clone(), sender);
        responder.stream(None);
        let question = sse::message(&frame::line(&asking.question));
        responder.send(question).await;
        let response = tokio::select! {
            received = timeout(self.proxy.approval_timeout, receiver) => {
                received.ok().and_then(Result::ok)
            }
            () = responder.gone() => None,
        };
        self.questions.lock().remove(&id);
        let answer = response.as_ref().and_then(|message| message.get("result"));
        block_in_place(|| self.proxy.route_answered(link, asking, answer))
    }

    /// Hands a client's response to the task that asked question `id`, if that still waits.
    pub(super) fn deliver_answer(&self, id: &str, response: &Json) {
        if let Some(asker) = self.questions.lock().remove(id) {
            let _ = asker.send(response.clone());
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
