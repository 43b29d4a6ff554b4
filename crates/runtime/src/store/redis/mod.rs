//! Cells in Redis or Valkey: one hash for each conversation and one for global cells.
//!
//! A transaction takes no lock in Redis. It reads what it needs, and commits only if none of that has
//! changed meanwhile. Otherwise it runs again.

mod commit;
mod lane;
mod link;
mod reader;

use std::{
    cell::RefCell,
    collections::BTreeMap,
    hash::BuildHasher,
    io,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use assay_engine::{CellKey, Cells, Effects, migrate_format_1};
use commit::Commit;
use lane::Lane;
use link::{Connector, Names, Unconnected, until};
use parking_lot::Mutex;
use reader::{Hash, Interruption, Reader, Snapshot};
use redis::{Connection, RedisError};

use super::{Access, Realm, SWEPT_PER_ROUND, Store, Work, expire, now_in_microseconds};
use crate::{
    failure::{DEFAULT_TIMEOUT, Failure},
    log,
    random::UniqueIds,
};

/// After Redis has kept one call waiting to its deadline, others are refused at once for this long.
const PAUSE: Duration = Duration::from_millis(500);
/// The global hash can be too large to migrate within a call's deadline, so upkeep does that.
const GLOBAL_MIGRATION_TIME: Duration = Duration::from_secs(60);

/// After a commit that relied on a global cell has lost, this process takes turns for so long.
const CONTENTION_LASTS: Duration = Duration::from_secs(1);
/// How many transactions may wait for Redis at once.
const LANES: usize = 16;

pub(super) struct Redis {
    connector: Connector,
    names: Names,
    lanes: [Mutex<Lane>; LANES],
    /// Sweeping has its own, so that it holds up no call.
    sweep_lane: Mutex<Lane>,
    global_turns: Mutex<()>,
    /// Until when transactions that read global cells take turns.
    contended_until: Mutex<Instant>,
    versions: UniqueIds,
    is_global_migrated: AtomicBool,
    paused_until: Mutex<Instant>,
}

/// What to run, and on which cells.
struct Transaction<'a, 'w> {
    access: &'a Access<'a>,
    /// The name of the conversation's hash.
    hash: Option<String>,
    /// Cells of one hash that `work` is known to read.
    known_reads: &'a [CellKey],
    work: &'a mut Work<'w>,
}

/// Why a transaction was not committed.
enum Trouble {
    Work(Failure),
    /// The connection failed before the commit was sent.
    Unsent(RedisError),
    /// The connection failed, and the commit may have arrived.
    Unconfirmed(RedisError),
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        Trouble::Work(failure)
    }
}

impl Redis {
    /// Redis need not be up yet, but what it holds must be readable.
    pub(super) fn open(url: &str, realm: Realm) -> io::Result<Redis> {
        let store = Redis {
            connector: Connector::new(url)?,
            names: Names::new(realm),
            lanes: Default::default(),
            sweep_lane: Mutex::default(),
            global_turns: Mutex::default(),
            contended_until: Mutex::new(Instant::now()),
            versions: UniqueIds::new()?,
            is_global_migrated: AtomicBool::new(false),
            paused_until: Mutex::new(Instant::now()),
        };
        match store
            .connector
            .connect(&store.names, Instant::now() + DEFAULT_TIMEOUT)
        {
            Ok(connection) => store.sweep_lane.lock().connection = Some(connection),
            Err(Unconnected::Unreachable(error)) => {
                log::error(&format!("Redis cannot be used yet: {error}"))
            }
            Err(other_format) => return Err(io::Error::other(RedisError::from(other_format))),
        }
        Ok(store)
    }

