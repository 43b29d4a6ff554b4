//! Sending requests to an MCP server over HTTP or HTTPS.
//!
//! TLS is set up only for an `https` URL, so that plain HTTP works without root certificates.

use std::{io, time::Duration};

use bytes::Bytes;
use http_body_util::Full;
use hyper::{
    HeaderMap, Method, Request,
    body::Incoming,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, LOCATION},
};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, Error, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use url::Url;

/// The longest message that a server may send. Results can be far larger than requests.
pub(crate) const MAX_ANSWER_BYTES: usize = 256 << 20;

const MAX_REDIRECTS: usize = 5;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Servers close idle connections after as little as five seconds, and a call that meets that
/// cannot be retried.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

/// One server, with a pool of connections to it.
pub(crate) struct Upstream {
    url: Url,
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

    /// Sends a request to the MCP endpoint, and gives the response as soon as its head has come.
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
        self.send_to(self.url.clone(), method, headers, body).await
    }

    /// The MCP endpoint.
    pub(crate) fn url(&self) -> &Url {
        &self.url
    }

    /// Sends a request to a `url` of the server as it is, without our token.
    ///
    /// Redirects within the server's origin are followed with the same method and body. Any other
    /// is given as the response, since the body and the credentials are for this server alone.
    pub(crate) async fn send_to(
        &self,
        mut url: Url,
        method: Method,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<hyper::Response<Incoming>, Error> {
        let mut redirects = 0;
        loop {
            let mut request = Request::new(Full::new(body.clone()));
            *request.method_mut() = method.clone();
            // The client fails on a request without a URI.
            *request.uri_mut() = url.as_str().parse().unwrap_or_default();
            *request.headers_mut() = headers.clone();
            let response = match &self.transport {
                Transport::Plain(client) => client.request(request).await?,
                Transport::Secure(client) => client.request(request).await?,
            };
            match redirect_within_origin(&url, &response) {
                Some(target) if redirects < MAX_REDIRECTS => url = target,
                _ => return Ok(response),
            }
            redirects += 1;
        }
    }
}

/// A 303 is not followed, since it says that the request was carried out.
fn redirect_within_origin(from: &Url, response: &hyper::Response<Incoming>) -> Option<Url> {
    if !matches!(response.status().as_u16(), 301 | 302 | 307 | 308) {
        return None;
    }
    let location = response.headers().get(LOCATION)?.to_str().ok()?;
    let target = from.join(location).ok()?;
    (target.origin() == from.origin()).then_some(target)
}

fn parse_url(text: &str) -> io::Result<Url> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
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
    fn for_url(url: &Url) -> io::Result<Transport> {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        connector.enforce_http(false);
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let mut builder = Client::builder(TokioExecutor::new());
        builder.pool_timer(TokioTimer::new());
        builder.pool_idle_timeout(IDLE_TIMEOUT);
        if url.scheme() == "http" {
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
