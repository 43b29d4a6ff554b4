//! Sending requests to an MCP server over HTTP or HTTPS.

use std::{io, time::Duration};

use bytes::Bytes;
use http_body_util::Full;
use hyper::{
    HeaderMap, Method, Request, Uri,
    body::Incoming,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue},
};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, Error, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};

/// Results can be far larger than the requests that we accept.
pub(crate) const MAX_ANSWER_BYTES: usize = 256 << 20;

enum Transport {
    Plain(Client<HttpConnector, Full<Bytes>>),
    Secure(Client<HttpsConnector<HttpConnector>, Full<Bytes>>),
}

pub(crate) struct Upstream {
    url: Uri,
    authorization: Option<HeaderValue>,
    transport: Transport,
}

impl Upstream {
    pub(crate) fn new(url: &str, token: Option<&str>) -> io::Result<Upstream> {
        let url = url
            .parse::<Uri>()
            .ok()
            .filter(|it| matches!(it.scheme_str(), Some("http" | "https")));
        let url = url.ok_or_else(|| {
            io::Error::other("a server's URL must start with http:// or https://")
        })?;
        let authorization = token
            .map(|token| HeaderValue::try_from(format!("Bearer {}", token.trim())))
            .transpose()
            .map_err(io::Error::other)?;
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        connector.enforce_http(false);
        connector.set_connect_timeout(Some(Duration::from_secs(10)));
        let mut builder = Client::builder(TokioExecutor::new());
        // Servers close idle connections after as little as five seconds, and a call that meets that cannot be retried.
        builder
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(Duration::from_secs(2));
        #[allow(
            deprecated,
            reason = "`ring` lacks post-quantum key exchange, but builds in a fraction of the time"
        )]
        let transport = match url.scheme_str() {
            Some("http") => Transport::Plain(builder.build(connector)),
            _ => Transport::Secure(
                builder.build(
                    HttpsConnectorBuilder::new()
                        .with_provider_and_native_roots(rustls::crypto::ring::default_provider())?
                        .https_only()
                        .enable_http1()
                        .wrap_connector(connector),
                ),
            ),
        };
        Ok(Upstream {
            url,
            authorization,
            transport,
        })
    }

    pub(crate) async fn send(
        &self,
        method: Method,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<hyper::Response<Incoming>, Error> {
        headers.extend(
            self.authorization
                .clone()
                .map(|value| (AUTHORIZATION, value)),
        );
        if method == Method::POST {
            // Another charset would make the server read other text than we judged.
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        let mut request = Request::new(Full::new(body));
        (
            *request.method_mut(),
            *request.uri_mut(),
            *request.headers_mut(),
        ) = (method, self.url.clone(), headers);
        match &self.transport {
            Transport::Plain(client) => client.request(request).await,
            Transport::Secure(client) => client.request(request).await,
        }
    }
}

pub(crate) fn is_event_stream(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|kind| {
        kind.as_bytes()
            .to_ascii_lowercase()
            .starts_with(b"text/event-stream")
    })
}