    fn connection<'a>(
        &self,
        lane: &'a mut Lane,
        deadline: Instant,
    ) -> Result<&'a mut Connection, Trouble> {
        let connection = match lane.connection.take() {
            Some(connection) => connection,
            None => self
                .connector
                .connect(&self.names, deadline)
                .map_err(|cause| Trouble::Unsent(cause.into()))?,
        };
        Ok(lane.connection.insert(connection))
    }

    /// Runs the transaction until it is committed or fails.
    fn run(&self, lane: &mut Lane, mut transaction: Transaction) -> Result<(), Trouble> {
        // Redis may have restarted since this connection was last used.
        let mut may_be_stale = lane.connection.is_some();
        loop {
            match self.attempt(lane, &mut transaction) {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(Trouble::Work(failure)) => return Err(Trouble::Work(failure)),
                Err(Trouble::Unsent(error)) if may_be_stale && !error.is_timeout() => {
                    may_be_stale = false;
                    *lane = Lane::default();
                }
                Err(broken) => {
                    *lane = Lane::default();
                    return Err(broken);
                }
            }
        }
    }

    /// False if the transaction must run again.
    fn attempt(&self, lane: &mut Lane, transaction: &mut Transaction) -> Result<bool, Trouble> {
        let access = transaction.access;
        let name = transaction.hash.as_ref();
        let remembered = name.and_then(|name| lane.recall(name));
        let is_guess = remembered.is_some();
        let must_read_first =
            !transaction.known_reads.is_empty() || (is_guess && !lane.has_just_answered());
        let mut snapshot = Snapshot {
            connection: self.connection(lane, access.deadline)?,
            deadline: access.deadline,
            global: Hash::new(self.names.global.clone(), true),
            conversation: remembered.or_else(|| Some(Hash::new(name?.clone(), false))),
            global_turn: None,
            global_turns: self.global_turns_if_contended(),
            interruption: None,
        };
        let reads_global = transaction.known_reads.iter().any(|key| key.global);
        if must_read_first
            && let Err(interruption) = snapshot.fetch(reads_global, transaction.known_reads)
        {
            return self.get_past(interruption, snapshot);
        }
        let (effects, mut snapshot) = {
            let reader = Reader(RefCell::new(snapshot));
            (
                access.effects(&reader, transaction.work),
                reader.0.into_inner(),
            )
        };
        if let Some(interruption) = snapshot.interruption.take() {
            return self.get_past(interruption, snapshot);
        }
        // The work may have failed only for cells that are out of date.
        if is_guess && effects.is_err() && Instant::now() < access.deadline {
            return Ok(false);
        }
        let effects = effects?;
        if let Err(interruption) = snapshot.fetch_versions_for(&effects) {
            return self.get_past(interruption, snapshot);
        }
        let commit = Commit::new(&snapshot, &effects, &self.versions.next())?;
        let is_committed = match commit.send(&mut snapshot, &self.names, access.time_to_live) {
            Ok(is_committed) => is_committed,
            // Nothing has shown that the connection was alive, so it most likely died before.
            Err(error)
                if is_guess
                    && !must_read_first
                    && !error.is_timeout()
                    && commit.is_repeatable() =>
            {
                self.send_again(&commit, &mut snapshot, access, error)?
            }
            Err(error) => return Err(Trouble::Unconfirmed(error)),
        };
        if !is_committed && !snapshot.global.relied_on.is_empty() {
            *self.contended_until.lock() = Instant::now() + CONTENTION_LASTS;
        }
        let conversation = snapshot.conversation.take();
        drop(snapshot);
        if is_committed && let Some(mut conversation) = conversation {
            commit.apply_to(&mut conversation);
            lane.remember(conversation);
        }
        Ok(is_committed)
    }

    /// Sends a commit that got no answer, for the reason `lost`, on a new connection.
    fn send_again(
        &self,
        commit: &Commit,
        snapshot: &mut Snapshot,
        access: &Access,
        lost: RedisError,
    ) -> Result<bool, Trouble> {
        let Ok(connection) = self.connector.connect(&self.names, access.deadline) else {
            return Err(Trouble::Unconfirmed(lost));
        };
        *snapshot.connection = connection;
        match commit.send(snapshot, &self.names, access.time_to_live) {
            Ok(true) => Ok(true),
            Ok(false) if commit.is_empty() => Ok(false),
            // It may have failed because the first one did arrive.
            Ok(false) | Err(_) => Err(Trouble::Unconfirmed(lost)),
        }
    }

    fn global_turns_if_contended(&self) -> Option<&Mutex<()>> {
        if Instant::now() < *self.contended_until.lock() {
            return Some(&self.global_turns);
        }
        None
    }

    /// Clears the way for another attempt, if it can be cleared.
    fn get_past(
        &self,
        interruption: Interruption,
        mut snapshot: Snapshot,
    ) -> Result<bool, Trouble> {
        let (global, fields) = match interruption {
            Interruption::Broken(error) => return Err(Trouble::Unsent(error)),
            Interruption::Overtaken => return Ok(false),
            Interruption::NoTurn => return Err(Failure::Timeout.into()),
            Interruption::Format1 { global, fields } => (global, fields),
        };
        let texts = fields
            .iter()
            .map(|(field, value)| (field.as_str(), value.as_str()));
        let effects: Effects = migrate_format_1(texts, global).map_err(Failure::from)?;
        if let Some(hash) = snapshot.hash(global) {
            // Whoever migrates it first gives it a version, and the others then commit nothing.
            hash.version = Some(String::new());
        }
        let version = self.versions.next();
        let mut commit = Commit::new(&snapshot, &effects, &version)?;
        commit.set_version(global, &version);
        commit
            .send(&mut snapshot, &self.names, Duration::ZERO)
            .map_err(Trouble::Unsent)?;
        Ok(false)
    }

    fn migrate_global(&self, lane: &mut Lane) -> Result<(), Trouble> {
        let access = Access {
            conversation: None,
            time_to_live: Duration::ZERO,
            deadline: Instant::now() + GLOBAL_MIGRATION_TIME,
        };
        let mut any_key = CellKey::note("");
        any_key.global = true;
        let work: &mut Work = &mut |cells| {
            cells.get(&any_key)?;
            Ok(())
        };
        self.run(
            lane,
            Transaction {
                access: &access,
                hash: None,
                known_reads: &[],
                work,
            },
        )?;
        self.is_global_migrated.store(true, Relaxed);
        Ok(())
    }

    /// Some of the cells that have expired, by the name of their hash.
    fn due_cells(
        &self,
        lane: &mut Lane,
        deadline: Instant,
    ) -> Result<BTreeMap<String, Vec<CellKey>>, Trouble> {
        let mut command = redis::cmd("ZRANGEBYSCORE");
        command
            .arg(&self.names.expiries)
            .arg("-inf")
            .arg(now_in_microseconds());
        command.arg("LIMIT").arg(0).arg(SWEPT_PER_ROUND);
        let connection = until(self.connection(lane, deadline)?, deadline);
        let members: Vec<String> = match connection.and_then(|connection| command.query(connection))
        {
            Ok(members) => members,
            Err(error) => {
                *lane = Lane::default();
                return Err(Trouble::Unsent(error));
            }
        };
        let mut due = BTreeMap::<String, Vec<CellKey>>::new();
        for (hash, field) in members
            .iter()
            .filter_map(|member| commit::parse_member(member))
        {
            if let Some(key) = CellKey::parse(&field, hash == self.names.global) {
                due.entry(hash).or_default().push(key);
            }
        }
        Ok(due)
    }

    fn sweep_on(&self, lane: &mut Lane, deadline: Instant) -> Result<bool, Trouble> {
        if !self.is_global_migrated.load(Relaxed) {
            self.connection(lane, deadline)?;
            self.migrate_global(lane)?;
        }
        let due = self.due_cells(lane, deadline)?;
        for (hash, keys) in &due {
            let conversation = if *hash == self.names.global {
                None
            } else {
                Some(hash.as_str())
            };
            let access = Access {
                conversation,
                time_to_live: Duration::ZERO,
                deadline,
            };
            let transaction = Transaction {
                access: &access,
                hash: conversation.map(str::to_owned),
                known_reads: keys,
                work: &mut |cells| expire(keys, cells),
            };
            self.run(lane, transaction)?;
        }
        Ok(!due.is_empty())
    }
}

