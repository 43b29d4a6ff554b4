//! Letting a client sign in through the proxy.
//!
//! A client finds its authorization server in the metadata of the protected resource (RFC 9728), and
//! refuses metadata that is about another URL than the one it uses. So the proxy serves the server's
//! metadata as its own, and points the server's challenges at that.

use assay_engine::json::Json;
use assay_runtime::log::Reminder;
use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::{
    HeaderMap, Method,
    header::{ACCEPT, ACCESS_CONTROL_ALLOW_ORIGIN, HOST, HeaderValue, WWW_AUTHENTICATE},
};
use parking_lot::Mutex;
use url::Url;

use crate::{
    frame,
    http::{self, Response, upstream::Upstream},
};

const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
/// A server of the version of 2025-03-26 is its own authorization server, and describes that here.
const ISSUER_METADATA: [&str; 2] = [
    "/.well-known/oauth-authorization-server",
    "/.well-known/openid-configuration",
];
const CHALLENGE_PARAMETER: &str = "resource_metadata";
const MAX_METADATA_BYTES: usize = 1 << 20;

static SERVE_METADATA: Reminder = Reminder::new(
    "a client cannot sign in, since the server's challenge names metadata that is not at the \
     origin of `--upstream`, and no other is asked; serve it there, or set ASSAY_UPSTREAM_TOKEN",
);

#[derive(Default)]
pub(super) struct Discovery {
    /// Where the server's last challenge said that its metadata is.
    named_url: Mutex<Option<Url>>,
}

/// How a client has addressed the proxy.
pub(super) struct Address {
    host: Option<HeaderValue>,
    is_secure: bool,
}

impl Address {
    pub(super) fn of(request: &HeaderMap) -> Address {
        Address {
            host: request.get(HOST).cloned(),
            // A gateway that ends TLS says so.
            is_secure: request
                .get("x-forwarded-proto")
                .is_some_and(|scheme| scheme == "https"),
        }
    }

    fn origin(&self) -> Option<String> {
        let scheme = if self.is_secure { "https" } else { "http" };
        let host = self.host.as_ref()?.to_str().ok()?;
        Some(
            Url::parse(&format!("{scheme}://{host}"))
                .ok()?
                .origin()
                .ascii_serialization(),
        )
    }
}

impl Discovery {
    /// The metadata at `path`, if that is where clients look for some and the server has it.
    pub(super) async fn metadata(
        &self,
        upstream: &Upstream,
        path: &str,
        request: &HeaderMap,
    ) -> Option<Response> {
        let path = path.strip_suffix("/mcp").unwrap_or(path);
        let mut document = None;
        if path == RESOURCE_METADATA {
            let resource = format!("{}/mcp", Address::of(request).origin()?);
            let servers_own = self.resource_metadata(upstream).await?;
            // A signature would be over the server's own URL.
            document = Some(
                servers_own
                    .with("resource", resource.into())
                    .without("signed_metadata"),
            );
        } else if ISSUER_METADATA.contains(&path) {
            document = fetch(upstream, path, None).await;
        }
        let mut response = http::respond(200, "application/json", frame::line(&document?).into());
        // It is public, and a client in a browser must be able to read it.
        response
            .headers_mut()
            .insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
        Some(response)
    }

    /// Looks where a client would: first where the challenge said, and then in the usual places.
    async fn resource_metadata(&self, upstream: &Upstream) -> Option<Json> {
        let named = self.named_url.lock().clone();
        if let Some(url) = &named
            && let Some(document) = fetch(upstream, url.path(), url.query()).await
        {
            return Some(document);
        }
        let endpoint = upstream.url().path();
        for suffix in [endpoint.trim_end_matches('/'), endpoint, ""] {
            if let Some(document) =
                fetch(upstream, &format!("{RESOURCE_METADATA}{suffix}"), None).await
            {
                return Some(document);
            }
        }
        if named.is_some() {
            SERVE_METADATA.write();
        }
        None
    }

    /// Has the challenges among a response's `headers` name the metadata at our own `address`.
    pub(super) fn rewrite_challenges(&self, headers: &mut HeaderMap, address: &Address) {
        for (name, value) in headers.iter_mut() {
            if name == WWW_AUTHENTICATE
                && let Some((before, url, after)) =
                    value.to_str().ok().and_then(split_at_metadata_url)
                && let Some(own_origin) = address.origin()
                && let Ok(own) = HeaderValue::try_from(format!(
                    "{before}\"{own_origin}{RESOURCE_METADATA}/mcp\"{after}"
                ))
            {
                *self.named_url.lock() = Url::parse(url).ok();
                *value = own;
            }
        }
    }
}

/// What a challenge has before the URL of its metadata, that URL without quotes, and what follows.
fn split_at_metadata_url(challenge: &str) -> Option<(&str, &str, &str)> {
    let name_start = challenge.to_ascii_lowercase().find(CHALLENGE_PARAMETER)?;
    let after_name = challenge.get(name_start + CHALLENGE_PARAMETER.len()..)?;
    let value = after_name.trim_start().strip_prefix('=')?.trim_start();
    let before = challenge.strip_suffix(value)?;
    let (url, after) = match value.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"')?,
        None => value.split_at(value.find([',', ' ']).unwrap_or(value.len())),
    };
    Some((before, url, after))
}

/// The JSON object at a path of the server's own origin. No other host is ever asked.
async fn fetch(upstream: &Upstream, path: &str, query: Option<&str>) -> Option<Json> {
    let mut url = upstream.url().clone();
    url.set_path(path);
    url.set_query(query);
    let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json"))]);
    let fetching = async {
        let response = upstream
            .send_to(url, Method::GET, headers, Bytes::new())
            .await
            .ok()?;
        if response.status() != 200 {
            return None;
        }
        let body = Limited::new(response.into_body(), MAX_METADATA_BYTES);
        frame::parse_answer(&body.collect().await.ok()?.to_bytes())
    };
    let document = tokio::time::timeout(super::SIDE_REQUEST_TIME, fetching)
        .await
        .ok()??;
    document.as_object()?;
    Some(document)
}
