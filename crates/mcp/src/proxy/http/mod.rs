//! The proxy over Streamable HTTP: from a client's request to the route that it takes.

mod relay;
mod responder;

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
use tokio::{sync::oneshot, task::block_in_place};

use super::{ConversationSource, Proxy, Route, approval, calls::Held, link::Link};
use crate::{
    frame::{self, Reply},
    http::{
        self, Response, TOKEN_VARIABLE,
        headers::{self, Mirrored},
        sse,
        upstream::Upstream,
    },
};

const MAX_SESSIONS: usize = 100_000;
/// How long running calls get to finish when the proxy is told to stop.
const GRACE: Duration = Duration::from_secs(5);

struct Gateway {
    proxy: Arc<Proxy>,
    upstream: Upstream,
    /// The client's `Authorization` is ours, and not the server's to see.
    has_token: bool,
    /// The sessions of the older era, with when each was last used.
    sessions: Mutex<HashMap<Text, (Instant, Arc<Link>)>>,
    /// The links of requests that have no session, for their calls to be settled if we must stop.
    lone_links: Mutex<Vec<Arc<Link>>>,
    /// By the id of the question that awaits its answer.
    questions: Mutex<HashMap<Text, oneshot::Sender<Json>>>,
}

pub(super) fn serve(
    proxy: Proxy,
    address: SocketAddr,
    url: &str,
    token: Option<&str>,
) -> io::Result<()> {
    let (upstream, has_token) = (
        Upstream::new(url, token)?,
        std::env::var_os(TOKEN_VARIABLE).is_some(),
    );
    let gateway = Arc::new(Gateway {
        proxy: Arc::new(proxy),
        upstream,
        has_token,
        sessions: Mutex::default(),
        lone_links: Mutex::default(),
        questions: Mutex::default(),
    });
    let (serving, keeper) = (gateway.clone(), gateway.clone());
    gateway.proxy.spawn_maintenance(move || {
        keeper.end_sessions(keeper.proxy.enforcer.settings.time_to_live)
    })?;
    crate::lifecycle::on_all_cores(http::serve(address, GRACE, move |request| {
        serving.clone().respond(request)
    }))?;
    let links: Vec<_> = gateway
        .sessions
        .lock()
        .drain()
        .map(|(_, (_, link))| link)
        .chain(gateway.lone_links.lock().drain(..))
        .collect();
    gateway.proxy.shut_down(&links);
    Ok(())
}

/// The header's value, if it is given once.
fn single<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut values = headers.get_all(name).iter();
    values
        .next()
        .filter(|_| values.next().is_none())
        .and_then(|value| std::str::from_utf8(value.as_bytes()).ok())
}

impl Gateway {
    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Response {
        if request.uri().path().trim_end_matches('/') != "/mcp" {
            return http::plain(404, "not found; the endpoint is /mcp");
        }
        // In a task of its own, a call is settled even if its client goes away.
        let (responder, response) = Responder::new();
        tokio::spawn(async move { self.exchange(request, responder).await });
        response.await.unwrap_or_else(|_| {
            http::json(Reply {
                status: 500,
                ..Reply::error(None, frame::INTERNAL_ERROR, "Internal error")
            })
        })
    }

