//! Where conversations keep their cells: in memory, in SQLite or in Redis.

mod memory;
mod redis;
mod sqlite;

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use assay_engine::{Cell, CellKey, Cells, Draft, Effects, Halt};
pub use memory::Memory;

use crate::Failure;

/// The version of what SQLite and Redis hold: the layout here, and the engine's keys and cells.
const FORMAT: u32 = 1;

pub struct Access<'a> {
    /// Without one, only global cells can be used.
    pub conversation: Option<&'a str>,
    /// How long the conversation lives on from now.
    pub time_to_live: Duration,
    pub deadline: Instant,
}

/// May run more than once, until its changes are committed.
pub type Work<'a> = dyn FnMut(&mut Draft) -> Result<(), Failure> + 'a;

pub trait Store: Send + Sync {
    /// Runs `work` and commits its changes, as one atomic step for all who share the store.
    fn transact(&self, access: &Access, work: &mut Work) -> Result<(), Failure>;
}

/// A `redis://` URL, or the path of an SQLite file.
pub fn open(location: &str) -> io::Result<Arc<dyn Store>> {
    Ok(match location.split_once("://") {
        Some(("redis" | "valkey", _)) => Arc::new(redis::Redis::open(location)?),
        Some((scheme, _)) => {
            return Err(io::Error::other(format!(
                "state cannot be kept at a {scheme}:// URL; give a file or redis://"
            )));
        }
        None => Arc::new(sqlite::Sqlite::open(location).map_err(|error| {
            io::Error::other(format!("cannot keep state in `{location}`: {error}"))
        })?),
    })
}

impl Access<'_> {
    /// The conversation that holds a cell. `None` for a global one.
    fn owner(&self, key: &CellKey) -> Result<Option<&str>, Halt> {
        if key.global {
            Ok(None)
        } else {
            self.conversation.map(Some).ok_or(Halt::NoHistory)
        }
    }

    /// The changes that `work` wants to make to `cells`.
    fn effects(&self, cells: &dyn Cells, work: &mut Work) -> Result<Effects, Failure> {
        let mut draft = Draft::new(cells);
        work(&mut draft)?;
        draft
            .effects
            .keys()
            .try_for_each(|key| self.owner(key).map(drop))?;
        Ok(draft.effects)
    }
}

fn encode(cell: &Cell) -> Result<String, Failure> {
    serde_json::to_string(cell).map_err(|_| Failure::Internal)
}

fn decode(text: Option<&str>) -> Result<Option<Cell>, Halt> {
    text.map(|text| serde_json::from_str(text).map_err(|_| Halt::Store))
        .transpose()
}
