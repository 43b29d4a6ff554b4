//! What comes back from the server, and every other way in which a forwarded call ends.

use assay_engine::{Outcome, json::Json};
use assay_runtime::enforcer::describe_fix;

use super::{
    Proxy,
    calls::Forwarded,
    link::{Link, Pending},
    parked::{self, LONGEST_WAIT, retry_key, task_key},
};
use crate::{
    envelope::Envelope,
    frame::{self, INTERNAL_ERROR, Reply},
};

impl Proxy {
    /// Notes what a server's message says. Gives a line to send in its place, if any; an error if it is not JSON.
    pub(super) fn inspect(&self, link: &Link, text: &[u8]) -> Result<Option<Vec<u8>>, ()> {
        match Json::parse(text) {
            Ok(message @ Json::Object(_)) => Ok(self
                .response(link, &message)
                .map(|rewritten| frame::line(&rewritten))),
            Ok(Json::Array(_)) => Ok(None),
            Ok(_) => Err(()),
            // JSON that we will not interpret is still the client's to read, but it proves nothing.
            Err(_) => {
                serde_json::from_slice::<serde::de::IgnoredAny>(text).map_err(drop)?;
                let envelope = Envelope::of(text);
                self.end(
                    envelope
                        .id()
                        .filter(|_| envelope.method.is_none())
                        .and_then(|id| link.close(id)),
                    Outcome::Unknown,
                );
                Ok(None)
            }
        }
    }

    fn response(&self, link: &Link, message: &Json) -> Option<Json> {
        let id = message
            .get("id")
            .filter(|_| message.get("method").is_none())?;
        let (pending, on_error) = match link.close(id)? {
            Pending::Cancelled => {
                let call = self.parked.take(&parked::cancelled_key(link, id));
                // An error may only say that the server has stopped waiting.
                (
                    call.map_or(Pending::List, |call| Pending::Call(call.into())),
                    Outcome::Unknown,
                )
            }
            pending => (pending, Outcome::Failed),
        };
        let result = message
            .get("result")
            .filter(|_| message.given("error").is_none());
        let rewritten = match (pending, result) {
            (Pending::List, Some(result)) => self.tools.learn(result, |name| {
                !self.enforcer.settings.observe && self.policy.get().never_allows(name)
            }),
            (Pending::Call(call), Some(result)) => self.returned(link, *call, result),
            (Pending::Task { id, wants_result }, _) => {
                self.task_news(link, &id, wants_result, result)
            }
            (other, _) => {
                self.end(Some(other), on_error);
                None
            }
        };
        Some(message.with("result", rewritten?))
    }

    pub(super) fn end(&self, pending: Option<Pending>, outcome: Outcome) {
        if let Some(Pending::Call(call)) = pending {
            self.settle(*call, outcome);
        }
    }

    /// A server may ignore a cancellation or a lost connection, so for a while the call still counts as running.
    pub(super) fn lose(&self, link: &Link, id: &Json, pending: Option<Pending>) {
        match pending {
            Some(Pending::Call(call))
                if call.running.as_ref().is_some_and(|it| it.is_watched()) =>
            {
                let homeless = self.parked.park(
                    vec![parked::cancelled_key(link, id)],
                    *call,
                    parked::WIND_DOWN,
                );
                homeless
                    .into_iter()
                    .for_each(|call| self.settle(call, Outcome::Unknown));
            }
            other => self.end(other, Outcome::Unknown),
        }
    }

    pub(super) fn settle(&self, call: Forwarded, outcome: Outcome) {
        call.running
            .into_iter()
            .for_each(|running| self.enforcer.settle(running, outcome.clone()));
    }

    /// Ends a request that the server will never answer.
    pub(super) fn abandon(
        &self,
        link: &Link,
        id: &Json,
        outcome: Outcome,
        why: &str,
    ) -> Option<Reply> {
        let pending = link.close(id)?;
        let is_awaited = !matches!(pending, Pending::Cancelled);
        match outcome {
            Outcome::Unknown => self.lose(link, id, Some(pending)),
            known => self.end(Some(pending), known),
        }
        is_awaited.then(|| Reply {
            status: 502,
            ..Reply::error(Some(id), INTERNAL_ERROR, why)
        })
    }

    /// Deals with a call's result. Gives the result to send in its place, if any.
    fn returned(&self, link: &Link, call: Forwarded, result: &Json) -> Option<Json> {
        let (kind, state) = (result.str("resultType"), result.get("requestState"));
        let task = result
            .get("task")
            .or(Some(result).filter(|_| kind == Some("task")))
            .and_then(|task| task.str("taskId"));
        if kind == Some("input_required") || task.is_some() {
            let retry =
                (task.is_none() || state.is_some()).then(|| retry_key(&call.request, state));
            let keys = retry
                .into_iter()
                .chain(task.map(|task| task_key(&link.name, task)))
                .collect();
            self.parked
                .park(keys, call, LONGEST_WAIT)
                .into_iter()
                .for_each(|homeless| self.settle(homeless, Outcome::Unknown));
            return None;
        }
        let note = call
            .fixed
            .as_ref()
            .map(|fixed| frame::text_block(describe_fix(&call.request.args, fixed)));
        let is_outcome = result.as_object().is_some() && matches!(kind, None | Some("complete"));
        self.settle(
            call,
            if is_outcome {
                Outcome::from_mcp(result)
            } else {
                Outcome::Unknown
            },
        );
        Some(
            result.with(
                "content",
                Json::list(
                    result
                        .items("content")
                        .iter()
                        .chain([&note.filter(|_| is_outcome)?]),
                ),
            ),
        )
    }

    /// Deals with the answer to a question about a task, whose final result is its call's outcome.
    fn task_news(
        &self,
        link: &Link,
        task: &str,
        wants_result: bool,
        answer: Option<&Json>,
    ) -> Option<Json> {
        let key = task_key(&link.name, task);
        self.parked.renew(&key);
        let (has_failed, answer) = (answer.is_none(), answer.unwrap_or(&Json::Null));
        let outcome = match (answer.str("status"), answer.get("result")) {
            // The error may be the call's, or only say that the task is forgotten.
            _ if wants_result && has_failed => Outcome::Unknown,
            _ if wants_result => return self.returned(link, self.parked.take(&key)?, answer),
            (Some("completed"), Some(result)) => {
                return Some(answer.with(
                    "result",
                    self.returned(link, self.parked.take(&key)?, result)?,
                ));
            }
            (Some("failed"), _) => Outcome::Failed,
            (Some("cancelled"), _) => Outcome::Unknown,
            _ => return None,
        };
        self.settle(self.parked.take(&key)?, outcome);
        None
    }
}
