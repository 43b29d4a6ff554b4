//! Cells in this process. Each conversation has a lock of its own, so a slow decision holds up no
//! other.
//!
//! Nothing is ever evicted to make room, since that would hand out a fresh budget. A store that is
//! full refuses: first new conversations, and then whatever would make it grow.

use std::{
    cell::RefCell,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use assay_engine::{Cell, CellKey, Cells, CellsMut, Halt};
use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};

use super::{Access, Store, Work, now_in_microseconds};
use crate::failure::Failure;

const MAX_CONVERSATIONS: usize = 100_000;
const MAX_BYTES: usize = 320 << 20;
const FULL: Failure = Failure::Limit("the memory for conversations is full");

const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
const SWEEP_INTERVAL_WHEN_FULL: Duration = Duration::from_millis(100);

/// The cells of one conversation, or the global ones.
struct Shelf {
    /// Each with its footprint.
    cells: HashMap<CellKey, (Cell, usize)>,
    /// No cell expires before this.
    earliest_expiry: i64,
    /// The footprint of all shelves of the store.
    used_bytes: Arc<AtomicUsize>,
}

impl Shelf {
    fn new(used_bytes: &Arc<AtomicUsize>) -> Shelf {
        Shelf {
            cells: HashMap::default(),
            earliest_expiry: i64::MAX,
            used_bytes: used_bytes.clone(),
        }
    }

    fn footprint_of(&self, key: &CellKey) -> usize {
        self.cells.get(key).map_or(0, |(_, bytes)| *bytes)
    }

    fn sweep(&mut self, now: i64) -> Result<(), Halt> {
        if now < self.earliest_expiry {
            return Ok(());
        }
        let mut due = Vec::new();
        self.earliest_expiry = i64::MAX;
        for (key, (cell, _)) in &self.cells {
            match cell.expires() {
                Some(expires) if expires <= now => due.push(key.clone()),
                Some(expires) => self.earliest_expiry = self.earliest_expiry.min(expires),
                None => {}
            }
        }
        for key in due {
            // A cell with a long queue goes in several rounds.
            while self.get(&key)?.is_some() {
                assay_engine::expire(key.clone(), now, self)?;
            }
        }
        self.cells.shrink_to(2 * self.cells.len());
        Ok(())
    }
}

impl Cells for Shelf {
    fn get(&self, key: &CellKey) -> Result<Option<Cell>, Halt> {
        Ok(self.cells.get(key).map(|(cell, _)| cell.clone()))
    }
}

impl CellsMut for Shelf {
    fn put(&mut self, key: CellKey, cell: Option<Cell>) {
        let replaced = match cell {
            Some(cell) => {
                let bytes = cell.footprint();
                self.used_bytes.fetch_add(bytes, Relaxed);
                self.earliest_expiry = self.earliest_expiry.min(cell.expires().unwrap_or(i64::MAX));
                self.cells.insert(key, (cell, bytes))
            }
            None => self.cells.remove(&key),
        };
        if let Some((_, bytes)) = replaced {
            self.used_bytes.fetch_sub(bytes, Relaxed);
        }
    }
}

impl Drop for Shelf {
    fn drop(&mut self) {
        let bytes = self.cells.values().map(|(_, bytes)| bytes).sum();
        self.used_bytes.fetch_sub(bytes, Relaxed);
    }
}

struct Conversation {
    shelf: Arc<Mutex<Shelf>>,
    used: Instant,
    time_to_live: Duration,
}

impl Conversation {
    fn is_over(&self, now: Instant) -> bool {
        let is_in_use = Arc::strong_count(&self.shelf) > 1;
        !is_in_use && now.duration_since(self.used) >= self.time_to_live
    }

    fn renew(&mut self, now: Instant, time_to_live: Duration) {
        let left = self
            .time_to_live
            .saturating_sub(now.duration_since(self.used));
        self.used = now;
        self.time_to_live = time_to_live.max(left);
    }
}

/// The store of a host that is given no `--state`.
pub struct Memory {
    max_conversations: usize,
    max_bytes: usize,
    conversations: Mutex<HashMap<String, Conversation>>,
    global: Mutex<Shelf>,
    used_bytes: Arc<AtomicUsize>,
    swept: Mutex<Instant>,
}

impl Default for Memory {
    fn default() -> Self {
        Memory::holding(MAX_CONVERSATIONS, MAX_BYTES)
    }
}

impl Memory {
    /// A store with limits of its own.
    pub fn holding(max_conversations: usize, max_bytes: usize) -> Memory {
        let used_bytes = Arc::default();
        Memory {
            max_conversations,
            max_bytes,
            conversations: Mutex::default(),
            global: Mutex::new(Shelf::new(&used_bytes)),
            used_bytes,
            swept: Mutex::new(Instant::now()),
        }
    }

    /// Drops a conversation that nobody can name any more.
    pub fn forget(&self, name: &str) {
        self.conversations.lock().remove(name);
    }

