//! The enforcing proxy. This part knows messages and no transport: what may pass, what is rewritten,
//! and what is answered in the server's place.

mod ambiguity;
mod approval;
mod calls;
mod http;
mod inlet;
mod link;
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
use calls::{Forwarded, Held};
use link::{Link, Pending};
pub(crate) use stdio::stop;

use crate::{
    Failure,
    client::Endpoint,
    enforcer::Enforcer,
    envelope::Envelope,
    frame::{self, INTERNAL_ERROR, INVALID_REQUEST, Reply, Unreadable},
    policy_files::LivePolicy,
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
            (_, None, Some(ConversationSource::Header(_))) => {
                Err(io::Error::other("stdio has no headers; use `--conversation meta:KEY`"))
            }
            (Endpoint::Command(command), None, _) => stdio::serve(self, command),
            _ => Err(io::Error::other("give either a command, or `--port` with `--upstream`")),
        }
    }

    /// `given` is what the transport takes for the conversation.
    fn route(&self, link: &Link, message: Result<&Json, &Unreadable>, given: Option<&str>, started: Instant) -> Route {
        let message = match message {
            Ok(message) => message,
            Err(Unreadable { envelope, failure: Some(failure @ Failure::Limit(_)) })
                if let Some(id) = envelope.id().filter(|_| envelope.is_tool_call()) =>
            {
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
            return Route::Answer(Reply::error(None, INVALID_REQUEST, "a request with this id is already in flight"));
        }
        match method {
            Some("initialize") => link.note_capabilities(params.get("capabilities")),
            Some("tools/call") => return self.call(link, id, message, self.conversation(message, given), started),
            _ => {}
        }
        Route::Forward(None)
    }

    fn conversation(&self, message: &Json, given: Option<&str>) -> Option<Text> {
        const LONGEST: usize = 1024;
        let name = match &self.conversation_source {
            Some(ConversationSource::Meta(key)) => frame::meta(message, key).filter(|it| frame::is_id(it))?.to_plain(),
            _ => given?.into(),
        };
        // A store keeps approvals under names that start with a control character.
        Some(name).filter(|name| (1..=LONGEST).contains(&name.len()) && !name.contains(char::is_control))
    }

    /// Notes what a server's message says. Gives a line to send in its place, if any; an error if it is not JSON.
    fn inspect(&self, link: &Link, text: &[u8]) -> Result<Option<Vec<u8>>, ()> {
        match Json::parse(text) {
            Ok(message @ Json::Object(_)) => Ok(self.response(link, &message).map(|rewritten| frame::line(&rewritten))),
            Ok(Json::Array(_)) => Ok(None),
            Ok(_) => Err(()),
            // JSON that we will not interpret is still the client's to read, but it proves nothing.
            Err(_) => {
                serde_json::from_slice::<serde::de::IgnoredAny>(text).map_err(drop)?;
                let envelope = Envelope::of(text);
                self.end(
                    envelope.id().filter(|_| envelope.method.is_none()).and_then(|id| link.close(id)),
                    Outcome::Unknown,
                );
                Ok(None)
            }
        }
    }

    fn response(&self, link: &Link, message: &Json) -> Option<Json> {
        let id = message.get("id").filter(|_| message.get("method").is_none())?;
        let pending = match link.close(id)? {
            Pending::Cancelled => self
                .parked
                .take(&parked::cancelled_key(link, id))
                .map_or(Pending::List, |call| Pending::Call(call.into())),
            pending => pending,
        };
        let result = message.get("result").filter(|_| message.given("error").is_none());
        let rewritten = match (pending, result) {
            (Pending::List, Some(result)) => {
                self.tools.learn(result, |name| !self.enforcer.settings.observe && self.policy.get().never_allows(name))
            }
            (Pending::Call(call), Some(result)) => self.returned(link, *call, result),
            (Pending::Task { id, wants_result }, _) => self.task_news(link, &id, wants_result, result),
            (other, _) => return (self.end(Some(other), Outcome::Failed), None).1,
        };
        Some(message.with("result", rewritten?))
    }

    fn end(&self, pending: Option<Pending>, outcome: Outcome) {
        if let Some(Pending::Call(call)) = pending {
            self.settle(*call, outcome);
        }
    }

    /// A server may ignore a cancellation or a lost connection, so for a while the call still counts as running.
    fn lose(&self, link: &Link, id: &Json, pending: Option<Pending>) {
        match pending {
            Some(Pending::Call(call)) if call.running.as_ref().is_some_and(|it| it.is_watched()) => {
                let homeless = self.parked.park(vec![parked::cancelled_key(link, id)], *call, parked::WIND_DOWN);
                homeless.into_iter().for_each(|call| self.settle(call, Outcome::Unknown));
            }
            other => self.end(other, Outcome::Unknown),
        }
    }

    fn settle(&self, call: Forwarded, outcome: Outcome) {
        call.running.into_iter().for_each(|running| self.enforcer.settle(running, outcome.clone()));
    }

    /// Ends a request that the server will never answer.
    fn abandon(&self, link: &Link, id: &Json, outcome: Outcome, why: &str) -> Option<Reply> {
        let pending = link.close(id)?;
        let is_awaited = !matches!(pending, Pending::Cancelled);
        match outcome {
            Outcome::Unknown => self.lose(link, id, Some(pending)),
            known => self.end(Some(pending), known),
        }
        is_awaited.then(|| Reply { status: 502, ..Reply::error(Some(id), INTERNAL_ERROR, why) })
    }

    /// Runs for as long as the process does.
    fn keep_house(self: &Arc<Self>, also: impl Fn() + Send + 'static) -> io::Result<()> {
        let proxy = self.clone();
        crate::lifecycle::spawn(move || {
            loop {
                std::thread::sleep(Duration::from_millis(200));
                proxy.enforcer.retry_settling(Instant::now() + proxy.enforcer.settings.timeout);
                proxy.parked.expired(false).into_iter().for_each(|call| proxy.settle(call, Outcome::Unknown));
                also();
            }
        })
    }

    /// Leaves no call running in a store that outlives the process.
    fn shut_down(&self, links: &[Arc<Link>]) {
        for link in links {
            link.ids().iter().for_each(|id| self.end(link.close(id), Outcome::Unknown));
        }
        self.parked.expired(true).into_iter().for_each(|call| self.settle(call, Outcome::Unknown));
        self.enforcer.retry_settling(Instant::now() + self.enforcer.settings.timeout);
    }
}