    async fn exchange(&self, request: Request<Incoming>, mut responder: Responder) {
        let (mut head, body) = request.into_parts();
        if self.has_token {
            head.headers.remove(AUTHORIZATION);
        }
        let session = single(&head.headers, headers::SESSION).map(Text::from);
        if head.method != Method::POST {
            let link = self.link(session.as_deref());
            return self
                .relay(
                    Exchange {
                        method: head.method,
                        headers: head.headers,
                        body: Bytes::new(),
                        link,
                        message: Json::Null,
                    },
                    responder,
                )
                .await;
        }
        if head
            .headers
            .get_all(CONTENT_ENCODING)
            .iter()
            .any(|encoding| encoding != "identity")
        {
            return responder.whole(http::plain(415, "a compressed request cannot be judged"));
        }
        let Some(text) = http::read_message(body).await else {
            return responder.whole(http::plain(408, "the request did not arrive"));
        };
        let (started, body) = (Instant::now(), text.as_ref().cloned().unwrap_or_default());
        let message = text.and_then(|text| http::unless_large(text.len(), || frame::parse(&text)));
        let tool = message
            .as_ref()
            .ok()
            .filter(|it| it.str("method") == Some("tools/call"))
            .and_then(|it| frame::params(it).str("name"));
        let known = tool.and_then(|name| self.proxy.tools.get(name));
        let guessed = message
            .as_ref()
            .ok()
            .filter(|_| tool.is_some() && known.is_none())
            .map(|it| Mirrored::guess(&head.headers, it));
        let mirrored = known
            .as_ref()
            .map(|tool| &tool.mirrored)
            .or(guessed.as_ref());
        if let Ok(message) = &message {
            if let Some(id) = approval::answered(message) {
                let _ = self
                    .questions
                    .lock()
                    .remove(id)
                    .map(|waiting| waiting.send(message.clone()));
                return responder.whole(http::plain(202, ""));
            }
            let parameters = || mirrored.map_or(Ok(()), |it| it.check(&head.headers, message));
            // The headers of other requests are the server's business.
            let is_call = tool.is_some()
                || head
                    .headers
                    .get_all(headers::METHOD)
                    .iter()
                    .any(|it| it == "tools/call");
            if is_call
                && let Err(reply) =
                    headers::check(&head.headers, message).and_then(|()| parameters())
            {
                return responder.reply(reply).await;
            }
        }
        let session = session.filter(|_| !message.as_ref().is_ok_and(frame::is_modern));
        let link = self.link(session.as_deref());
        let conversation = match &self.proxy.conversation_source {
            Some(ConversationSource::Header(name)) => single(&head.headers, name),
            _ => session.as_deref(),
        };
        let mut route = block_in_place(|| {
            self.proxy.route(
                &link,
                message.as_ref().map_err(|it| &**it),
                conversation,
                started,
            )
        });
        if let Route::Ask(question, held) = route {
            route = self.ask(&link, &question, *held, &mut responder).await;
        }
        match (route, message) {
            (Route::Forward(rewritten), Ok(message)) => {
                if let Some((mirrored, rewritten)) = mirrored.zip(rewritten.as_ref()) {
                    mirrored.rewrite(&mut head.headers, rewritten);
                }
                let body = rewritten.map_or(body, |it| frame::line(&it).into());
                self.relay(
                    Exchange {
                        method: Method::POST,
                        headers: head.headers,
                        body,
                        link,
                        message,
                    },
                    responder,
                )
                .await;
            }
            (Route::Answer(reply), _) => responder.reply(reply).await,
            _ => responder.whole(http::plain(202, "")),
        }
    }

    /// Asks on the call's own stream. The answer comes in a request of its own.
    async fn ask(
        &self,
        link: &Link,
        question: &Json,
        held: Held,
        responder: &mut Responder,
    ) -> Route {
        let (id, (sender, answer)) = (
            question.get("id").map(Json::to_plain).unwrap_or_default(),
            oneshot::channel(),
        );
        self.questions.lock().insert(id.clone(), sender);
        responder.stream(None);
        responder.send(sse::message(&frame::line(question))).await;
        let answer = tokio::select! {
            answer = tokio::time::timeout(self.proxy.approval_timeout, answer) => answer.ok().and_then(Result::ok),
            () = responder.gone() => None,
        };
        self.questions.lock().remove(&id);
        block_in_place(|| {
            self.proxy
                .resume(link, held, answer.as_ref().and_then(|it| it.get("result")))
        })
    }

    /// Without a session, ids mean nothing beyond their own request.
    fn link(&self, session: Option<&str>) -> Arc<Link> {
        let Some(name) = session else {
            return self.lone_link("");
        };
        let mut sessions = self.sessions.lock();
        if sessions.len() >= MAX_SESSIONS && !sessions.contains_key(name) {
            return self.lone_link(name);
        }
        let (used, link) = sessions
            .entry(name.into())
            .or_insert_with(|| (Instant::now(), Arc::new(Link::named(name))));
        *used = Instant::now();
        link.clone()
    }

    fn lone_link(&self, name: &str) -> Arc<Link> {
        self.lone_links
            .lock()
            .push_mut(Arc::new(Link::named(name)))
            .clone()
    }

    fn end_sessions(&self, idle: Duration) {
        self.lone_links
            .lock()
            .retain(|link| Arc::strong_count(link) > 1);
        let ended: Vec<_> = self
            .sessions
            .lock()
            .extract_if(|_, (used, link)| used.elapsed() > idle && Arc::strong_count(link) == 1)
            .collect();
        ended
            .iter()
            .for_each(|(_, (_, link))| self.end_session(link));
    }

    fn end_session(&self, link: &Link) {
        self.sessions.lock().remove(&link.name);
        link.ids()
            .iter()
            .for_each(|id| self.proxy.lose(link, id, link.cancel(id)));
    }
}
