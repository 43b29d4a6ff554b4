//! Accepting connections until a signal says to stop.
//!
//! The gate, `/healthz` and `/metrics` are dealt with here, so that no host can forget them.

use std::{convert::Infallible, io, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use assay_runtime::{log, metrics};
use hyper::{Request, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::{
    body::READ_TIMEOUT,
    gate::{Gate, HEALTH_PATH},
    response::{Response, plain, respond},
};
use crate::lifecycle;

const BACKLOG: u32 = 4096;
const ACCEPT_RETRY_PAUSE: Duration = Duration::from_millis(20);
/// A request that uses up the grace needs this much longer to send its answer.
const GRACE_MARGIN: Duration = Duration::from_millis(100);
const PROMETHEUS_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Serves until told to stop, and then gives open requests `grace` to finish.
pub(crate) async fn serve<F>(
    address: SocketAddr,
    grace: Duration,
    route: impl Fn(Request<Incoming>) -> F + Send + Sync + 'static,
) -> io::Result<()>
where
    F: Future<Output = Response> + Send + 'static,
{
    let gate = Gate::new(address)?;
    let router = Arc::new(Router { gate, route });
    let listener = listen(address)
        .map_err(|error| io::Error::other(format!("cannot listen on {address}: {error}")))?;
    let mut stop = pin!(lifecycle::stop_signal()?);
    let connections = GracefulShutdown::new();
    log::info(&format!("listening on http://{}", listener.local_addr()?));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => break,
        };
        match accepted {
            Ok((stream, _)) => router.clone().spawn_connection(stream, &connections),
            // The usual cause is a lack of file descriptors, which closing connections give back.
            Err(_) => tokio::time::sleep(ACCEPT_RETRY_PAUSE).await,
        }
    }
    // New clients are refused at once, and do not wait out the grace in the backlog.
    drop(listener);
    let _ = tokio::time::timeout(grace + GRACE_MARGIN, connections.shutdown()).await;
    Ok(())
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()?
    } else {
        TcpSocket::new_v6()?
    };
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// A host's own routes, behind the gate and the routes that every host has.
struct Router<R> {
    gate: Gate,
    route: R,
}

impl<R, F> Router<R>
where
    R: Fn(Request<Incoming>) -> F + Send + Sync + 'static,
    F: Future<Output = Response> + Send + 'static,
{
    fn spawn_connection(self: Arc<Self>, stream: TcpStream, connections: &GracefulShutdown) {
        let _ = stream.set_nodelay(true);
        let service = service_fn(move |request| {
            let router = self.clone();
            async move { Ok::<_, Infallible>(router.answer(request).await) }
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(READ_TIMEOUT)
            .serve_connection(TokioIo::new(stream), service);
        tokio::spawn(connections.watch(connection));
    }

    async fn answer(&self, request: Request<Incoming>) -> Response {
        if let Some(refusal) = self.gate.refusal(&request) {
            return refusal;
        }
        match request.uri().path() {
            HEALTH_PATH => plain(200, "ok\n"),
            "/metrics" => respond(200, PROMETHEUS_TEXT, metrics::render().into()),
            _ => (self.route)(request).await,
        }
    }
}
