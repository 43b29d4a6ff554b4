//! Answering a client's request, whole or as a stream of events.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::{
    body::{Body, Frame},
    http::response::Parts,
};
use tokio::sync::{mpsc, oneshot};

use crate::{
    frame::Reply,
    http::{self, Response, sse},
};

/// A client that takes no event for this long counts as gone.
const PATIENCE: Duration = Duration::from_secs(60);

struct Events(mpsc::Receiver<Bytes>);

impl Body for Events {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.0
            .poll_recv(context)
            .map(|event| event.map(|data| Ok(Frame::data(data))))
    }
}

/// Our side of a client's request.
pub(super) enum Responder {
    Unanswered(oneshot::Sender<Response>),
    Streaming(mpsc::Sender<Bytes>),
    Done,
}

impl Responder {
    pub(super) fn new() -> (Responder, oneshot::Receiver<Response>) {
        let (sender, response) = oneshot::channel();
        (Responder::Unanswered(sender), response)
    }

    /// Answers with `response`, unless an answer has begun.
    pub(super) fn whole(&mut self, response: Response) {
        if let Responder::Unanswered(sender) = std::mem::replace(self, Responder::Done) {
            let _ = sender.send(response);
        }
    }

    /// Starts an event stream, unless one is open.
    pub(super) fn stream(&mut self, head: Option<Parts>) {
        if !matches!(self, Responder::Unanswered(_)) {
            return;
        }
        let (events, body) = mpsc::channel(8);
        let head = head.unwrap_or_else(|| {
            let (head, _) = http::respond(200, "text/event-stream", Bytes::new()).into_parts();
            head
        });
        self.whole(Response::from_parts(head, Events(body).boxed_unsync()));
        *self = Responder::Streaming(events);
    }

    pub(super) async fn send(&mut self, event: Bytes) {
        if let Responder::Streaming(events) = self
            && events.send_timeout(event, PATIENCE).await.is_err()
        {
            *self = Responder::Done;
        }
    }

    /// Answers on the event stream if one is open, and otherwise whole.
    pub(super) async fn reply(&mut self, reply: Reply) {
        match self {
            Responder::Streaming(_) => self.send(sse::message(&reply.line)).await,
            _ => self.whole(http::json(reply)),
        }
    }

    /// Whether an event stream is open, so that the status can no longer change.
    pub(super) fn is_streaming(&self) -> bool {
        matches!(self, Responder::Streaming(_))
    }

    pub(super) fn is_gone(&self) -> bool {
        match self {
            Responder::Unanswered(sender) => sender.is_closed(),
            Responder::Streaming(events) => events.is_closed(),
            Responder::Done => true,
        }
    }

    /// Ends when the client has gone away.
    pub(super) async fn gone(&mut self) {
        match self {
            Responder::Unanswered(sender) => sender.closed().await,
            Responder::Streaming(events) => events.closed().await,
            Responder::Done => {}
        }
    }
}
