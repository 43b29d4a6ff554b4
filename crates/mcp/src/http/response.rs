//! Building responses. Whole bodies and streams have one type, since a route may give either.

use std::io;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::{
    StatusCode,
    header::{ALLOW, CONTENT_TYPE, HeaderValue},
};

use crate::frame::Reply;

/// What a route answers with.
pub(crate) type Response = hyper::Response<UnsyncBoxBody<Bytes, io::Error>>;

/// A body that is sent in one piece.
pub(crate) fn whole(body: Bytes) -> UnsyncBoxBody<Bytes, io::Error> {
    Full::new(body)
        .map_err(|never| match never {})
        .boxed_unsync()
}

/// A response with a whole body of any type.
pub(crate) fn respond(status: u16, content_type: &'static str, body: Bytes) -> Response {
    let mut response = Response::new(whole(body));
    *response.status_mut() =
        StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let content_type = HeaderValue::from_static(content_type);
    response.headers_mut().insert(CONTENT_TYPE, content_type);
    response
}

/// A response of plain text.
pub(crate) fn plain(status: u16, text: &'static str) -> Response {
    respond(status, "text/plain; charset=utf-8", text.into())
}

/// A response of JSON.
pub(crate) fn json(reply: Reply) -> Response {
    respond(reply.status, "application/json", reply.line.into())
}

/// The response to any other method at a path that takes only POST.
pub(crate) fn post_only() -> Response {
    let mut response = plain(405, "use POST");
    let allowed = HeaderValue::from_static("POST");
    response.headers_mut().insert(ALLOW, allowed);
    response
}
