//! Passing a request to the server, and its answer back as it comes.

use std::time::{Duration, Instant};

use assay_engine::{Outcome, json::Json, object};
use assay_runtime::log::{self, Reminder};
use http_body_util::{BodyExt, Limited};
use hyper::{
    Method, StatusCode,
    body::Incoming,
    header::{CONTENT_ENCODING, WWW_AUTHENTICATE},
    http::response::Parts,
};
use tokio::task::block_in_place;

use super::{
    Gateway,
    cors::FromServer,
    exchange::{CONNECTION_LOST, Ended, Exchange},
    responder::Responder,
    single_header, turns_client_away,
};
use crate::{
    client::root_cause,
    frame::{self, INTERNAL_ERROR, Reply},
    http::{
        self, Response, headers, sse,
        upstream::{MAX_ANSWER_BYTES, is_event_stream},
    },
    proxy::{
        answers::Inspection,
        link::Link,
        parked::{LONGEST_SILENCE, WIND_DOWN},
        pending::Pending,
    },
};

/// A client could follow these to the server itself, and so go round the proxy.
const LEADING_AWAY: [&str; 4] = ["alt-svc", "content-location", "location", "refresh"];

static CORRECT_UPSTREAM: Reminder = Reminder::new(
    "the server answers with a redirect that leaves its origin or does not end, which is not \
     followed; give `--upstream` the URL that it leads to",
);

impl Gateway {
    pub(super) async fn relay(&self, mut exchange: Exchange, mut responder: Responder) {
        let resumes = exchange.headers.contains_key("last-event-id");
        if resumes {
            exchange.link.resumed.lock().open += 1;
        }
        let ended = self.pass(&mut exchange, &mut responder).await;
        if resumes {
            let mut resumed = exchange.link.resumed.lock();
            resumed.open -= 1;
            resumed.last_ended = Some(Instant::now());
        }
        match ended {
            Ended::Delivered => {}
            Ended::Resumable => {
                // The client resumes only once our own stream has ended.
                drop(responder);
                if let Some(id) = exchange.request_id() {
                    self.await_resumption(&exchange.link, id).await;
                }
            }
            Ended::Lost { outcome, cause } => match self.abandon(&exchange, outcome, cause) {
                Some(reply) => responder.reply(reply).await,
                None => responder.whole(http::plain(502, cause)),
            },
        }
    }

    fn abandon(&self, exchange: &Exchange, outcome: Outcome, cause: &str) -> Option<Reply> {
        let id = exchange.request_id()?;
        block_in_place(|| self.proxy.abandon(&exchange.link, id, outcome, cause))
    }

