//! The advisory MCP server: an agent asks it about a call, and then makes the call itself.
//!
//! It keeps no state, since callers bring their history. A transport hands each message to
//! `dispatch`, which answers all but tool calls. Those the transport evaluates and concludes in two
//! steps, so that it can answer for an evaluation that is stuck.

mod call;
mod catalog;
mod definitions;
mod dispatch;
mod http;
mod stdio;

use std::{
    io,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use assay_engine::json::Json;
use assay_runtime::{
    Failure,
    advisory::{Answer, Tool},
    audit::{Audit, Enforcement},
    fail_closed,
    policy_files::LivePolicy,
};
use call::{ToolCall, ToolResult};

/// An MCP server whose tools answer questions about a policy.
pub struct Server {
    /// The policy, as its files stand at each call.
    pub policy: LivePolicy,
    /// How long a call may take before it fails.
    pub timeout: Duration,
}

impl Server {
    /// Serves HTTP on `address`, or stdio without one, until the input ends or a signal comes.
    pub fn run(self, address: Option<SocketAddr>) -> io::Result<()> {
        match address {
            Some(address) => http::serve(Arc::new(self), address),
            None => stdio::serve(self),
        }
    }

    /// The reply to one line of input, without a transport.
    #[cfg(fuzzing)]
    pub fn reply_to(&self, line: &[u8]) -> Option<Vec<u8>> {
        use dispatch::{Action, dispatch};
        match dispatch(&crate::frame::parse(line), None, Instant::now()) {
            Action::Ignore => None,
            Action::Reply(reply) => Some(reply.line),
            Action::Evaluate(call) => {
                let result = self.conclude(&call, self.evaluate(&call));
                Some(call.reply(&result).line)
            }
        }
    }

    /// Runs the tool. This has no effects, so an evaluation that is overdue can be abandoned.
    fn evaluate(&self, call: &ToolCall) -> Result<Answer, Failure> {
        let deadline = call.started + self.timeout;
        let arguments = call.arguments().unwrap_or(&Json::Null);
        let answer = fail_closed(deadline, |meter| {
            call.tool()?.answer(self.policy.get(), arguments, meter)
        })?;
        if Instant::now() >= deadline {
            return Err(Failure::Timeout);
        }
        Ok(answer)
    }

    /// Audits the call, and gives its result.
    fn conclude(&self, call: &ToolCall, answer: Result<Answer, Failure>) -> ToolResult {
        self.audit(call, &answer);
        match answer {
            Ok(answer) => ToolResult {
                payload: answer.payload,
                failure: None,
            },
            Err(failure) => ToolResult {
                payload: failure.payload(),
                failure: Some(failure),
            },
        }
    }

    fn audit(&self, call: &ToolCall, answer: &Result<Answer, Failure>) {
        let policy = match answer {
            Ok(answer) => answer.policy.clone(),
            Err(_) => self.policy.get(),
        };
        let audit = Audit {
            enforcement: Enforcement::default(),
            started: call.started,
            request_id: Some(&call.id),
            tool: call.tool().map_or("unknown", Tool::name),
            target_tool: call.target_tool(),
            policy: &policy,
        };
        match answer {
            Ok(answer) => audit.write(Ok(answer.conclusion())),
            Err(failure) => audit.write(Err(*failure)),
        }
    }
}
