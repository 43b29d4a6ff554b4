//! Reading the cells of one transaction, in a bounded number of round trips.
//!
//! Beside its cells, each hash has a `version`. A conversation's changes with every commit, so one
//! comparison shows that all its cells are as they were read. Global cells are compared one by one,
//! so that calls under different keys are no rivals. A hash without a version has format 1.

use std::{cell::RefCell, time::Instant};

use assay_engine::{Cell, CellKey, Cells, Effects, Halt};
use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, MutexGuard};
use redis::{Connection, RedisError};

use super::link::until;
use crate::store::decode;

pub(super) const VERSION_FIELD: &str = "version";

/// After this many round trips for a conversation's cells, all the rest are fetched at once.
const MAX_SINGLE_FETCHES: usize = 32;

/// Why reading cannot go on.
pub(super) enum Interruption {
    Broken(RedisError),
    /// Another process has changed the conversation since its first cell was read.
    Overtaken,
    /// Other transactions of this process kept the global cells until the deadline.
    NoTurn,
    /// The hash must be migrated first. These are all its fields.
    Format1 {
        global: bool,
        fields: Vec<(String, String)>,
    },
}

impl From<RedisError> for Interruption {
    fn from(error: RedisError) -> Self {
        Interruption::Broken(error)
    }
}

/// What is known of one hash.
pub(super) struct Hash {
    pub(super) name: String,
    global: bool,
    /// `None` until it has been read. Empty where the hash does not exist.
    pub(super) version: Option<String>,
    /// By field. `None` for one that is known to be absent.
    values: HashMap<String, Option<String>>,
    /// `values` has every field that exists.
    is_whole: bool,
    fetches: usize,
    /// The fields of a global hash on which the transaction has relied.
    pub(super) relied_on: HashSet<String>,
}

impl Hash {
    pub(super) fn new(name: String, global: bool) -> Hash {
        Hash {
            name,
            global,
            version: None,
            values: HashMap::default(),
            is_whole: false,
            fetches: 0,
            relied_on: HashSet::default(),
        }
    }

    /// The value of a field that has been fetched.
    pub(super) fn value(&self, field: &str) -> Option<&str> {
        self.values.get(field)?.as_deref()
    }

    /// Whether the field is known to hold a cell that does not expire.
    pub(super) fn holds_lasting_cell(&self, field: &str) -> bool {
        matches!(decode(self.value(field)), Ok(Some(cell)) if cell.expires().is_none())
    }

    /// Takes in a write that has been committed. The empty text deletes the field.
    pub(super) fn note_write(&mut self, field: String, value: String) {
        if field == VERSION_FIELD {
            self.version = Some(value);
        } else if value.is_empty() {
            // Where `values` is not whole, the field is then fetched if it is asked for.
            self.values.remove(&field);
        } else {
            self.values.insert(field, Some(value));
        }
    }

    /// Readies it for another transaction.
    pub(super) fn restart_count_of_fetches(&mut self) {
        self.fetches = 0;
    }

    /// About how much memory it takes.
    pub(super) fn bytes(&self) -> usize {
        const OVERHEAD: usize = 64;
        let fields = self.values.iter();
        let sizes = fields
            .map(|(field, value)| OVERHEAD + field.len() + value.as_ref().map_or(0, String::len));
        OVERHEAD + self.name.len() + sizes.sum::<usize>()
    }

    fn has_fetched(&self, field: &str) -> bool {
        self.is_whole || self.values.contains_key(field)
    }

    /// Fetches the version and `fields`.
    fn fetch(
        &mut self,
        fields: Vec<String>,
        connection: &mut Connection,
        deadline: Instant,
    ) -> Result<(), Interruption> {
        self.fetches += 1;
        if !self.global && self.fetches > MAX_SINGLE_FETCHES {
            return self.fetch_whole(connection, deadline);
        }
        let mut command = redis::cmd("HMGET");
        command.arg(&self.name).arg(&fields).arg(VERSION_FIELD);
        let mut values: Vec<Option<String>> = command.query(until(connection, deadline)?)?;
        let Some(version) = values.pop().flatten() else {
            return self.fetch_whole(connection, deadline);
        };
        self.note_version(version)?;
        for (field, value) in fields.into_iter().zip(values) {
            // What was read first is what the commit compares.
            self.values.entry(field).or_insert(value);
        }
        Ok(())
    }

