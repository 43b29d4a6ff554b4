//! Finding and reading a policy's files.

mod live;

use std::{
    ffi::OsStr,
    fmt, fs,
    io::Read,
    path::{MAIN_SEPARATOR, Path, PathBuf},
    sync::Arc,
};

use assay_engine::{
    Policy,
    yaml::{Diagnostics, MAX_FILE_BYTES, Source},
};
pub use live::LivePolicy;
use walkdir::WalkDir;

/// Those of the files in a policy's folder.
const EXTENSIONS: &[&str] = &["yaml", "yml", "json"];

/// Why there is no policy.
pub enum LoadError {
    Unreadable(String),
    Invalid(Diagnostics),
}

impl fmt::Display for LoadError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            LoadError::Unreadable(cause) => write!(formatter, "error: {cause}"),
            LoadError::Invalid(problems) => problems.fmt(formatter),
        }
    }
}

/// Loads the policy in a file, or in a folder of them.
pub fn load(root: &Path) -> Result<Policy, LoadError> {
    Policy::load(&sources(root)?).map_err(LoadError::Invalid)
}

/// Reads the files of the policy at `root`.
pub fn sources(root: &Path) -> Result<Vec<Arc<Source>>, LoadError> {
    let mut sources = Vec::new();
    for path in files(root, EXTENSIONS).map_err(LoadError::Unreadable)? {
        let name = match path.strip_prefix(root) {
            Ok(relative) if relative != Path::new("") => relative,
            _ => path.file_name().map_or(&*path, Path::new),
        };
        let name = name.to_string_lossy().replace(MAIN_SEPARATOR, "/");
        sources.push(source(&path, &name)?);
    }
    Ok(sources)
}

/// Reads one file. `name` is what default rule ids call it.
pub fn source(path: &Path, name: &str) -> Result<Arc<Source>, LoadError> {
    let unreadable =
        |cause: &str| LoadError::Unreadable(format!("cannot read `{}`: {cause}", path.display()));
    let mut bytes = Vec::new();
    fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| unreadable(&error.to_string()))?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(unreadable("it is larger than 16 MiB"));
    }
    match std::str::from_utf8(&bytes) {
        Ok(text) => Ok(Source::new(path.display().to_string(), name, text)),
        Err(error) => {
            let before = bytes.iter().take(error.valid_up_to());
            let line = 1 + before.filter(|byte| **byte == b'\n').count();
            let cause = format!("line {line} is not UTF-8 text; save the file as UTF-8");
            Err(unreadable(&cause))
        }
    }
}

/// `root` if it is a file. Otherwise the files under it that are not hidden and have one of
/// `extensions`, in path order.
fn files(root: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>, String> {
    let mut found = all_files(root)?;
    found.retain(|path| path == root || has_extension(path, extensions));
    if found.is_empty() {
        let kinds = extensions.join(" or .");
        return Err(format!("`{}` holds no .{kinds} file", root.display()));
    }
    Ok(found)
}

/// `root` if it is a file. Otherwise the files under it that are not hidden, in path order.
pub fn all_files(root: &Path) -> Result<Vec<PathBuf>, String> {
    let walk = WalkDir::new(root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.file_name()));
    let mut found = Vec::new();
    for entry in walk {
        match entry {
            Ok(entry) => {
                if !entry.file_type().is_dir() {
                    found.push(entry.into_path());
                }
            }
            Err(error) => {
                let path = error.path().unwrap_or(root);
                // An editor's lock file is a hidden link to nowhere.
                if error.depth() > 0 && path.file_name().is_some_and(is_hidden) {
                    continue;
                }
                let cause = match error.io_error() {
                    Some(cause) => cause.to_string(),
                    None => error.to_string(),
                };
                return Err(format!("cannot read `{}`: {cause}", path.display()));
            }
        }
    }
    Ok(found)
}

/// Whether the path ends in one of `extensions`, in any letter case.
pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let Some(own) = path.extension() else {
        return false;
    };
    extensions
        .iter()
        .any(|other| own.eq_ignore_ascii_case(other))
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}
