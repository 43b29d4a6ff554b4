//! Starting and ending the async runtime, and the signal to stop.
//!
//! Work that is stuck when a runtime ends is left behind, so that it cannot keep the process alive.

use std::io;

use assay_runtime::threads::STACK_BYTES;
use tokio::runtime::{Builder, Runtime};

/// Decisions run on blocking threads, so this bounds how many are made at once.
const MAX_BLOCKING_THREADS: usize = 64;

/// Runs `work` to its end, with its tasks spread over all cores.
pub(crate) fn on_all_cores<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let runtime = Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .max_blocking_threads(MAX_BLOCKING_THREADS)
        .build()?;
    run(runtime, work)
}

/// Runs `work` to its end, with its tasks on the calling thread.
pub(crate) fn on_this_thread<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    run(runtime, work)
}

fn run<T>(runtime: Runtime, work: impl Future<Output = T>) -> T {
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

/// A future that ends on SIGTERM or Ctrl-C. It listens from the moment it is made.
#[cfg(unix)]
pub(crate) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// A future that ends on Ctrl-C.
#[cfg(not(unix))]
pub(crate) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    Ok(async {
        let _ = tokio::signal::ctrl_c().await;
    })
}

/// A future that ends on SIGHUP, for a process that has a child to stop first.
#[cfg(unix)]
pub(crate) fn hangup() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        hangup.recv().await;
    })
}

/// A future that never ends, since there is no such signal.
#[cfg(not(unix))]
pub(crate) fn hangup() -> io::Result<impl Future<Output = ()>> {
    Ok(std::future::pending())
}