    /// The last fifth of the room is kept for the conversations that have begun.
    fn has_room_for_another(&self, conversations: usize) -> bool {
        conversations < self.max_conversations
            && self.used_bytes.load(Relaxed) < self.max_bytes / 5 * 4
    }

    fn find(
        &self,
        name: &str,
        time_to_live: Duration,
        now: Instant,
    ) -> Result<Arc<Mutex<Shelf>>, Failure> {
        let mut conversations = self.conversations.lock();
        if let Some(found) = conversations.get_mut(name) {
            if !found.is_over(now) {
                found.renew(now, time_to_live);
                return Ok(found.shelf.clone());
            }
            conversations.remove(name);
        }
        if !self.has_room_for_another(conversations.len()) {
            return Err(FULL);
        }
        let shelf = Arc::new(Mutex::new(Shelf::new(&self.used_bytes)));
        let fresh = Conversation {
            shelf: shelf.clone(),
            used: now,
            time_to_live,
        };
        conversations.insert(name.to_owned(), fresh);
        Ok(shelf)
    }

    /// A host without a thread for upkeep relies on its calls to do this.
    fn sweep_if_due(&self, now: Instant) -> Result<(), Halt> {
        let Some(mut swept) = self.swept.try_lock() else {
            return Ok(());
        };
        let since = now.duration_since(*swept);
        if since < SWEEP_INTERVAL_WHEN_FULL {
            return Ok(());
        }
        let mut conversations = self.conversations.lock();
        if since < SWEEP_INTERVAL && self.has_room_for_another(conversations.len()) {
            return Ok(());
        }
        *swept = now;
        let time = now_in_microseconds();
        conversations.retain(|_, conversation| !conversation.is_over(now));
        for conversation in conversations.values() {
            // One that is being decided on has its turn next time.
            if let Some(mut shelf) = conversation.shelf.try_lock() {
                shelf.sweep(time)?;
            }
        }
        drop(conversations);
        match self.global.try_lock_for(SWEEP_INTERVAL_WHEN_FULL) {
            Some(mut global) => global.sweep(time),
            None => Ok(()),
        }
    }
}

/// The shelves of one transaction.
struct Locked<'a> {
    own: Option<MutexGuard<'a, Shelf>>,
    /// Locked at first use, and then held to the end.
    global: RefCell<Option<MutexGuard<'a, Shelf>>>,
    store: &'a Memory,
    deadline: Instant,
}

impl Locked<'_> {
    fn with_global<T>(&self, work: impl FnOnce(&mut Shelf) -> T) -> Result<T, Halt> {
        let mut held = self.global.borrow_mut();
        let shelf = match held.take() {
            Some(shelf) => shelf,
            None => self
                .store
                .global
                .try_lock_until(self.deadline)
                .ok_or(Halt::Deadline)?,
        };
        Ok(work(held.insert(shelf)))
    }

    /// The shelf for `key`, if it is locked.
    fn shelf(&mut self, key: &CellKey) -> Option<&mut Shelf> {
        let guard = if key.global {
            self.global.get_mut()
        } else {
            &mut self.own
        };
        guard.as_deref_mut()
    }
}

impl Cells for Locked<'_> {
    fn get(&self, key: &CellKey) -> Result<Option<Cell>, Halt> {
        if key.global {
            self.with_global(|shelf| shelf.get(key))?
        } else {
            self.own.as_ref().ok_or(Halt::NoHistory)?.get(key)
        }
    }
}

impl Store for Memory {
    fn transact(&self, access: &Access, work: &mut Work) -> Result<(), Failure> {
        let now = Instant::now();
        self.sweep_if_due(now)?;
        let shelf = match access.conversation {
            Some(name) => Some(self.find(name, access.time_to_live, now)?),
            None => None,
        };
        let mut locked = Locked {
            own: None,
            global: RefCell::new(None),
            store: self,
            deadline: access.deadline,
        };
        if let Some(shelf) = &shelf {
            locked.own = Some(
                shelf
                    .try_lock_until(access.deadline)
                    .ok_or(Failure::Timeout)?,
            );
        }
        let effects = access.effects(&locked, work)?;
        if effects.keys().any(|key| key.global) {
            locked.with_global(|_| ())?;
        }
        if self.used_bytes.load(Relaxed) >= self.max_bytes {
            let added: usize = effects.values().flatten().map(Cell::footprint).sum();
            let freed = effects
                .keys()
                .filter_map(|key| Some(locked.shelf(key)?.footprint_of(key)))
                .sum();
            if added > freed {
                return Err(FULL);
            }
        }
        for (key, cell) in effects {
            if let Some(shelf) = locked.shelf(&key) {
                shelf.put(key, cell);
            }
        }
        Ok(())
    }

    fn sweep(&self, _: Instant) -> Result<bool, Failure> {
        self.sweep_if_due(Instant::now())?;
        Ok(false)
    }
}
