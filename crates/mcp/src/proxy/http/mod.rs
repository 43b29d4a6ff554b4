//! The proxy over Streamable HTTP: from a client's request to the route that it takes.

mod clients;
mod cors;
mod exchange;
mod holding;
mod oauth;
mod relay;
mod responder;
mod sessions;
mod streams;

use std::{
    io,
    net::SocketAddr,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use assay_engine::json::{Json, Text};
use bytes::Bytes;
use cors::Cors;
use exchange::Exchange;
use foldhash::HashMap;
use hyper::{
    HeaderMap, Method, Request, StatusCode,
    body::Incoming,
    header::{AUTHORIZATION, CONTENT_ENCODING, ORIGIN},
};
use oauth::Discovery;
use parking_lot::Mutex;
use responder::Responder;
use sessions::Sessions;
use tokio::{
    sync::oneshot,
    task::{block_in_place, spawn_blocking},
    time::timeout,
};

use super::{
    ContextSource, ConversationSource, Proxy,
    context::Sender,
    elicitation::{self, Answer},
    link::Link,
    route::Route,
};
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
/// How long the server gets for a request that the proxy makes on the side.
const SIDE_REQUEST_TIME: Duration = Duration::from_secs(5);
/// A decision on a message of this size may be stuck past its deadline.
const LARGE_BYTES: usize = 64 * 1024;

struct Gateway {
    proxy: Arc<Proxy>,
    upstream: Upstream,
    /// The client's `Authorization` is ours, and not the server's to see.
    has_token: bool,
    sessions: Sessions,
    /// By the question that awaits its answer: its name, and the session that was asked.
    questions: Mutex<HashMap<String, oneshot::Sender<Answer>>>,
    cors: Cors,
    discovery: Discovery,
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
        cors: Cors::default(),
        discovery: Discovery::default(),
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

/// Whether a status says that the server ran nothing, and that the client must first sign in or
/// start a new session.
fn turns_client_away(status: StatusCode) -> bool {
    matches!(status.as_u16(), 401 | 403 | 404)
}

fn internal_error() -> Reply {
    Reply {
        status: 500,
        ..Reply::error(None, frame::INTERNAL_ERROR, "Internal error")
    }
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
        let path = request.uri().path().trim_end_matches('/');
        if path != "/mcp" {
            let metadata = self
                .discovery
                .metadata(&self.upstream, path, request.headers())
                .await;
            return metadata.unwrap_or_else(|| http::plain(404, "not found; the endpoint is /mcp"));
        }
        let page = request.headers().get(ORIGIN).cloned();
        let address = oauth::Address::of(request.headers());
        let mut response = if http::is_preflight(&request) {
            cors::preflight(&self.upstream, request.headers()).await
        } else {
            self.clone().respond_in_own_task(request).await
        };
        self.discovery
            .rewrite_challenges(response.headers_mut(), &address);
        if let Some(page) = page {
            self.cors.apply(&self.upstream, page, &mut response).await;
        }
        response
    }

    /// In a task of its own, a call is finished even if its client goes away.
    async fn respond_in_own_task(self: Arc<Self>, request: Request<Incoming>) -> Response {
        let (responder, response) = Responder::new();
        tokio::spawn(async move { self.handle(request, responder).await });
        response
            .await
            .unwrap_or_else(|_| http::json(internal_error()))
    }

    async fn handle(&self, request: Request<Incoming>, mut responder: Responder) {
        let (mut head, body) = request.into_parts();
        if self.has_token {
            head.headers.remove(AUTHORIZATION);
        }
        if head.method != Method::POST {
            let exchange = Exchange {
                link: self.link(&head.headers, &Json::Null),
                method: head.method,
                headers: head.headers,
                body: Bytes::new(),
                message: Json::Null,
                sent_at: Instant::now(),
                given_up_at: OnceLock::new(),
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
        let link = self.link(
            &posted.headers,
            posted.message.as_ref().unwrap_or(&Json::Null),
        );
        let listed_tool;
        let guess;
        let mut mirrored = None;
        if let Ok(message) = &posted.message {
            if let Some(name) = elicitation::question_answered_by(message) {
                self.deliver_answer(&link, name, Answer::in_response(message));
                return responder.whole(http::plain(202, ""));
            }
            if let Some(name) = called_tool(message) {
                listed_tool = link.catalog.get(name);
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

        let route = self.route(&link, &posted).await;
        let route = self
            .hold(&link, &posted.headers, route, &mut responder)
            .await;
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
                    sent_at: Instant::now(),
                    given_up_at: OnceLock::new(),
                };
                self.relay(exchange, responder).await;
            }
            (Route::Answer(reply), _) => responder.reply(reply).await,
            // It was cancelled, and a request is answered with a stream even if that stays empty.
            (_, Ok(message)) if message.given("id").is_some() => responder.stream(None),
            _ => responder.whole(http::plain(400, "this notification is not passed on")),
        }
    }

    /// The link for a request with these headers. A modern `message` belongs to no session.
    fn link(&self, headers: &HeaderMap, message: &Json) -> Arc<Link> {
        if let Some(session) = single_header(headers, headers::SESSION)
            && !frame::is_modern(message)
        {
            return self.sessions.link(session);
        }
        let own = self
            .sessions
            .lone_link(headers, self.conversation_header(headers));
        // A cancellation comes in a request of its own, and is about one that came before.
        if message.str("method") == Some("notifications/cancelled")
            && message.get("id").is_none()
            && let Some(id) = frame::params(message).get("requestId")
            && let Some(earlier) = self.sessions.lone_link_awaiting(&own, id)
        {
            return earlier;
        }
        own
    }

    fn conversation_header<'h>(&self, headers: &'h HeaderMap) -> Option<&'h str> {
        match &self.proxy.options.conversation_source {
            ConversationSource::Header(name) => single_header(headers, name),
            _ => None,
        }
    }

    fn sender(&self, link: &Link, headers: &HeaderMap) -> Sender {
        let conversation = match &self.proxy.options.conversation_source {
            ConversationSource::Header(_) => self.conversation_header(headers).map(Text::from),
            _ => Some(link.name.clone()),
        };
        let mut context = Vec::new();
        for (field, source) in &self.proxy.options.context {
            if let ContextSource::Header(name) = source
                && headers.contains_key(name)
            {
                // One that is given twice, or is no text, must neither be chosen nor seem absent.
                let value = single_header(headers, name).map_or_else(Json::unreadable, Json::from);
                context.push((field.clone(), value));
            }
        }
        Sender {
            conversation,
            context,
        }
    }

    async fn route(&self, link: &Arc<Link>, posted: &Posted) -> Route {
        let sender = self.sender(link, &posted.headers);
        match &posted.message {
            Ok(call) if posted.body.len() >= LARGE_BYTES && called_tool(call).is_some() => {
                self.route_within_deadline(link, call, sender, posted.arrived_at)
                    .await
            }
            message => {
                block_in_place(|| self.proxy.route(link, message, &sender, posted.arrived_at))
            }
        }
    }

    /// A pattern over one long text cannot be stopped, so a large call is decided in another thread.
    async fn route_within_deadline(
        &self,
        link: &Arc<Link>,
        call: &Json,
        sender: Sender,
        started: Instant,
    ) -> Route {
        /// A decision that polls its meter ends by itself within this long after its deadline.
        const MARGIN: Duration = Duration::from_millis(50);
        let mut routing = spawn_blocking({
            let (proxy, link, call) = (self.proxy.clone(), link.clone(), call.clone());
            move || proxy.route(&link, &Ok(call), &sender, started)
        });
        let routed =
            match timeout(self.proxy.enforcer.settings.timeout + MARGIN, &mut routing).await {
                Ok(routed) => routed,
                Err(_) => match self.proxy.give_up_on(link, call, started) {
                    Some(refusal) => return Route::Answer(refusal),
                    None => routing.await,
                },
            };
        routed.unwrap_or_else(|_panicked| Route::Answer(internal_error()))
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
