//! Sending requests to an MCP server over HTTP or HTTPS.
//!
//! TLS is set up only for an `https` URL, so that plain HTTP works without root certificates.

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

/// The longest message that a server may send. Results can be far larger than requests.
pub(crate) const MAX_ANSWER_BYTES: usize = 256 << 20;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Servers close idle connections after as little as five seconds, and a call that meets that
/// cannot be retried.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

/// One server, with a pool of connections to it.
pub(crate) struct Upstream {
    url: Uri,
    authorization: Option<HeaderValue>,
    transport: Transport,
}

impl Upstream {
    /// Prepares for requests to `url`, which will carry `token` as their bearer token.
    pub(crate) fn new(url: &str, token: Option<&str>) -> io::Result<Upstream> {
        let url = parse_url(url)?;
        Ok(Upstream {
            authorization: token.map(bearer).transpose()?,
            transport: Transport::for_url(&url)?,
            url,
        })
    }

    /// Sends a request, and gives the response as soon as its head has come.
    pub(crate) async fn send(
        &self,
        method: Method,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<hyper::Response<Incoming>, Error> {
        if let Some(authorization) = &self.authorization {
            headers.insert(AUTHORIZATION, authorization.clone());
        }
        if method == Method::POST {
            // Another charset would make the server read other text than we judged.
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        let mut request = Request::new(Full::new(body));
        *request.method_mut() = method;
        *request.uri_mut() = self.url.clone();
        *request.headers_mut() = headers;
        match &self.transport {
            Transport::Plain(client) => client.request(request).await,
            Transport::Secure(client) => client.request(request).await,
        }
    }
}

fn parse_url(text: &str) -> io::Result<Uri> {
    match text.parse::<Uri>() {
        Ok(url) if matches!(url.scheme_str(), Some("http" | "https")) => Ok(url),
        _ => Err(io::Error::other(
            "a server's URL must start with http:// or https://",
        )),
    }
}

fn bearer(token: &str) -> io::Result<HeaderValue> {
    HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(io::Error::other)
}

enum Transport {
    Plain(Client<HttpConnector, Full<Bytes>>),
    Secure(Client<HttpsConnector<HttpConnector>, Full<Bytes>>),
}

impl Transport {
    fn for_url(url: &Uri) -> io::Result<Transport> {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        connector.enforce_http(false);
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let mut builder = Client::builder(TokioExecutor::new());
        builder.pool_timer(TokioTimer::new());
        builder.pool_idle_timeout(IDLE_TIMEOUT);
        if url.scheme_str() == Some("http") {
            Ok(Transport::Plain(builder.build(connector)))
        } else {
            Ok(Transport::Secure(builder.build(with_tls(connector)?)))
        }
    }
}

#[allow(
    deprecated,
    reason = "`ring` lacks post-quantum key exchange, but builds in a fraction of the time"
)]
fn with_tls(connector: HttpConnector) -> io::Result<HttpsConnector<HttpConnector>> {
    let builder = HttpsConnectorBuilder::new()
        .with_provider_and_native_roots(rustls::crypto::ring::default_provider())?;
    Ok(builder
        .https_only()
        .enable_http1()
        .wrap_connector(connector))
}

/// Whether a response with these headers is a stream of server-sent events.
pub(crate) fn is_event_stream(headers: &HeaderMap) -> bool {
    let Some(content_type) = headers.get(CONTENT_TYPE) else {
        return false;
    };
    let content_type = content_type.as_bytes().to_ascii_lowercase();
    content_type.starts_with(b"text/event-stream")
}
