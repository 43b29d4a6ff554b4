//! The async runtime and the signal to stop.

use std::io;

use assay_runtime::threads::STACK_BYTES;

/// Runs `work` on all cores. Work that is stuck when it ends is left behind.
pub(crate) fn on_all_cores<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    const MAX_DECIDING: usize = 64;
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .max_blocking_threads(MAX_DECIDING)
        .build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

pub(crate) fn on_this_thread<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

/// Ends on SIGTERM or Ctrl-C. It listens from the moment it is made.
pub(crate) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut terminate, mut interrupt) = (
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        );
        Ok(async move {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        })
    }
    #[cfg(not(unix))]
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
