//! Threads with room enough to decide a call.

use std::io;

/// Validation recurses through both the value and the schema. Only the pages that are used cost
/// memory.
pub const STACK_BYTES: usize = 64 << 20;

/// Runs `work` in a thread that nobody joins.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(work)?;
    Ok(())
}