    /// A call whose stream was cut runs on while its client keeps resuming streams. If the client
    /// does not, the call must end all the same, or it would hold up its conversation for good.
    async fn await_resumption(&self, link: &Link, id: &Json) {
        if !link.note_cut(id) {
            return;
        }
        while let Some(cut_at) = link.cut_at(id) {
            let silence = {
                let resumed = link.resumed.lock();
                match resumed.open {
                    0 => cut_at.max(resumed.last_ended.unwrap_or(cut_at)).elapsed(),
                    _ => Duration::ZERO,
                }
            };
            if silence >= WIND_DOWN || cut_at.elapsed() >= LONGEST_SILENCE {
                block_in_place(|| self.proxy.end_request(link.cancel(id), Outcome::Unknown));
                return;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    async fn pass(&self, exchange: &mut Exchange, responder: &mut Responder) -> Ended {
        let sending = self.upstream.send(
            exchange.method.clone(),
            headers::end_to_end(std::mem::take(&mut exchange.headers)),
            std::mem::take(&mut exchange.body),
        );
        let response = tokio::select! {
            response = sending => response,
            () = exchange.until_unwanted(responder) => return CONNECTION_LOST,
        };
        let (mut head, body) = match response {
            Ok(response) => response.into_parts(),
            Err(error) => {
                let mut ended = CONNECTION_LOST;
                if error.is_connect() {
                    ended = Ended::Lost {
                        outcome: Outcome::Failed,
                        cause: "the server cannot be reached",
                    };
                }
                if let Ended::Lost { cause, .. } = ended {
                    log::error(&format!("{cause}: {}", root_cause(error)));
                }
                return ended;
            }
        };
        if head.status.is_redirection() {
            return redirected(head.status);
        }
        prepare_head(&mut head);
        self.note_new_session(exchange, &head);

        let is_stream =
            is_event_stream(&head.headers) && !head.headers.contains_key(CONTENT_ENCODING);
        if is_stream && head.status.is_success() {
            responder.stream(Some(head));
            return self.pass_events(exchange, body, responder).await;
        }
        // Some servers send this endless answer as plain lines.
        if exchange.asks_for("subscriptions/listen") && head.status.is_success() {
            responder.stream(Some(head));
            self.pass_lines(exchange, body, responder).await;
            return Ended::Delivered;
        }
        self.pass_whole(exchange, head, body, responder).await
    }

    /// Notes a handshake that the server has accepted.
    fn note_new_session(&self, exchange: &Exchange, head: &Parts) {
        let link = &exchange.link;
        if exchange.asks_for("initialize") && head.status.is_success() {
            let can_ask = link.can_ask() == Some(true);
            let session =
                single_header(&head.headers, headers::SESSION).map(|id| self.sessions.link(id));
            block_in_place(|| {
                self.proxy
                    .note_handshake(session.as_ref().unwrap_or(link), can_ask)
            });
        }
    }

    /// Ends a call by the status of its response, where that says more than the `body` can.
    fn note_status(&self, exchange: &Exchange, head: &Parts, body: &[u8]) {
        let link = &exchange.link;
        let has_stopped_waiting = matches!(head.status.as_u16(), 408 | 499 | 502 | 504);
        if !has_stopped_waiting && !turns_client_away(head.status) {
            return;
        }
        let Some(Pending::Call(call)) = exchange.request_id().and_then(|id| link.disregard(id))
        else {
            return;
        };
        block_in_place(|| {
            // A server may pass on the status of its own backend after the tool has run.
            let has_result =
                frame::parse_answer(body).is_some_and(|answer| answer.get("result").is_some());
            if has_stopped_waiting || has_result {
                return self.proxy.finish(*call, Outcome::Unknown);
            }
            if let Some(yes) = &call.yes {
                self.proxy.keep_yes(yes);
            }
            if precedes_call(head, link) {
                self.proxy.take_back(*call);
            } else {
                self.proxy.finish(*call, Outcome::Failed);
            }
        });
    }

    async fn pass_whole(
        &self,
        exchange: &Exchange,
        head: Parts,
        body: Incoming,
        responder: &mut Responder,
    ) -> Ended {
        let Ok(collected) = Limited::new(body, MAX_ANSWER_BYTES).collect().await else {
            return CONNECTION_LOST;
        };
        let mut text = collected.to_bytes();
        self.note_status(exchange, &head, &text);
        let mut is_message = true;
        match block_in_place(|| self.proxy.inspect(&exchange.link, &text)) {
            Inspection::Unchanged => {}
            Inspection::Rewritten(line) => text = line.into(),
            Inspection::Withheld | Inspection::Own(_) => text.clear(),
            Inspection::Foreign => is_message = false,
        }

        // If the text did not answer the request, nothing will.
        let outcome = if head.status.is_client_error() {
            Outcome::Failed
        } else {
            Outcome::Unknown
        };
        let own_error = self.abandon(exchange, outcome, "the server did not answer the request");
        let is_deleted = exchange.method == Method::DELETE && head.status.is_success();
        if is_deleted || head.status == StatusCode::NOT_FOUND {
            block_in_place(|| self.end_session(&exchange.link));
        }

        let may_hold_unread_tools =
            exchange.asks_for("tools/list") && head.status.is_success() && !is_message;
        match (own_error, exchange.request_id()) {
            (Some(reply), _) if may_hold_unread_tools && self.proxy.enforces_pins() => {
                responder.reply(reply).await
            }
            _ if !responder.is_streaming() => {
                responder.whole(Response::from_parts(head, http::whole(text)))
            }
            // A question to the person has opened a stream, so the status can only be told in words.
            (Some(_), Some(id)) => responder.reply(status_as_error(id, &head)).await,
            _ if is_message && !text.is_empty() => {
                responder.send(sse::message(&frame::one_line(&text))).await
            }
            _ => {}
        }
        Ended::Delivered
    }
}

/// Makes the head of a server's response fit for the client.
pub(super) fn prepare_head(head: &mut Parts) {
    head.headers = headers::end_to_end(std::mem::take(&mut head.headers));
    for name in LEADING_AWAY {
        head.headers.remove(name);
    }
    head.extensions.insert(FromServer);
}

/// Whether the protocol has the server refuse so before it looks at the call: for want of a token,
/// of a scope or of the session. The client then sends the same call again.
fn precedes_call(head: &Parts, link: &Link) -> bool {
    match head.status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            head.headers.contains_key(WWW_AUTHENTICATE)
        }
        StatusCode::NOT_FOUND => !link.name.is_empty(),
        _ => false,
    }
}

/// How a request ends whose redirect was not followed.
fn redirected(status: StatusCode) -> Ended {
    CORRECT_UPSTREAM.write();
    Ended::Lost {
        // Unlike a 307 or 308, the others are also sent once a request has been carried out.
        outcome: match status.as_u16() {
            307 | 308 => Outcome::Failed,
            _ => Outcome::Unknown,
        },
        cause: "the server answered with a redirect that the proxy does not follow",
    }
}

fn status_as_error(id: &Json, head: &Parts) -> Reply {
    let challenge = single_header(&head.headers, WWW_AUTHENTICATE.as_str());
    let mut message = format!("the server answered with HTTP status {}", head.status);
    if let Some(challenge) = challenge {
        message += &format!(" ({challenge})");
    }
    if turns_client_away(head.status) {
        message += "; the call did not run, so try it again";
    }
    let data = object! { "status" => usize::from(head.status.as_u16()), "challenge" => challenge };
    Reply::error_with(Some(id), INTERNAL_ERROR, &message, Some(data))
}
