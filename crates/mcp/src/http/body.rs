//! Reading the body of a request, so that no client can take unbounded time or memory.

use std::{mem, time::Duration};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Incoming;

use crate::{
    envelope::Envelope,
    frame::{MAX_MESSAGE_BYTES, Unreadable},
};

/// How long a client may take over a request's head, and over its body.
pub(super) const READ_TIMEOUT: Duration = Duration::from_secs(30);

/// Reading stops here even if the body goes on.
const MAX_READ_BYTES: usize = 4 * MAX_MESSAGE_BYTES;
/// Work on this many bytes would hold up the other connections of its thread.
const LARGE_BYTES: usize = 64 * 1024;

/// The text of a request's body. `None` if the client stalls or goes away.
pub(crate) async fn read_message(body: Incoming) -> Option<Result<Bytes, Box<Unreadable>>> {
    let reading = read_within_limit(body);
    tokio::time::timeout(READ_TIMEOUT, reading).await.ok()?
}

/// A body that is too long is read on without being kept, so that its id is found and the client
/// gets to read the answer.
async fn read_within_limit(mut body: Incoming) -> Option<Result<Bytes, Box<Unreadable>>> {
    let mut text = Vec::new();
    let mut envelope = Envelope::default();
    let mut length = 0;
    while length < MAX_READ_BYTES
        && let Some(chunk) = body.frame().await
    {
        let data = chunk.ok()?.into_data().unwrap_or_default();
        length += data.len();
        text.extend_from_slice(&data);
        if length > MAX_MESSAGE_BYTES {
            envelope.feed(&mem::take(&mut text));
        }
    }
    if length > MAX_MESSAGE_BYTES {
        return Some(Err(Unreadable::too_large(envelope)));
    }
    Some(Ok(text.into()))
}

/// Does work that grows with `size`. If that is large, other connections move to another thread.
pub(crate) fn unless_large<T>(size: usize, work: impl FnOnce() -> T) -> T {
    if size < LARGE_BYTES {
        work()
    } else {
        tokio::task::block_in_place(work)
    }
}
