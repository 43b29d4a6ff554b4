//! Reading a policy from disk, and again whenever it changes.

use std::{
    fmt, fs,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use assay_engine::{
    Policy,
    yaml::{Diagnostics, MAX_FILE_BYTES, Source},
};
use parking_lot::RwLock;
use walkdir::WalkDir;

use crate::log;

pub enum LoadError {
    Unreadable(String),
    Invalid(Diagnostics),
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            LoadError::Unreadable(cause) => write!(f, "error: {cause}"),
            LoadError::Invalid(problems) => problems.fmt(f),
        }
    }
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|own| extensions.iter().any(|it| own.eq_ignore_ascii_case(it)))
}

/// `root` if it is a file, else the files under it that are not hidden and have one of `extensions`, in path order.
pub fn files(root: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>, String> {
    let is_hidden = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b".");
    let walk = WalkDir::new(root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter();
    let mut found = Vec::new();
    for entry in walk.filter_entry(|it| it.depth() == 0 || !is_hidden(it.file_name())) {
        match entry {
            // An editor's lock file is a hidden link to nowhere.
            Err(error)
                if error.depth() > 0
                    && error
                        .path()
                        .and_then(Path::file_name)
                        .is_some_and(is_hidden) => {}
            Err(error) => {
                let cause = error
                    .io_error()
                    .map_or(error.to_string(), ToString::to_string);
                return Err(format!(
                    "cannot read `{}`: {cause}",
                    error.path().unwrap_or(root).display()
                ));
            }
            Ok(entry) => {
                let is_wanted = has_extension(entry.path(), extensions);
                found.extend(
                    (!entry.file_type().is_dir() && (is_wanted || entry.depth() == 0))
                        .then(|| entry.into_path()),
                );
            }
        }
    }
    if found.is_empty() {
        Err(format!(
            "`{}` holds no .{} file",
            root.display(),
            extensions.join(" or .")
        ))
    } else {
        Ok(found)
    }
}

const EXTENSIONS: &[&str] = &["yaml", "yml", "json"];

/// `name` is what default rule ids call the file.
pub fn source(path: &Path, name: &str) -> Result<Arc<Source>, LoadError> {
    let unreadable =
        |cause: String| LoadError::Unreadable(format!("cannot read `{}`: {cause}", path.display()));
    let mut bytes = Vec::new();
    fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|it| unreadable(it.to_string()))?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(unreadable("it is larger than 16 MiB".into()));
    }
    let text = std::str::from_utf8(&bytes).map_err(|error| {
        let line = 1 + bytes
            .iter()
            .take(error.valid_up_to())
            .filter(|byte| **byte == b'\n')
            .count();
        unreadable(format!(
            "line {line} is not UTF-8 text; save the file as UTF-8"
        ))
    })?;
    Ok(Source::new(path.display().to_string(), name, text))
}

pub fn sources(root: &Path) -> Result<Vec<Arc<Source>>, LoadError> {
    let read = |path: &PathBuf| {
        let relative = path
            .strip_prefix(root)
            .ok()
            .filter(|it| *it != Path::new(""))
            .or(path.file_name().map(Path::new));
        source(
            path,
            &relative
                .unwrap_or(path)
                .to_string_lossy()
                .replace(std::path::MAIN_SEPARATOR, "/"),
        )
    };
    files(root, EXTENSIONS)
        .map_err(LoadError::Unreadable)?
        .iter()
        .map(read)
        .collect()
}

pub fn load(root: &Path) -> Result<Policy, LoadError> {
    Policy::load(&sources(root)?).map_err(LoadError::Invalid)
}

/// The policy in force. The default allows everything and never changes.
#[derive(Clone, Default)]
pub struct LivePolicy(Arc<RwLock<Arc<Policy>>>);

impl LivePolicy {
    /// Polls, since that also sees replaced files, swapped links and network mounts.
    pub fn watch(root: PathBuf) -> Result<LivePolicy, LoadError> {
        const INTERVAL: Duration = Duration::from_millis(150);
        let mut loaded = stamps(&root);
        let live = LivePolicy(Arc::new(RwLock::new(Arc::new(load(&root)?))));
        let (shared, mut previous) = (live.clone(), loaded.clone());
        let watch = move || loop {
            std::thread::sleep(INTERVAL);
            let current = stamps(&root);
            // Half of a policy may load and allow too much, so files must first have come to rest.
            if current != loaded && current == previous {
                shared.reload(&root);
                loaded.clone_from(&current);
            }
            previous = current;
        };
        crate::threads::spawn(watch).map_err(|error| LoadError::Unreadable(error.to_string()))?;
        Ok(live)
    }

    fn reload(&self, root: &Path) {
        match std::panic::catch_unwind(|| load(root)) {
            Ok(Ok(policy)) => {
                let message = format!("policy {} is now in force", policy.hash());
                let _old = std::mem::replace(&mut *self.0.write(), Arc::new(policy));
                log::info(&message);
            }
            Ok(Err(error)) => log::error(&format!(
                "the changed policy does not load, so the old one stays in force\n{error}"
            )),
            Err(_) => log::error("the changed policy does not load, so the old one stays in force"),
        }
    }

    pub fn get(&self) -> Arc<Policy> {
        self.0.read().clone()
    }
}

fn stamps(root: &Path) -> Vec<Option<(PathBuf, u64, SystemTime)>> {
    let stamp = |path: &PathBuf| {
        fs::metadata(path)
            .and_then(|it| Ok((path.canonicalize()?, it.len(), it.modified()?)))
            .ok()
    };
    files(root, EXTENSIONS)
        .unwrap_or_default()
        .iter()
        .map(stamp)
        .collect()
}