    fn fetch_whole(
        &mut self,
        connection: &mut Connection,
        deadline: Instant,
    ) -> Result<(), Interruption> {
        let fields: Vec<(String, String)> = redis::cmd("HGETALL")
            .arg(&self.name)
            .query(until(connection, deadline)?)?;
        match fields.iter().find(|(field, _)| field == VERSION_FIELD) {
            Some((_, version)) => self.note_version(version.clone())?,
            None if fields.is_empty() => self.note_version(String::new())?,
            None => {
                return Err(Interruption::Format1 {
                    global: self.global,
                    fields,
                });
            }
        }
        self.values = fields
            .into_iter()
            .map(|(field, value)| (field, Some(value)))
            .collect();
        self.is_whole = true;
        Ok(())
    }

    fn note_version(&mut self, version: String) -> Result<(), Interruption> {
        if self
            .version
            .as_ref()
            .is_some_and(|earlier| *earlier != version)
        {
            return Err(Interruption::Overtaken);
        }
        self.version = Some(version);
        Ok(())
    }
}

/// The two hashes that a transaction can reach, and the way to them.
pub(super) struct Snapshot<'a> {
    pub(super) connection: &'a mut Connection,
    pub(super) deadline: Instant,
    pub(super) global: Hash,
    pub(super) conversation: Option<Hash>,
    /// Held from the first read of a global cell, while calls compete for one. Otherwise each lane
    /// would be one more rival for that cell, and most commits would fail.
    pub(super) global_turn: Option<MutexGuard<'a, ()>>,
    /// `None` while nobody competes.
    pub(super) global_turns: Option<&'a Mutex<()>>,
    /// The engine hears only that the store failed. This is why.
    pub(super) interruption: Option<Interruption>,
}

impl Snapshot<'_> {
    pub(super) fn hash(&mut self, global: bool) -> Option<&mut Hash> {
        if global {
            Some(&mut self.global)
        } else {
            self.conversation.as_mut()
        }
    }

    /// Fetches the version of one hash, and these of its cells, in one round trip.
    pub(super) fn fetch(&mut self, global: bool, keys: &[CellKey]) -> Result<(), Interruption> {
        let hash = match &mut self.conversation {
            Some(conversation) if !global => conversation,
            _ => &mut self.global,
        };
        let fields = keys.iter().map(CellKey::to_string).collect();
        hash.fetch(fields, self.connection, self.deadline)
    }

    /// Reads the version of each hash that `effects` write to, so that none of format 1 is changed.
    pub(super) fn fetch_versions_for(&mut self, effects: &Effects) -> Result<(), Interruption> {
        for key in effects.keys() {
            if self
                .hash(key.global)
                .is_some_and(|hash| hash.version.is_none())
            {
                self.fetch(key.global, &[])?;
            }
        }
        Ok(())
    }
}

/// A [`Snapshot`] as the engine reads it.
pub(super) struct Reader<'a>(pub(super) RefCell<Snapshot<'a>>);

impl Cells for Reader<'_> {
    fn get(&self, key: &CellKey) -> Result<Option<Cell>, Halt> {
        self.get_ahead(key, 0)
    }

    fn get_ahead(&self, key: &CellKey, ahead: u64) -> Result<Option<Cell>, Halt> {
        let snapshot = &mut *self.0.borrow_mut();
        let hash = if key.global {
            if snapshot.global_turn.is_none()
                && let Some(turns) = snapshot.global_turns
            {
                let turn = turns.try_lock_until(snapshot.deadline);
                if turn.is_none() {
                    snapshot.interruption = Some(Interruption::NoTurn);
                    return Err(Halt::Store);
                }
                snapshot.global_turn = turn;
            }
            &mut snapshot.global
        } else {
            snapshot.conversation.as_mut().ok_or(Halt::NoHistory)?
        };
        let field = key.to_string();
        if !hash.has_fetched(&field) {
            let mut fields = vec![field.clone()];
            fields.extend(key.following(ahead).map(|later| later.to_string()));
            if let Err(interruption) = hash.fetch(fields, snapshot.connection, snapshot.deadline) {
                snapshot.interruption = Some(interruption);
                return Err(Halt::Store);
            }
        }
        let cell = decode(hash.value(&field));
        if key.global {
            hash.relied_on.insert(field);
        }
        cell
    }
}
