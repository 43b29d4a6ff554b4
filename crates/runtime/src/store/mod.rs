//! Where conversations keep their cells: in memory, in SQLite or in Redis.
//!
//! A store knows nothing of rules. It lends cells to a piece of work, and commits the changes as
//! one atomic step for all who share it.

mod memory;
mod redis;
mod sqlite;

use std::{
    error::Error,
    io,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use assay_engine::{Cell, CellKey, Cells, Draft, Effects, Halt};
pub use memory::Memory;

use crate::failure::Failure;

/// The version of what SQLite and Redis hold: the layout here, and the engine's keys and cells.
const FORMAT: u32 = 2;

/// One round of a sweep looks at this many cells, so that it holds up no call for long.
const SWEPT_PER_ROUND: usize = 256;

/// What a transaction may reach, and by when it must be done.
pub struct Access<'a> {
    /// Without one, only global cells can be used.
    pub conversation: Option<&'a str>,
    /// The conversation lives at least this long from now. Its life is never shortened, since
    /// another policy that shares it may look further back.
    pub time_to_live: Duration,
    pub deadline: Instant,
}

/// The body of a transaction. It may run more than once, until its changes are committed.
pub type Work<'a> = dyn FnMut(&mut Draft) -> Result<(), Failure> + 'a;

/// A place for cells.
pub trait Store: Send + Sync {
    /// Runs `work` and commits its changes, as one atomic step for all who share the store.
    fn transact(&self, access: &Access, work: &mut Work) -> Result<(), Failure>;

    /// Removes some of the cells that have expired, and says whether more are due.
    fn sweep(&self, deadline: Instant) -> Result<bool, Failure>;
}

/// Whose state is meant, in a store that both kinds of host may use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Realm {
    Enforcing,
    /// Under `--observe` refused calls run too, and they must spend nothing of the other realm.
    Observing,
}

/// Opens a Redis URL or the path of an SQLite file, and migrates what an earlier release left.
pub fn open(location: &str, realm: Realm) -> io::Result<Arc<dyn Store>> {
    match location.split_once("://") {
        Some(("redis" | "rediss" | "valkey" | "valkeys", _)) => {
            Ok(Arc::new(redis::Redis::open(location, realm)?))
        }
        Some((scheme, _)) => Err(io::Error::other(format!(
            "state cannot be kept at a {scheme}:// URL; give a file, redis:// or rediss://"
        ))),
        None => {
            let store = sqlite::Sqlite::open(Path::new(location), realm);
            Ok(Arc::new(
                store.map_err(|cause| unusable(Path::new(location), &*cause))?,
            ))
        }
    }
}

/// Opens an SQLite file for a process that ends after a few transactions.
pub fn open_briefly(path: &Path, realm: Realm) -> io::Result<Arc<dyn Store>> {
    let store = sqlite::Sqlite::open(path, realm).and_then(sqlite::Sqlite::for_brief_use);
    Ok(Arc::new(store.map_err(|cause| unusable(path, &*cause))?))
}

fn unusable(path: &Path, cause: &dyn Error) -> io::Error {
    io::Error::other(format!(
        "cannot keep state in `{}`: {cause}",
        path.display()
    ))
}

impl Access<'_> {
    /// The changes that `work` wants to make to `cells`.
    fn effects(&self, cells: &dyn Cells, work: &mut Work) -> Result<Effects, Failure> {
        let mut draft = Draft::new(cells);
        work(&mut draft)?;
        if self.conversation.is_none() && draft.effects.keys().any(|key| !key.global) {
            return Err(Failure::NO_HISTORY);
        }
        Ok(draft.effects)
    }
}

/// The time by which cells expire.
fn now_in_microseconds() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}

/// Expires cells of one owner. It leaves the rest for the next round once it has written much.
fn expire(due: &[CellKey], cells: &mut Draft) -> Result<(), Failure> {
    const MAX_WRITES: usize = 4096;
    let now = now_in_microseconds();
    for key in due {
        if cells.effects.len() < MAX_WRITES {
            assay_engine::expire(key.clone(), now, cells)?;
        }
    }
    Ok(())
}

fn encode(cell: &Cell) -> Result<String, Failure> {
    serde_json::to_string(cell).map_err(|_| Failure::Internal)
}

fn decode(text: Option<&str>) -> Result<Option<Cell>, Halt> {
    text.map(|text| serde_json::from_str(text).map_err(|_| Halt::Store))
        .transpose()
}
