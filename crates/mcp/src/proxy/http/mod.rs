//! The proxy over Streamable HTTP: from a client's request to the route that it takes.

mod holding;
mod relay;
mod responder;
mod sessions;

use std::{
    io,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use assay_engine::json::{Json, Text};
use bytes::Bytes;
use foldhash::HashMap;
use hyper::{
    HeaderMap, Method, Request,
    body::Incoming,
    header::{AUTHORIZATION, CONTENT_ENCODING},
};
use parking_lot::Mutex;
use relay::Exchange;
use responder::Responder;
use sessions::Sessions;
use tokio::{sync::oneshot, task::block_in_place};

use super::{ConversationSource, Proxy, approval, link::Link, route::Route};
use crate::{
    frame::{self, Reply, Unreadable},
    http::{
        self, Response, TOKEN_VARIABLE,
        headers::{self, Mirrored},
        upstream::Upstream,
    },
    lifecycle,
};

/// How long running calls get to finish when the proxy is told to stop.
const GRACE: Duration = Duration::from_secs(5);

struct Gateway {
    proxy: Arc<Proxy>,
    upstream: Upstream,
    /// The client's `Authorization` is ours, and not the server's to see.
    has_token: bool,
    sessions: Sessions,
    /// By the id of the question that awaits its answer.
    questions: Mutex<HashMap<Text, oneshot::Sender<Json>>>,
}

/// A message that a client has posted.
struct Posted {
    headers: HeaderMap,
    body: Bytes,
    message: Result<Json, Box<Unreadable>>,
    arrived_at: Instant,
}

/// Serves at `address` before the server at `url`, until the process is told to stop.
pub(super) fn serve(
    proxy: Proxy,
    address: SocketAddr,
    url: &str,
    token: Option<&str>,
) -> io::Result<()> {
    let gateway = Arc::new(Gateway {
        proxy: Arc::new(proxy),
        upstream: Upstream::new(url, token)?,
        has_token: std::env::var_os(TOKEN_VARIABLE).is_some(),
        sessions: Sessions::default(),
        questions: Mutex::default(),
    });
    let maintained = gateway.clone();
    gateway
        .proxy
        .spawn_maintenance(move || maintained.end_idle_sessions())?;
    let serving = gateway.clone();
    let respond = move |request| serving.clone().respond(request);
    lifecycle::on_all_cores(http::serve(address, GRACE, respond))?;
    gateway.proxy.shut_down(&gateway.sessions.take_all());
    Ok(())
}

/// The header's value, if it is given once.
fn single_header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut values = headers.get_all(name).iter();
    match (values.next(), values.next()) {
        (Some(only), None) => std::str::from_utf8(only.as_bytes()).ok(),
        _ => None,
    }
}

/// The tool that a message calls, if it is a call.
fn called_tool(message: &Json) -> Option<&str> {
    if message.str("method") != Some("tools/call") {
        return None;
    }
    frame::params(message).str("name")
}

/// A gateway may route by the headers of a call, so they must say what its body says. The headers
/// of other requests are the server's business.
fn check_headers(
    sent: &HeaderMap,
    message: &Json,
    mirrored: Option<&Mirrored>,
) -> Result<(), Reply> {
    let mut methods = sent.get_all(headers::METHOD).iter();
    if called_tool(message).is_none() && !methods.any(|method| method == "tools/call") {
        return Ok(());
    }
    headers::check(sent, message)?;
    match mirrored {
        Some(mirrored) => mirrored.check(sent, message),
        None => Ok(()),
    }
}

impl Gateway {
    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Response {
        if request.uri().path().trim_end_matches('/') != "/mcp" {
            return http::plain(404, "not found; the endpoint is /mcp");
        }
        // In a task of its own, a call is finished even if its client goes away.
        let (responder, response) = Responder::new();
        tokio::spawn(async move { self.handle(request, responder).await });
        response.await.unwrap_or_else(|_| {
            http::json(Reply {
                status: 500,
                ..Reply::error(None, frame::INTERNAL_ERROR, "Internal error")
            })
        })
    }

