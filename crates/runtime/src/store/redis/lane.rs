//! One connection, and what it remembers of the conversations that have used it.
//!
//! A commit fails unless the conversation still has the version that was read. So a transaction may
//! start from the cells that the last one left, and then takes one round trip in place of four. What
//! is remembered is only ever a guess: a wrong one costs a second attempt.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use redis::Connection;

use super::reader::Hash;

/// A lane that remembers more than this forgets all, and starts anew.
const MAX_REMEMBERED_BYTES: usize = 512 << 10;
/// If a commit gets no answer, it is not always possible to learn whether it arrived. So a
/// connection that has been silent for this long must first show that it is alive, by a read.
const TRUSTED_SILENCE: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(super) struct Lane {
    /// It is made when it is needed.
    pub(super) connection: Option<Connection>,
    /// By their names, each with its size.
    remembered: HashMap<String, (Hash, usize)>,
    remembered_bytes: usize,
    last_commit: Option<Instant>,
}

impl Lane {
    /// Takes out what is remembered of a conversation. It comes back only with a commit.
    pub(super) fn recall(&mut self, name: &str) -> Option<Hash> {
        let (mut hash, bytes) = self.remembered.remove(name)?;
        hash.restart_count_of_fetches();
        self.remembered_bytes -= bytes;
        Some(hash)
    }

    /// Notes a commit, after which the conversation is as `hash` has it.
    pub(super) fn remember(&mut self, hash: Hash) {
        self.last_commit = Some(Instant::now());
        let bytes = hash.bytes();
        if bytes > MAX_REMEMBERED_BYTES / 4 {
            return;
        }
        if self.remembered_bytes + bytes > MAX_REMEMBERED_BYTES {
            self.remembered.clear();
            self.remembered_bytes = 0;
        }
        self.remembered_bytes += bytes;
        self.remembered.insert(hash.name.clone(), (hash, bytes));
    }

    /// Whether its connection has only just answered.
    pub(super) fn has_just_answered(&self) -> bool {
        self.last_commit
            .is_some_and(|time| time.elapsed() < TRUSTED_SILENCE)
    }
}
