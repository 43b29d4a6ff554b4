//! A policy that is loaded again whenever its files change.

use std::{
    fs, io,
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use assay_engine::Policy;
use parking_lot::RwLock;

use super::{EXTENSIONS, LoadError, Location, files};
use crate::{log, threads};

/// Polling also sees replaced files, swapped links and network mounts.
const POLL_INTERVAL: Duration = Duration::from_millis(150);

/// The policy in force. The default allows everything and never changes.
#[derive(Clone, Default)]
pub struct LivePolicy {
    current: Arc<RwLock<Arc<Policy>>>,
    has_files: bool,
}

impl LivePolicy {
    /// Loads the policy at `location`, and starts a thread that follows its changes.
    pub fn watch(location: Location) -> Result<LivePolicy, LoadError> {
        let loaded = versions(&location);
        let live = LivePolicy {
            current: Arc::new(RwLock::new(Arc::new(location.load()?))),
            has_files: true,
        };
        let watched = live.clone();
        threads::spawn(move || watched.follow(&location, loaded))
            .map_err(|error| LoadError::Unreadable(error.to_string()))?;
        Ok(live)
    }

    /// The policy as it is now.
    pub fn get(&self) -> Arc<Policy> {
        self.current.read().clone()
    }

    /// Whether a later [`LivePolicy::get`] may give another policy.
    pub fn can_change(&self) -> bool {
        self.has_files
    }

    fn follow(&self, location: &Location, mut loaded: Vec<Option<Version>>) {
        let mut previous = loaded.clone();
        loop {
            std::thread::sleep(POLL_INTERVAL);
            let current = versions(location);
            // Half of a policy may load and allow too much, so files must first have come to rest.
            if current != loaded && current == previous {
                self.reload(location);
                loaded.clone_from(&current);
            }
            previous = current;
        }
    }

    fn reload(&self, location: &Location) {
        const KEPT: &str = "the changed policy does not load, so the old one stays in force";
        match std::panic::catch_unwind(|| location.load()) {
            Ok(Ok(policy)) => {
                let message = format!("policy {} is now in force", policy.hash());
                // Freeing a policy takes a while, so it is done after the lock is released.
                let _old = std::mem::replace(&mut *self.current.write(), Arc::new(policy));
                log::info(&message);
            }
            Ok(Err(error)) => log::error(&format!("{KEPT}\n{error}")),
            Err(_) => log::error(KEPT),
        }
    }
}

/// What changes when a file does.
#[derive(Clone, PartialEq)]
struct Version {
    /// A file's name is part of its rules' ids.
    path: PathBuf,
    link_target: PathBuf,
    bytes: u64,
    modified: SystemTime,
    /// Archives and builds set `modified` to a fixed time. Nobody can set these.
    #[cfg(unix)]
    inode: Inode,
}

#[cfg(unix)]
#[derive(Clone, PartialEq)]
struct Inode {
    number: u64,
    changed_seconds: i64,
    changed_nanoseconds: i64,
}

impl Version {
    fn of(path: PathBuf) -> io::Result<Version> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        let metadata = fs::metadata(&path)?;
        Ok(Version {
            link_target: path.canonicalize()?,
            path,
            bytes: metadata.len(),
            modified: metadata.modified()?,
            #[cfg(unix)]
            inode: Inode {
                number: metadata.ino(),
                changed_seconds: metadata.ctime(),
                changed_nanoseconds: metadata.ctime_nsec(),
            },
        })
    }
}

/// Those of the policy's files. One that cannot be read has none.
fn versions(location: &Location) -> Vec<Option<Version>> {
    let roots = location.roots.iter();
    roots
        .flat_map(|root| files(root, EXTENSIONS).unwrap_or_default())
        .map(|path| Version::of(path).ok())
        .collect()
}
