//! A call to one of the server's own tools, and the reply to it.

use std::time::Instant;

use assay_engine::json::{Json, write_string};
use assay_runtime::{Failure, advisory::Tool};

use crate::frame::Reply;

/// A `tools/call` request.
pub(super) struct ToolCall {
    /// When the request had been read, from which its deadline counts.
    pub(super) started: Instant,
    pub(super) id: Json,
    pub(super) is_modern: bool,
    /// An error if the message could not be read.
    pub(super) params: Result<Json, Failure>,
}

/// What a call is answered with. A call that fails has a payload too, which allows nothing.
pub(super) struct ToolResult {
    pub(super) payload: Json,
    pub(super) failure: Option<Failure>,
}

impl ToolCall {
    /// The tool of the server that is called.
    pub(super) fn tool(&self) -> Result<Tool, Failure> {
        let params = self.params.as_ref().map_err(|failure| *failure)?;
        match params.str("name") {
            Some(name) => Tool::named(name),
            None => Err(Failure::InvalidRequest("`name` must be the name of a tool")),
        }
    }

    /// The arguments for the server's tool.
    pub(super) fn arguments(&self) -> Option<&Json> {
        self.params.as_ref().ok()?.get("arguments")
    }

    /// The agent's tool that the call asks about.
    pub(super) fn target_tool(&self) -> Option<&str> {
        let arguments = self.arguments()?;
        let target = arguments.str("target_tool");
        target.or(arguments.str("candidate_tool"))
    }

    /// The MCP response. It is written by hand, to serialize the payload once for its two places.
    pub(super) fn reply(&self, result: &ToolResult) -> Reply {
        let payload = result.payload.to_text();
        let mut line = Vec::with_capacity(1024);
        line.extend(br#"{"jsonrpc":"2.0","id":"#);
        self.id.write(&mut line);
        line.extend(br#","result":{"content":[{"type":"text","text":"#);
        write_string(&payload, &mut line);
        line.extend(br#"}],"structuredContent":"#);
        line.extend(payload.as_bytes());
        if result.failure.is_some() {
            line.extend(br#","isError":true"#);
        } else {
            line.extend(br#","isError":false"#);
        }
        if self.is_modern {
            line.extend(br#","resultType":"complete""#);
        }
        line.extend(b"}}\n");
        Reply { status: 200, line }
    }
}
