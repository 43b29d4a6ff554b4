//! The enforcing proxy. This part knows messages and no transport: what may pass, what is rewritten,
//! and what is answered in the server's place.

mod ambiguity;
mod approval;
mod calls;
mod http;
mod inlet;
mod link;
mod outcomes;
mod parked;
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
use calls::Held;
use link::{Link, Pending};

use crate::{
    client::Endpoint,
    frame::{self, INVALID_REQUEST, Reply, Unreadable},
};

/// What tells conversations apart.
#[derive(Clone, Debug)]
pub enum ConversationSource {
    Header(String),
    Meta(String),
}

pub struct Proxy {
    policy: LivePolicy,
    enforcer: Enforcer,
    conversation_source: Option<ConversationSource>,
    approval_timeout: Duration,
    tools: tools::Catalog,
    parked: parked::Parked,
}

/// What becomes of a client's message.
enum Route {
    /// To the server: as it came, or as this instead.
    Forward(Option<Json>),
    Answer(Reply),
    /// The call waits while the client is sent this request to ask its user.
    Ask(Json, Box<Held>),
    Drop,
}

impl Proxy {
    pub fn new(
        policy: LivePolicy,
        enforcer: Enforcer,
        conversation_source: Option<ConversationSource>,
        approval_timeout: Duration,
    ) -> Proxy {
        Proxy {
            policy,
            enforcer,
            conversation_source,
            approval_timeout,
            tools: Default::default(),
            parked: Default::default(),
        }
    }

    /// Gives the exit status: the server's own if it ended first.
    pub fn run(self, upstream: &Endpoint, address: Option<SocketAddr>) -> io::Result<u8> {
        match (upstream, address, &self.conversation_source) {
            (Endpoint::Url { url, token }, Some(address), _) => {
                http::serve(self, address, url, token.as_deref()).map(|()| 0)
            }
            (_, None, Some(ConversationSource::Header(_))) => Err(io::Error::other(
                "stdio has no headers; use `--conversation meta:KEY`",
            )),
            (Endpoint::Command(command), None, _) => stdio::serve(self, command),
            _ => Err(io::Error::other(
                "give either a command, or `--port` with `--upstream`",
            )),
        }
    }

    /// `given` is what the transport takes for the conversation.
    fn route(
        &self,
        link: &Link,
        message: Result<&Json, &Unreadable>,
        given: Option<&str>,
        started: Instant,
    ) -> Route {
        let message = match message {
            Ok(message) => message,
            Err(Unreadable {
                envelope,
                failure: Some(failure @ Failure::Limit(_)),
            }) if let Some(id) = envelope.id().filter(|_| envelope.is_tool_call()) => {
                return Route::Answer(self.undecidable(id, None, *failure, started));
            }
            Err(unreadable) => return Route::Answer(unreadable.reply()),
        };
        if let Err(reply) = ambiguity::check(message) {
            return Route::Answer(reply);
        }
        let (method, params) = (message.str("method"), frame::params(message));
        let Some(id) = message.given("id").filter(|_| method.is_some()) else {
            match method {
                Some("tools/call") => return Route::Drop,
                Some("notifications/cancelled") if let Some(id) = params.get("requestId") => {
                    self.lose(link, id, link.cancel(id))
                }
                _ => {}
            }
            return Route::Forward(None);
        };
        let pending = match method {
            Some("tools/list") => Pending::List,
            Some("subscriptions/listen") => Pending::Subscription,
            Some(method @ ("tasks/get" | "tasks/result" | "tasks/cancel")) => Pending::Task {
                id: params.text("taskId").cloned().unwrap_or_default(),
                wants_result: method == "tasks/result",
            },
            _ => Pending::Other,
        };
        if !link.open(id, pending) {
            return Route::Answer(Reply::error(
                None,
                INVALID_REQUEST,
                "a request with this id is already in flight",
            ));
        }
        match method {
            Some("initialize") => link.note_capabilities(params.get("capabilities")),
            Some("tools/call") => {
                return self.call(
                    link,
                    id,
                    message,
                    self.conversation(message, given),
                    started,
                );
            }
            _ => {}
        }
        Route::Forward(None)
    }

    fn conversation(&self, message: &Json, given: Option<&str>) -> Option<Text> {
        const LONGEST: usize = 1024;
        let name = match &self.conversation_source {
            Some(ConversationSource::Meta(key)) => frame::meta(message, key)
                .filter(|it| frame::is_id(it))?
                .to_plain(),
            _ => given?.into(),
        };
        // A store keeps approvals under names that start with a control character.
        Some(name)
            .filter(|name| (1..=LONGEST).contains(&name.len()) && !name.contains(char::is_control))
    }

    /// Runs for as long as the process does.
    fn spawn_maintenance(self: &Arc<Self>, also: impl Fn() + Send + 'static) -> io::Result<()> {
        let proxy = self.clone();
        assay_runtime::threads::spawn(move || {
            loop {
                std::thread::sleep(Duration::from_millis(200));
                proxy
                    .enforcer
                    .retry_settling(Instant::now() + proxy.enforcer.settings.timeout);
                proxy
                    .parked
                    .expired(false)
                    .into_iter()
                    .for_each(|call| proxy.settle(call, Outcome::Unknown));
                also();
            }
        })
    }

    /// Leaves no call running in a store that outlives the process.
    fn shut_down(&self, links: &[Arc<Link>]) {
        for link in links {
            link.ids()
                .iter()
                .for_each(|id| self.end(link.close(id), Outcome::Unknown));
        }
        self.parked
            .expired(true)
            .into_iter()
            .for_each(|call| self.settle(call, Outcome::Unknown));
        self.enforcer
            .retry_settling(Instant::now() + self.enforcer.settings.timeout);
    }
}

#[cfg(fuzzing)]
impl Proxy {
    /// Takes each line as the server's and then as the client's, and gives those that would go on to the server.
    pub fn forwarded(&self, mut input: &[u8]) -> Vec<Vec<u8>> {
        let (link, mut line, mut forwarded) = (Link::named(""), Vec::new(), Vec::new());
        while let Ok(frame::Line::Whole | frame::Line::TooLong(_)) =
            frame::read_line(&mut input, &mut line, 1024)
        {
            let _ = self.inspect(&link, &line);
            let message = frame::parse(&line);
            if let Route::Forward(rewritten) = self.route(
                &link,
                message.as_ref().map_err(|it| &**it),
                Some("c"),
                Instant::now(),
            ) {
                forwarded.push(rewritten.as_ref().map_or(line.clone(), frame::line));
            }
        }
        forwarded
    }
}
