//! The hook's SQLite file, which one event at a time has to itself.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    sync::Arc,
};

use assay_runtime::{
    Failure,
    store::{self, Realm, Store},
};

use super::folders;
use crate::arguments::HookOptions;

pub(super) struct State {
    pub(super) store: Arc<dyn Store>,
    pub(super) path: PathBuf,
    /// An event takes several transactions and lines of a recording, which no other may come
    /// between. The system frees the lock however the process ends.
    _lock: File,
}

impl State {
    /// Waits for the hooks that came earlier. A relative `--state` starts in `project`.
    pub(super) fn open(options: &HookOptions, project: &Path) -> Result<State, String> {
        let path = match &options.state {
            Some(path) if path.to_string_lossy().contains("://") => {
                return Err("the hook keeps its state in a file, and `--state` is a URL".into());
            }
            Some(path) => project.join(path),
            None => folders::state_file()?,
        };
        let unusable = |error| format!("cannot keep state in `{}`: {error}", path.display());
        if let Some(folder) = path.parent().filter(|folder| !folder.exists()) {
            fs::create_dir_all(folder).map_err(unusable)?;
        }
        let lock_path = path.with_added_extension("lock");
        let lock = File::options()
            .create(true)
            .append(true)
            .open(lock_path)
            .map_err(unusable)?;
        lock.lock().map_err(unusable)?;
        let realm = if options.observe {
            Realm::Observing
        } else {
            Realm::Enforcing
        };
        Ok(State {
            store: store::open_briefly(&path, realm).map_err(|error| error.to_string())?,
            path,
            _lock: lock,
        })
    }

    /// A failure of the enforcer, in words.
    pub(super) fn describe(&self, failure: Failure) -> String {
        match failure {
            Failure::Store => format!("the state in `{}` cannot be used", self.path.display()),
            Failure::Timeout => "it took too long".into(),
            other => other.hint().unwrap_or("an internal error").into(),
        }
    }
}
