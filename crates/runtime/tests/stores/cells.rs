//! What a store promises of its cells.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use assay_engine::{Cell, CellKey, Cells, CellsMut};
use assay_runtime::{
    Failure,
    store::{Access, Store},
};

use crate::{LONG, on_each_store};

const AWKWARD_NAME: &str = "it's \"a\" key; é";

/// A number in a store.
pub(crate) struct Counter<'a> {
    store: &'a dyn Store,
    conversation: Option<&'a str>,
    global: bool,
    time_to_live: Duration,
}

impl<'a> Counter<'a> {
    pub(crate) fn of(store: &'a dyn Store, conversation: &'a str) -> Self {
        Counter {
            store,
            conversation: Some(conversation),
            global: false,
            time_to_live: LONG,
        }
    }

    fn global(self) -> Self {
        Counter {
            global: true,
            ..self
        }
    }

    fn without_conversation(self) -> Self {
        Counter {
            conversation: None,
            ..self
        }
    }

    fn living(self, time_to_live: Duration) -> Self {
        Counter {
            time_to_live,
            ..self
        }
    }

    fn access(&self) -> Access<'a> {
        Access {
            conversation: self.conversation,
            time_to_live: self.time_to_live,
            deadline: Instant::now() + LONG,
        }
    }

    /// Adds one, and gives the new value.
    pub(crate) fn add(&self) -> Result<i64, Failure> {
        let mut key = CellKey::note(AWKWARD_NAME);
        key.global = self.global;
        let mut new = 0;
        self.store.transact(&self.access(), &mut |cells| {
            new = match cells.get(&key)?.and_then(Cell::into_note) {
                Some(old) => old.as_number().unwrap().as_i64().unwrap() + 1,
                None => 1,
            };
            cells.put(key.clone(), Some(Cell::from_note(new.into())));
            Ok(())
        })?;
        Ok(new)
    }
}

#[test]
fn conversations_are_apart_and_global_cells_are_shared() {
    on_each_store(|store| {
        let counter = |name| Counter::of(&**store, name);
        assert_eq!(counter("a").add(), Ok(1));
        assert_eq!(counter("a").add(), Ok(2));
        assert_eq!(counter("b'; --").add(), Ok(1));
        assert_eq!(counter("a").global().add(), Ok(1));
        assert_eq!(counter("").without_conversation().global().add(), Ok(2));
        assert_eq!(
            counter("").without_conversation().add(),
            Err(Failure::NO_HISTORY)
        );
    });
}

#[test]
fn work_that_fails_leaves_nothing_behind() {
    on_each_store(|store| {
        let counter = Counter::of(&**store, "a");
        assert_eq!(counter.add(), Ok(1));
        let failed = store.transact(&counter.access(), &mut |cells| {
            cells.put(CellKey::note(AWKWARD_NAME), None);
            Err(Failure::Timeout)
        });
        assert_eq!(failed, Err(Failure::Timeout));
        assert_eq!(counter.add(), Ok(2));
    });
}

#[test]
fn no_update_is_lost() {
    on_each_store(|store| {
        let counter = |name| Counter::of(&**store, name).global();
        std::thread::scope(|threads| {
            for name in ["a", "b", "c", "d"] {
                threads.spawn(move || {
                    for _ in 0..50 {
                        counter(name).add().unwrap();
                    }
                });
            }
        });
        assert_eq!(counter("e").add(), Ok(201));
    });
}

#[test]
fn an_idle_conversation_ends_and_global_cells_outlive_it() {
    on_each_store(|store| {
        let counter = |name| Counter::of(&**store, name);
        let brief = Duration::from_millis(20);
        assert_eq!(counter("a").global().living(brief).add(), Ok(1));
        assert_eq!(counter("b").living(brief).add(), Ok(1));
        // Another process may need it for longer, so a life is never shortened.
        assert_eq!(counter("c").add(), Ok(1));
        assert_eq!(counter("c").living(brief).add(), Ok(2));
        sleep(3 * brief);
        assert_eq!(counter("a").global().add(), Ok(2));
        assert_eq!(counter("b").add(), Ok(1));
        assert_eq!(counter("c").add(), Ok(3));
    });
}
