//! The proxy between our own stdio and a child's: how it starts, and how it ends.

mod inlet;
mod listing;
mod questions;
mod relay;
mod waiting;
mod watch;

use std::{
    ffi::OsString,
    io::{self, BufRead, BufReader, Read},
    panic::{AssertUnwindSafe, catch_unwind},
    process::{Child, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use assay_runtime::{log, threads::STACK_BYTES};
use inlet::Inlet;
use relay::Relay;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::Proxy;
use crate::{child::Program, lifecycle};

/// How long pending answers are waited for once the client has closed.
const DRAIN_TIME: Duration = Duration::from_secs(30);
/// The watcher decides nothing, so it needs no deep stack.
const WATCHER_STACK_BYTES: usize = 2 << 20;

/// Runs `command` as the server, until it or the client ends. Gives the exit status.
pub(super) fn serve(proxy: Proxy, command: &[OsString]) -> io::Result<u8> {
    lifecycle::on_this_thread(async {
        let stop_signal = lifecycle::stop_signal()?;
        let hangup = lifecycle::hangup()?;
        let mut server = Program::server(command, Stdio::piped())?;
        let (Some(input), Some(output), Some(errors)) = (
            server.child.stdin.take(),
            server.child.stdout.take(),
            server.child.stderr.take(),
        ) else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        std::thread::Builder::new().spawn(move || pass_on_errors(errors))?;
        let relay = Arc::new(Relay::new(proxy, Inlet::open(input)?)?);
        relay.start_reader()?;
        let server_closed = spawn_part(&relay, STACK_BYTES, |relay| relay.read_server(output))?;
        let watching_failed = spawn_part(&relay, WATCHER_STACK_BYTES, Relay::watch_decisions)?;
        spawn_maintenance(&relay)?;

        let has_server_died = tokio::select! {
            () = drained(&relay) => false,
            () = stop_signal => false,
            () = hangup => false,
            () = serve_waiting_calls(&relay) => false,
            () = watching_failed.notified() => false,
            () = server_closed.notified() => true,
            () = exited(&mut server.child) => true,
        };
        relay.stop_forwarding();
        let status = server.stop();
        if !has_server_died {
            // Its last answers may still be in the pipe.
            let _ = timeout(Duration::from_millis(100), server_closed.notified()).await;
        }
        relay.shut_down();
        Ok(if has_server_died { status } else { 0 })
    })
}

/// Runs one part of the relay in a thread. However that ends, a panic included, the result is
/// notified, so that the proxy winds down and does not hang.
fn spawn_part(
    relay: &Arc<Relay>,
    stack_bytes: usize,
    part: impl FnOnce(&Arc<Relay>) -> io::Result<()> + Send + 'static,
) -> io::Result<Arc<Notify>> {
    let ended = Arc::new(Notify::new());
    let notifier = ended.clone();
    let relay = relay.clone();
    std::thread::Builder::new()
        .stack_size(stack_bytes)
        .spawn(move || {
            let _ = catch_unwind(AssertUnwindSafe(|| part(&relay)));
            notifier.notify_one();
        })?;
    Ok(ended)
}

/// Ends only if that fails. The thread starts with the first call that waits, since each thread
/// takes address space, which may be capped.
async fn serve_waiting_calls(relay: &Arc<Relay>) {
    relay.call_waits.notified().await;
    match spawn_part(relay, STACK_BYTES, |relay| relay.serve_waiting_calls()) {
        Ok(ended) => ended.notified().await,
        Err(error) => log::error(&format!("waiting calls cannot be served: {error}")),
    }
}

fn spawn_maintenance(relay: &Arc<Relay>) -> io::Result<()> {
    let maintained = relay.clone();
    let mut tools_changed = relay.proxy.tools_changed.subscribe();
    relay.proxy.spawn_maintenance(move || {
        // If the client has gone, the threads that serve it notice.
        let _ = maintained.attend_to_held_calls();
        if tools_changed.borrow_and_update().has_changed() {
            let _ = maintained.announce_changed_tools();
        }
    })
}

/// Ends once the client has closed, and has had its answers or waited long enough.
async fn drained(relay: &Relay) {
    relay.client_closed.notified().await;
    let deadline = Instant::now() + DRAIN_TIME;
    while Instant::now() < deadline {
        if relay.is_idle() {
            return;
        }
        sleep(Duration::from_millis(5)).await;
    }
}

/// Ends a second after the server has. A grandchild may keep its output open for much longer.
async fn exited(server: &mut Child) {
    while matches!(server.try_wait(), Ok(None)) {
        sleep(Duration::from_millis(250)).await;
    }
    sleep(Duration::from_secs(1)).await;
}

/// The server's stderr goes through our log, so that it does not stall when nobody reads ours.
fn pass_on_errors(errors: impl Read) -> io::Result<()> {
    const MAX_LINE_BYTES: u64 = 64 * 1024;
    let mut errors = BufReader::new(errors);
    let mut line = Vec::new();
    loop {
        line.clear();
        let mut next_line = errors.by_ref().take(MAX_LINE_BYTES);
        if next_line.read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        log::append(|out| {
            out.extend(line.trim_ascii_end());
            out.push(b'\n');
        });
    }
}