impl Store for Redis {
    fn transact(&self, access: &Access, work: &mut Work) -> Result<(), Failure> {
        // A conversation keeps to one lane, so that this process is never its own rival for it.
        let number = foldhash::fast::FixedState::default().hash_one(access.conversation) as usize;
        let lane = self
            .lanes
            .get(number % self.lanes.len())
            .ok_or(Failure::Internal)?;
        let mut lane = lane
            .try_lock_until(access.deadline)
            .ok_or(Failure::Timeout)?;
        let started = Instant::now();
        if started < *self.paused_until.lock() {
            return Err(Failure::Timeout);
        }
        let hash = access
            .conversation
            .map(|name| self.names.conversation(name));
        let error = match self.run(
            &mut lane,
            Transaction {
                access,
                hash,
                known_reads: &[],
                work,
            },
        ) {
            Ok(()) => return Ok(()),
            Err(Trouble::Work(failure)) => return Err(failure),
            Err(Trouble::Unsent(error) | Trouble::Unconfirmed(error)) => error,
        };
        log::error(&format!(
            "the Redis state failed: {error}. Calls that need history are refused until the server of `--state` answers"
        ));
        if error.is_timeout() && started.elapsed() > PAUSE / 5 {
            *self.paused_until.lock() = Instant::now() + PAUSE;
        }
        if error.is_timeout() || Instant::now() >= access.deadline {
            Err(Failure::Timeout)
        } else {
            Err(Failure::Store)
        }
    }

    fn sweep(&self, deadline: Instant) -> Result<bool, Failure> {
        // An outage is reported by the calls that it refuses, and not once a second from here.
        self.sweep_on(&mut self.sweep_lane.lock(), deadline)
            .map_err(|_| Failure::Internal)
    }
}