    async fn handle(&self, request: Request<Incoming>, mut responder: Responder) {
        let (mut head, body) = request.into_parts();
        if self.has_token {
            head.headers.remove(AUTHORIZATION);
        }
        if head.method != Method::POST {
            let session = single_header(&head.headers, headers::SESSION);
            let exchange = Exchange {
                link: self.sessions.link(session),
                method: head.method,
                headers: head.headers,
                body: Bytes::new(),
                message: Json::Null,
            };
            return self.relay(exchange, responder).await;
        }
        let mut encodings = head.headers.get_all(CONTENT_ENCODING).iter();
        if encodings.any(|encoding| encoding != "identity") {
            return responder.whole(http::plain(415, "a compressed request cannot be judged"));
        }
        let Some(text) = http::read_message(body).await else {
            return responder.whole(http::plain(408, "the request did not arrive"));
        };
        let posted = Posted {
            arrived_at: Instant::now(),
            headers: head.headers,
            body: text.as_ref().cloned().unwrap_or_default(),
            message: text.and_then(|text| http::unless_large(text.len(), || frame::parse(&text))),
        };
        self.handle_message(posted, responder).await;
    }

    async fn handle_message(&self, mut posted: Posted, mut responder: Responder) {
        let listed_tool;
        let guess;
        let mut mirrored = None;
        if let Ok(message) = &posted.message {
            if let Some(id) = approval::question_answered_by(message) {
                self.deliver_answer(id, message);
                return responder.whole(http::plain(202, ""));
            }
            if let Some(name) = called_tool(message) {
                listed_tool = self.proxy.tools.get(name);
                if let Some(tool) = &listed_tool {
                    mirrored = Some(&tool.mirrored);
                } else {
                    guess = Mirrored::guess(&posted.headers, message);
                    mirrored = Some(&guess);
                }
            }
            if let Err(reply) = check_headers(&posted.headers, message, mirrored) {
                return responder.reply(reply).await;
            }
        }

        let (link, route) = self.route(&posted);
        let route = self.hold(&link, route, &mut responder).await;
        match (route, posted.message) {
            (Route::Forward(rewritten), Ok(message)) => {
                if let Some(rewritten) = rewritten {
                    if let Some(mirrored) = mirrored {
                        mirrored.rewrite(&mut posted.headers, &rewritten);
                    }
                    posted.body = frame::line(&rewritten).into();
                }
                let exchange = Exchange {
                    method: Method::POST,
                    headers: posted.headers,
                    body: posted.body,
                    link,
                    message,
                };
                self.relay(exchange, responder).await;
            }
            (Route::Answer(reply), _) => responder.reply(reply).await,
            _ => responder.whole(http::plain(202, "")),
        }
    }

    fn route(&self, posted: &Posted) -> (Arc<Link>, Route) {
        let session = match &posted.message {
            Ok(message) if frame::is_modern(message) => None,
            _ => single_header(&posted.headers, headers::SESSION),
        };
        let link = self.sessions.link(session);
        let conversation = match &self.proxy.conversation_source {
            ConversationSource::Header(name) => single_header(&posted.headers, name),
            _ => session,
        };
        let route = block_in_place(|| {
            self.proxy
                .route(&link, &posted.message, conversation, posted.arrived_at)
        });
        (link, route)
    }

    fn end_idle_sessions(&self) {
        let time_to_live = self.proxy.enforcer.settings.time_to_live;
        for link in self.sessions.take_idle(time_to_live) {
            self.end_session(&link);
        }
    }

    fn end_session(&self, link: &Link) {
        self.sessions.remove(link);
        for id in link.awaited_ids() {
            self.proxy.lose(link, &id, link.cancel(&id));
        }
    }
}
