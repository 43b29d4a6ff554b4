//! The stores of `state=`. Each is opened once in a process, and again after a `fork`.
//!
//! A connection must not cross a fork. SQLite would take the parent's locks for the child's own,
//! and both would write to one socket of Redis. So all are closed before, and opened when needed.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    io,
    sync::{
        Arc, PoisonError, RwLock, RwLockWriteGuard,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Instant,
};

use assay_runtime::{
    Failure, log,
    store::{self, Access, Memory, Realm, Store, Work},
};
use pyo3::prelude::*;

type OpenStores = BTreeMap<String, Arc<dyn Store>>;
type Closed<T> = RwLockWriteGuard<'static, T>;

/// By location. A transaction holds this for reading. Nobody may wait for it while attached to the
/// interpreter, since its holder may need that to log.
static OPEN: RwLock<OpenStores> = RwLock::new(BTreeMap::new());
/// The same for transactions in memory, which need not wait while a store is opened.
static IN_MEMORY: RwLock<()> = RwLock::new(());
static GENERATION: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// Keeps the stores closed while this thread forks.
    static FORKING: RefCell<Option<(Closed<OpenStores>, Closed<()>)>> = const { RefCell::new(None) };
}

/// The store at one location.
pub(crate) struct SharedStore {
    location: String,
}

impl SharedStore {
    pub(crate) fn open(location: String) -> io::Result<SharedStore> {
        let shared = SharedStore { location };
        shared.with_open(|_| ())?;
        Ok(shared)
    }

    fn with_open<T>(&self, work: impl FnOnce(&dyn Store) -> T) -> io::Result<T> {
        loop {
            if let Some(store) = OPEN
                .read()
                .unwrap_or_else(PoisonError::into_inner)
                .get(&self.location)
            {
                return Ok(work(&**store));
            }
            let mut open = OPEN.write().unwrap_or_else(PoisonError::into_inner);
            if !open.contains_key(&self.location) {
                open.insert(
                    self.location.clone(),
                    store::open(&self.location, Realm::Enforcing)?,
                );
            }
        }
    }
}

fn unavailable(error: io::Error) -> Failure {
    log::error(&error.to_string());
    Failure::Store
}

impl Store for SharedStore {
    fn transact(&self, access: &Access, work: &mut Work) -> Result<(), Failure> {
        self.with_open(|store| store.transact(access, work))
            .map_err(unavailable)?
    }

    fn sweep(&self, deadline: Instant) -> Result<bool, Failure> {
        self.with_open(|store| store.sweep(deadline))
            .map_err(unavailable)?
    }
}

/// A policy's own memory. A child must not get its copy in the middle of a transaction.
pub(crate) struct OwnStore(pub(crate) Arc<Memory>);

impl Store for OwnStore {
    fn transact(&self, access: &Access, work: &mut Work) -> Result<(), Failure> {
        let _no_fork = IN_MEMORY.read();
        self.0.transact(access, work)
    }

    fn sweep(&self, deadline: Instant) -> Result<bool, Failure> {
        let _no_fork = IN_MEMORY.read();
        self.0.sweep(deadline)
    }
}

/// Waits for the running transactions, and closes every store.
#[pyfunction]
pub(crate) fn before_fork(py: Python) {
    py.detach(|| {
        let mut open = OPEN.write().unwrap_or_else(PoisonError::into_inner);
        open.clear();
        let in_memory = IN_MEMORY.write().unwrap_or_else(PoisonError::into_inner);
        FORKING.set(Some((open, in_memory)));
    });
}

/// How many forks lie between this process and the one that loaded the module.
#[pyfunction]
pub(crate) fn generation() -> u32 {
    GENERATION.load(Relaxed)
}

/// Lets the stores be opened again.
#[pyfunction]
pub(crate) fn after_fork(is_child: bool) {
    GENERATION.fetch_add(is_child.into(), Relaxed);
    FORKING.set(None);
}
