//! Just enough of an MCP client to read a server's tools, in either era of the protocol.

mod http;
mod pages;
mod stdio;

use std::{ffi::OsString, io, time::Duration};

use assay_engine::{json::Json, object};
use http::HttpConnection;
pub(crate) use http::{exchange, root_cause};
pub(crate) use pages::Pages;
use stdio::StdioConnection;

use crate::{
    frame::{self, CAPABILITIES_KEY, LATEST_LEGACY, MODERN, VERSION_KEY},
    lifecycle,
};

/// Where an MCP server is.
pub enum Endpoint {
    /// A program and its arguments, to be started and spoken to on stdio.
    Command(Vec<OsString>),
    /// A server on HTTP, with the bearer token that it needs, if any.
    Url { url: String, token: Option<String> },
}

/// The tools on every page of the server's `tools/list`.
pub fn list_tools(endpoint: &Endpoint, timeout: Duration) -> io::Result<Vec<Json>> {
    lifecycle::on_this_thread(async {
        let connection = Connection::open(endpoint)?;
        match tokio::time::timeout(timeout, connection.list_tools()).await {
            Ok(listed) => listed,
            Err(_) => {
                let millis = timeout.as_millis();
                Err(io::Error::other(format!("no answer within {millis} ms")))
            }
        }
    })
}

enum Connection {
    Stdio(StdioConnection),
    Http(Box<HttpConnection>),
}

impl Connection {
    fn open(endpoint: &Endpoint) -> io::Result<Connection> {
        match endpoint {
            Endpoint::Command(command) => Ok(Connection::Stdio(StdioConnection::open(command)?)),
            Endpoint::Url { url, token } => {
                let connection = HttpConnection::open(url, token.as_deref())?;
                Ok(Connection::Http(Box::new(connection)))
            }
        }
    }

    async fn list_tools(mut self) -> io::Result<Vec<Json>> {
        let meta = self.handshake().await?;
        let tools = self.read_pages(meta.as_ref()).await?;
        if let Connection::Http(connection) = &self {
            connection.end_session().await;
        }
        Ok(tools)
    }

    /// Agrees on a version. Gives the `_meta` that each request needs if the server is modern.
    async fn handshake(&mut self) -> io::Result<Option<Json>> {
        let params = object! {
            "protocolVersion" => LATEST_LEGACY,
            "capabilities" => object! {},
            "clientInfo" => object! { "name" => "assay", "version" => env!("CARGO_PKG_VERSION") },
        };
        let request = frame::request(0usize, "initialize", params);
        let response = self.exchange(&request).await?;
        let result = response.get("result");
        let Some(version) = result.and_then(|result| result.str("protocolVersion")) else {
            // A server that knows only the modern era refuses the handshake, and needs none.
            self.set_version(MODERN)?;
            let meta = object! { VERSION_KEY => MODERN, CAPABILITIES_KEY => object! {} };
            return Ok(Some(meta));
        };
        self.set_version(version)?;
        let initialized = object! { "jsonrpc" => "2.0", "method" => "notifications/initialized" };
        self.exchange(&initialized).await?;
        Ok(None)
    }

    async fn read_pages(&mut self, meta: Option<&Json>) -> io::Result<Vec<Json>> {
        let mut pages = Pages::default();
        for id in 1usize.. {
            let response = self.exchange(&pages.request(id, meta)).await?;
            if pages.add(&response)? {
                break;
            }
        }
        Ok(pages.tools)
    }

    fn set_version(&mut self, version: &str) -> io::Result<()> {
        match self {
            Connection::Stdio(_) => Ok(()),
            Connection::Http(connection) => connection.set_version(version),
        }
    }

    /// Sends a message, and gives the response if it is a request.
    async fn exchange(&mut self, message: &Json) -> io::Result<Json> {
        match self {
            Connection::Stdio(connection) => connection.exchange(message).await,
            Connection::Http(connection) => connection.exchange(message).await,
        }
    }
}
