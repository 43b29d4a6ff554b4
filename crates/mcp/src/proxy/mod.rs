//! The enforcing proxy.
//!
//! `stdio` and `http` move bytes. The rest knows messages and no transport: what may pass, what is
//! rewritten, and what is answered in the server's place. It holds no history, which is the
//! enforcer's job.

mod ambiguity;
mod approval;
mod calls;
mod conversation;
mod http;
mod link;
mod outcomes;
mod parked;
mod pending;
mod route;
mod stdio;
mod tools;

use std::{
    io,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use assay_engine::{Outcome, json::Json};
use assay_runtime::{Failure, enforcer::Enforcer, policy_files::LivePolicy};
pub use conversation::ConversationSource;
use link::Link;
use pending::Pending;
use route::Route;

use crate::{
    client::Endpoint,
    frame::{self, INVALID_REQUEST, Reply, Unreadable},
};

const MAINTENANCE_INTERVAL: Duration = Duration::from_millis(200);

/// Stands between MCP clients and one server, and holds every `tools/call` to the policy.
pub struct Proxy {
    policy: LivePolicy,
    enforcer: Arc<Enforcer>,
    conversation_source: ConversationSource,
    approval_timeout: Duration,
    tools: tools::Catalog,
    parked: parked::Parked,
}

impl Proxy {
    /// `approval_timeout` is how long a person has to answer.
    pub fn new(
        policy: LivePolicy,
        enforcer: Enforcer,
        conversation_source: ConversationSource,
        approval_timeout: Duration,
    ) -> Proxy {
        Proxy {
            policy,
            enforcer: Arc::new(enforcer),
            conversation_source,
            approval_timeout,
            tools: tools::Catalog::default(),
            parked: parked::Parked::default(),
        }
    }

    /// Serves HTTP at `address`, or else stdio. Gives the exit status, which is the server's own if
    /// it ended first.
    pub fn run(self, upstream: &Endpoint, address: Option<SocketAddr>) -> io::Result<u8> {
        self.enforcer.start_upkeep()?;
        match (upstream, address, &self.conversation_source) {
            (Endpoint::Url { url, token }, Some(address), _) => {
                http::serve(self, address, url, token.as_deref())?;
                Ok(0)
            }
            (_, None, ConversationSource::Header(_)) => Err(io::Error::other(
                "stdio has no headers; use `--conversation parent`, `env:NAME` or `meta:KEY`",
            )),
            (Endpoint::Command(command), None, _) => stdio::serve(self, command),
            _ => Err(io::Error::other(
                "give either a command, or `--port` with `--upstream`",
            )),
        }
    }

    /// Says what becomes of a client's message. `from_transport` is the name that the transport
    /// has for the conversation.
    fn route(
        &self,
        link: &Link,
        message: &Result<Json, Box<Unreadable>>,
        from_transport: Option<&str>,
        started: Instant,
    ) -> Route {
        let message = match message {
            Ok(message) => message,
            Err(unreadable) => return Route::Answer(self.refuse_unreadable(unreadable, started)),
        };
        if let Err(reply) = ambiguity::check(message) {
            return Route::Answer(reply);
        }
        let Some(method) = message.str("method") else {
            return Route::Forward(None);
        };
        let params = frame::params(message);
        let Some(id) = message.given("id") else {
            return self.route_notification(link, method, params);
        };
        if !link.open(id, Pending::of_request(method, params)) {
            let cause = "a request with this id is already in flight";
            return Route::Answer(Reply::error(None, INVALID_REQUEST, cause));
        }
        if method == "tools/call" {
            let conversation = self.conversation_source.name(message, from_transport);
            return self.route_call(link, id, message, conversation, started);
        }
        if method == "initialize" {
            link.set_can_ask(approval::can_ask(params.get("capabilities")));
        }
        Route::Forward(None)
    }

    fn route_notification(&self, link: &Link, method: &str, params: &Json) -> Route {
        // Some servers would run it, and it has no answer to learn the outcome from.
        if method == "tools/call" {
            return Route::Drop;
        }
        if method == "notifications/cancelled"
            && let Some(id) = params.get("requestId")
        {
            self.lose(link, id, link.cancel(id));
        }
        Route::Forward(None)
    }

    /// A tool call that is over a limit is refused like any other, so that the model is told.
    fn refuse_unreadable(&self, unreadable: &Unreadable, started: Instant) -> Reply {
        if let Some(failure @ Failure::Limit(_)) = unreadable.failure
            && unreadable.envelope.is_tool_call()
            && let Some(id) = unreadable.envelope.id()
        {
            return self.undecidable(id, None, failure, started);
        }
        unreadable.reply()
    }

    /// Ends parked calls as they expire, and does the transport's own `chore`, for as long as the
    /// process runs.
    fn spawn_maintenance(self: &Arc<Self>, chore: impl Fn() + Send + 'static) -> io::Result<()> {
        let proxy = self.clone();
        assay_runtime::threads::spawn(move || {
            loop {
                std::thread::sleep(MAINTENANCE_INTERVAL);
                for call in proxy.parked.take_expired() {
                    proxy.finish(call, Outcome::Unknown);
                }
                chore();
            }
        })
    }

    /// Ends every call now, so that a process which shares the store need not wait for the leases.
    fn shut_down(&self, links: &[Arc<Link>]) {
        for link in links {
            for id in link.awaited_ids() {
                self.end_request(link.close(&id), Outcome::Unknown);
            }
        }
        for call in self.parked.take_all() {
            self.finish(call, Outcome::Unknown);
        }
        let deadline = Instant::now() + self.enforcer.settings.timeout;
        self.enforcer.retry_backlog(deadline);
    }
}

#[cfg(fuzzing)]
impl Proxy {
    /// Takes each line as the server's and then as the client's, and gives those that would go on
    /// to the server.
    pub fn forwarded(&self, mut input: &[u8]) -> Vec<Vec<u8>> {
        let link = Link::named("");
        let mut line = Vec::new();
        let mut forwarded = Vec::new();
        while let Ok(frame::Line::Whole | frame::Line::TooLong(_)) =
            frame::read_line(&mut input, &mut line, 1024)
        {
            let _ = self.inspect(&link, &line);
            match self.route(&link, &frame::parse(&line), Some("c"), Instant::now()) {
                Route::Forward(Some(rewritten)) => forwarded.push(frame::line(&rewritten)),
                Route::Forward(None) => forwarded.push(line.clone()),
                _ => {}
            }
        }
        forwarded
    }
}
