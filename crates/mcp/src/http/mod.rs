//! Serving HTTP, for the server and the proxy alike.

mod gate;
pub(crate) mod headers;
pub(crate) mod sse;
pub(crate) mod upstream;

use std::{convert::Infallible, io, net::SocketAddr, sync::Arc, time::Duration};

use assay_runtime::{Failure, log};
use bytes::Bytes;
use gate::Gate;
pub(crate) use gate::TOKEN_VARIABLE;
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::{
    Request, StatusCode,
    body::Incoming,
    header::{ALLOW, CONTENT_TYPE, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
};
use tokio::net::TcpListener;

use crate::{
    envelope::Envelope,
    frame::{MAX_MESSAGE_BYTES, Reply, Unreadable},
};

pub(crate) type Response = hyper::Response<UnsyncBoxBody<Bytes, io::Error>>;

/// How long a client may take over a request's head, and over its body.
const PATIENCE: Duration = Duration::from_secs(30);

/// Serves until told to stop, and then gives open requests `grace` to finish.
pub(crate) async fn serve<F>(
    address: SocketAddr,
    grace: Duration,
    route: impl Fn(Request<Incoming>) -> F + Send + Sync + 'static,
) -> io::Result<()>
where
    F: Future<Output = Response> + Send + 'static,
{
    let shared = Arc::new((Gate::new(address)?, route));
    let listener = listen(address)
        .map_err(|error| io::Error::other(format!("cannot listen on {address}: {error}")))?;
    let (mut stop, connections) = (
        std::pin::pin!(crate::lifecycle::stop_signal()?),
        GracefulShutdown::new(),
    );
    log::info(&format!("listening on http://{}", listener.local_addr()?));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => break,
        };
        let Ok((stream, _)) = accepted else {
            // Most likely out of file descriptors, which closing connections will give back.
            tokio::time::sleep(Duration::from_millis(20)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let shared = shared.clone();
        let service = service_fn(move |request: Request<Incoming>| {
            let shared = shared.clone();
            async move {
                let (gate, route) = &*shared;
                Ok::<_, Infallible>(match (gate.refusal(&request), request.uri().path()) {
                    (Some(refusal), _) => refusal,
                    (_, "/healthz") => plain(200, "ok\n"),
                    (_, "/metrics") => respond(
                        200,
                        "text/plain; version=0.0.4; charset=utf-8",
                        assay_runtime::metrics::render().into(),
                    ),
                    _ => route(request).await,
                })
            }
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(PATIENCE)
            .serve_connection(TokioIo::new(stream), service);
        tokio::spawn(connections.watch(connection));
    }
    drop(listener);
    let _ = tokio::time::timeout(grace + Duration::from_millis(100), connections.shutdown()).await;
    Ok(())
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    const BACKLOG: u32 = 4096;
    let socket = if address.is_ipv4() {
        tokio::net::TcpSocket::new_v4()?
    } else {
        tokio::net::TcpSocket::new_v6()?
    };
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// `None` if the client stalls or goes away. A body that is too long is read on without being kept,
/// so that its id is found and the client gets to read the answer.
pub(crate) async fn read_message(mut body: Incoming) -> Option<Result<Bytes, Box<Unreadable>>> {
    const MAX_DISCARDED: usize = 4 * MAX_MESSAGE_BYTES;
    let read = async {
        let (mut text, mut envelope, mut length) = (Vec::new(), Envelope::default(), 0);
        while length < MAX_DISCARDED
            && let Some(frame) = body.frame().await
        {
            let data = frame.ok()?.into_data().unwrap_or_default();
            length += data.len();
            text.extend_from_slice(&data);
            if length > MAX_MESSAGE_BYTES {
                envelope.feed(&std::mem::take(&mut text));
            }
        }
        Some(if length > MAX_MESSAGE_BYTES {
            Err(Box::new(Unreadable {
                envelope,
                failure: Some(Failure::TOO_LARGE),
            }))
        } else {
            Ok(text.into())
        })
    };
    tokio::time::timeout(PATIENCE, read).await.ok()?
}

/// Does work that grows with `size` in place, unless it would hold up other connections.
pub(crate) fn unless_large<T>(size: usize, work: impl FnOnce() -> T) -> T {
    if size < 64 * 1024 {
        work()
    } else {
        tokio::task::block_in_place(work)
    }
}

pub(crate) fn whole(body: Bytes) -> UnsyncBoxBody<Bytes, io::Error> {
    Full::new(body)
        .map_err(|never| match never {})
        .boxed_unsync()
}

pub(crate) fn respond(status: u16, content_type: &'static str, body: Bytes) -> Response {
    let mut response = Response::new(whole(body));
    *response.status_mut() =
        StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(crate) fn plain(status: u16, text: &'static str) -> Response {
    respond(status, "text/plain; charset=utf-8", text.into())
}

pub(crate) fn json(reply: Reply) -> Response {
    respond(reply.status, "application/json", reply.line.into())
}

pub(crate) fn post_only() -> Response {
    let mut response = plain(405, "use POST");
    response
        .headers_mut()
        .insert(ALLOW, HeaderValue::from_static("POST"));
    response
}
