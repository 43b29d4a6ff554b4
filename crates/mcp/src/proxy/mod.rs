//! The enforcing proxy.
//!
//! `stdio` and `http` move bytes. The rest knows messages and no transport: what may pass, what is
//! rewritten, and what is answered in the server's place. It holds no history, which is the
//! enforcer's job.

mod ambiguity;
mod answers;
mod approval;
mod approver;
mod audit;
mod calls;
mod capabilities;
mod catalog;
mod context;
mod conversation;
mod elicitation;
mod handover;
mod http;
mod link;
mod notes;
mod outcomes;
mod parked;
mod pending;
mod pins;
mod refusal;
mod replica_tools;
mod route;
mod screening;
mod stdio;
mod tools;

use std::{
    io,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use assay_engine::{
    Outcome,
    json::{Json, Text},
};
use assay_runtime::{Failure, enforcer::Enforcer, policy_files::LivePolicy};
pub use context::ContextSource;
use context::Sender;
pub use conversation::ConversationSource;
use link::Link;
use pending::Pending;
pub use pins::Pins;
use route::Route;
use tokio::sync::watch;

use crate::{
    client::Endpoint,
    frame::{self, INVALID_REQUEST, Reply, Unreadable},
};

const MAINTENANCE_INTERVAL: Duration = Duration::from_millis(100);

/// Stands between MCP clients and one server, and holds every `tools/call` to the policy.
pub struct Proxy {
    policy: LivePolicy,
    enforcer: Arc<Enforcer>,
    options: Options,
    /// The same for all replicas before one server, and for no other proxy.
    server_name: String,
    known_tools: tools::KnownTools,
    parked: parked::Parked,
    /// Counts the reloads that change which tools are visible.
    tools_changed: watch::Sender<usize>,
}

/// What a proxy does beyond enforcing the policy.
pub struct Options {
    pub conversation_source: ConversationSource,
    /// Each field of the context, once.
    pub context: Vec<(Text, ContextSource)>,
    /// How long a person has to answer, and how long a no then stands.
    pub approval_timeout: Duration,
    /// The shell command that asks a person, in place of the client.
    pub approve_with: Option<String>,
    pub pins: Option<Pins>,
    /// Resources and prompts are shut out.
    pub tools_only: bool,
    /// Other proxies may share its store and serve the same clients.
    pub may_have_replicas: bool,
}

impl Proxy {
    /// A proxy that has yet to be run.
    pub fn new(policy: LivePolicy, enforcer: Enforcer, options: Options) -> Proxy {
        Proxy {
            policy,
            enforcer: Arc::new(enforcer),
            options,
            server_name: String::new(),
            known_tools: tools::KnownTools::default(),
            parked: parked::Parked::default(),
            tools_changed: watch::Sender::new(0),
        }
    }

    /// Serves HTTP at `address`, or else stdio. Gives the exit status, which is the server's own if
    /// it ended first.
    pub fn run(mut self, upstream: &Endpoint, address: Option<SocketAddr>) -> io::Result<u8> {
        self.server_name = match upstream {
            Endpoint::Url { url, .. } => url.clone(),
            Endpoint::Command(_) => assay_runtime::random_id()
                .map_err(|_| io::ErrorKind::Unsupported)?
                .to_string(),
        };
        self.enforcer.start_upkeep()?;
        match (upstream, address, &self.options.conversation_source) {
            (Endpoint::Url { url, token }, Some(address), _) => {
                http::serve(self, address, url, token.as_deref())?;
                Ok(0)
            }
            (_, None, ConversationSource::Header(_)) => Err(io::Error::other(
                "stdio has no headers; use `--conversation parent`, `env:NAME` or `meta:KEY`",
            )),
            (_, None, _) if self.has_context_header() => Err(io::Error::other(
                "stdio has no headers; use `--context NAME=env:VAR`, `meta:KEY` or `text:VALUE`",
            )),
            (Endpoint::Command(command), None, _) => stdio::serve(self, command),
            _ => Err(io::Error::other(
                "give either a command, or `--port` with `--upstream`",
            )),
        }
    }

    /// Says what becomes of a client's message.
    fn route(
        &self,
        link: &Link,
        message: &Result<Json, Box<Unreadable>>,
        sender: &Sender,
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
        if self.shuts_out(method) {
            return Route::Answer(capabilities::not_offered(id, message));
        }
        if !link.open(id, Pending::of_request(method, params, &link.catalog)) {
            let cause = "a request with this id is already in flight";
            return Route::Answer(Reply::error(None, INVALID_REQUEST, cause));
        }
        if method == "tools/call" {
            return self.route_call(link, id, message, sender, started);
        }
        if method == "initialize" {
            link.set_can_ask(elicitation::can_ask(params.get("capabilities")));
        }
        Route::Forward(None)
    }

    fn route_notification(&self, link: &Link, method: &str, params: &Json) -> Route {
        // Some servers would run it, and it has no answer to learn the outcome from.
        if method == "tools/call" || self.shuts_out(method) {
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
            self.audit_unread(id, None, failure, started);
            return refusal::undecided(id, &Json::Null, failure);
        }
        unreadable.reply()
    }

    /// Ends parked calls as they expire, looks out for reloads, and does the transport's own
    /// `chore`, for as long as the process runs.
    fn spawn_maintenance(
        self: &Arc<Self>,
        mut chore: impl FnMut() + Send + 'static,
    ) -> io::Result<()> {
        let proxy = self.clone();
        let mut old_policy = self.policy.get();
        assay_runtime::threads::spawn(move || {
            loop {
                std::thread::sleep(MAINTENANCE_INTERVAL);
                proxy.end_expired();
                let policy = proxy.policy.get();
                if !Arc::ptr_eq(&policy, &old_policy)
                    && proxy.changes_visible_tools(&old_policy, &policy)
                {
                    proxy.tools_changed.send_modify(|reloads| *reloads += 1);
                }
                old_policy = policy;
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
        self.end_all_parked();
        let deadline = Instant::now() + self.enforcer.settings.timeout;
        self.enforcer.retry_backlog(deadline);
    }
}

#[cfg(fuzzing)]
impl Proxy {
    /// Takes each line as the server's and then as the client's, and gives those that would go on
    /// to the server.
    pub fn forwarded(&self, mut input: &[u8]) -> Vec<Vec<u8>> {
        let link = Link::new("", Arc::default(), Vec::new());
        let mut line = Vec::new();
        let mut forwarded = Vec::new();
        let sender = Sender {
            conversation: Some("c".into()),
            context: Vec::new(),
        };
        while let Ok(frame::Line::Whole | frame::Line::TooLong(_)) =
            frame::read_line(&mut input, &mut line, 1024)
        {
            let _ = self.inspect(&link, &line);
            match self.route(&link, &frame::parse(&line), &sender, Instant::now()) {
                Route::Forward(Some(rewritten)) => forwarded.push(frame::line(&rewritten)),
                Route::Forward(None) => forwarded.push(line.clone()),
                _ => {}
            }
        }
        forwarded
    }
}
