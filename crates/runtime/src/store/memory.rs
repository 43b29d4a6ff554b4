//! Cells in this process. Each conversation has a lock of its own, so a slow decision holds up no other.

use std::{
    cell::RefCell,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use assay_engine::{Cell, CellKey, Cells, CellsMut, Halt, State};
use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};

use super::{Access, Store, Work};
use crate::Failure;

const MAX_CELLS: usize = 4_000_000;
const FULL: Failure = Failure::Limit("the memory for conversations is full");

struct Conversation {
    state: Arc<Mutex<State>>,
    used: Instant,
    time_to_live: Duration,
}

pub struct Memory {
    max_conversations: usize,
    /// With the time of the last sweep.
    conversations: Mutex<(HashMap<String, Conversation>, Instant)>,
    global: Mutex<State>,
    cells: AtomicUsize,
}

impl Default for Memory {
    fn default() -> Self {
        Memory::holding(100_000)
    }
}

impl Conversation {
    fn is_over(&self) -> bool {
        self.used.elapsed() >= self.time_to_live && Arc::strong_count(&self.state) == 1
    }
}

impl Memory {
    pub fn holding(max_conversations: usize) -> Memory {
        Memory {
            max_conversations,
            conversations: Mutex::new((HashMap::default(), Instant::now())),
            global: Mutex::default(),
            cells: AtomicUsize::new(0),
        }
    }

    pub fn forget(&self, name: &str) {
        let removed = self.conversations.lock().0.remove(name);
        if let Some(conversation) = removed {
            self.release(&conversation);
        }
    }

    fn release(&self, conversation: &Conversation) {
        self.cells
            .fetch_sub(conversation.state.lock().cell_count(), Relaxed);
    }

    /// No conversation is ever evicted to make room: that would hand it a fresh budget.
    fn find(&self, name: &str, time_to_live: Duration) -> Result<Arc<Mutex<State>>, Failure> {
        let (conversations, swept) = &mut *self.conversations.lock();
        let is_full =
            |count| count >= self.max_conversations || self.cells.load(Relaxed) >= MAX_CELLS;
        if swept.elapsed()
            > Duration::from_millis(if is_full(conversations.len()) {
                100
            } else {
                60_000
            })
        {
            conversations
                .extract_if(|_, it| it.is_over())
                .for_each(|(_, it)| self.release(&it));
            *swept = Instant::now();
        }
        match conversations.get_mut(name) {
            Some(found) if !found.is_over() => {
                (found.used, found.time_to_live) = (Instant::now(), time_to_live);
                return Ok(found.state.clone());
            }
            Some(over) => {
                self.release(over);
                conversations.remove(name);
            }
            None => {}
        }
        if is_full(conversations.len()) {
            return Err(FULL);
        }
        let fresh = Conversation {
            state: Arc::default(),
            used: Instant::now(),
            time_to_live,
        };
        Ok(conversations
            .entry(name.to_owned())
            .or_insert(fresh)
            .state
            .clone())
    }
}

struct View<'a> {
    own: Option<MutexGuard<'a, State>>,
    /// Locked at first use, and then held to the end.
    global: RefCell<Option<MutexGuard<'a, State>>>,
    store: &'a Memory,
    deadline: Instant,
}

impl View<'_> {
    fn with_global<T>(&self, work: impl FnOnce(&mut State) -> T) -> Result<T, Halt> {
        let mut held = self.global.borrow_mut();
        let state = held
            .take()
            .or_else(|| self.store.global.try_lock_until(self.deadline))
            .ok_or(Halt::Deadline)?;
        Ok(work(held.insert(state)))
    }
}

impl Cells for View<'_> {
    fn get(&self, key: &CellKey) -> Result<Option<Cell>, Halt> {
        if key.global {
            self.with_global(|state| state.get(key))?
        } else {
            self.own.as_ref().ok_or(Halt::NoHistory)?.get(key)
        }
    }
}

impl Store for Memory {
    fn transact(&self, access: &Access, work: &mut Work) -> Result<(), Failure> {
        let state = access
            .conversation
            .map(|name| self.find(name, access.time_to_live))
            .transpose()?;
        let own = state
            .as_ref()
            .map(|state| {
                state
                    .try_lock_until(access.deadline)
                    .ok_or(Failure::Timeout)
            })
            .transpose()?;
        let mut view = View {
            own,
            global: RefCell::new(None),
            store: self,
            deadline: access.deadline,
        };
        let effects = access.effects(&view, work)?;
        if effects.keys().any(|key| key.global) {
            view.with_global(|_| ())?;
        }
        // Running calls must still be able to settle, so there is room beyond the point where new conversations are refused.
        if self.cells.load(Relaxed) >= 2 * MAX_CELLS && effects.values().any(Option::is_some) {
            return Err(FULL);
        }
        for (key, cell) in effects {
            let Some(state) = (if key.global {
                view.global.get_mut()
            } else {
                &mut view.own
            }) else {
                continue;
            };
            let before = state.cell_count();
            state.put(key, cell);
            self.cells
                .fetch_add(state.cell_count().wrapping_sub(before), Relaxed);
        }
        Ok(())
    }
}
