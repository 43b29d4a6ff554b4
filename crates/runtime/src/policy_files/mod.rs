//! Finding and reading a policy's files.

mod live;

use std::{
    collections::HashSet,
    env,
    ffi::OsStr,
    fmt, fs,
    io::Read,
    path::{MAIN_SEPARATOR, Path, PathBuf},
    sync::Arc,
};

use assay_engine::{
    GivenParameter, Parameters, Policy, closest,
    json::Text,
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

/// Where a policy is, and the values for its parameters.
#[derive(Clone)]
pub struct Location {
    /// Files and folders, which together make one policy.
    pub roots: Vec<PathBuf>,
    pub parameters: Parameters,
}

/// These values for parameters, in the surroundings of this process.
pub fn parameters(given: Vec<GivenParameter>) -> Parameters {
    Parameters {
        given,
        variable: Some(|name| env::var_os(name)),
        // Without it, a relative path is reported.
        working_folder: env::current_dir().unwrap_or_default(),
        home: env::home_dir(),
    }
}

/// Fails if a value was given for a parameter that is not among `declared`. A misspelt name would
/// otherwise leave the default in force.
pub fn check_given(parameters: &Parameters, declared: &[&Text]) -> Result<(), LoadError> {
    for GivenParameter { name, .. } in &parameters.given {
        if !declared.contains(&name) {
            let mut message =
                format!("a value is given for `{name}`, but the policy has no such parameter");
            if let Some(meant) = closest(name, declared.iter().map(|name| name.as_str())) {
                message += &format!("; did you mean `{meant}`?");
            }
            return Err(LoadError::Unreadable(message));
        }
    }
    Ok(())
}

impl Location {
    /// Reads and compiles the policy.
    pub fn load(&self) -> Result<Policy, LoadError> {
        compile(&sources(&self.roots)?, &self.parameters)
    }
}

/// Compiles the policy of these files, which must declare every parameter that is given.
pub fn compile(sources: &[Arc<Source>], parameters: &Parameters) -> Result<Policy, LoadError> {
    let policy = Policy::load(sources, parameters).map_err(LoadError::Invalid)?;
    check_given(parameters, &Vec::from_iter(policy.parameter_names()))?;
    Ok(policy)
}

/// Reads the files of the policy at `roots`. One that an earlier root has too is read once.
pub fn sources(roots: &[PathBuf]) -> Result<Vec<Arc<Source>>, LoadError> {
    let mut sources = Vec::new();
    let mut in_earlier_roots = HashSet::new();
    for root in roots {
        let paths = files(root, EXTENSIONS).map_err(LoadError::Unreadable)?;
        for path in &paths {
            if !path
                .canonicalize()
                .is_ok_and(|path| in_earlier_roots.contains(&path))
            {
                sources.push(source(path, &name_within(root, path))?);
            }
        }
        in_earlier_roots.extend(paths.iter().filter_map(|path| path.canonicalize().ok()));
    }
    Ok(sources)
}

/// What default rule ids call the file at `path`.
fn name_within(root: &Path, path: &Path) -> String {
    let name = match path.strip_prefix(root) {
        Ok(relative) if relative != Path::new("") => relative,
        _ => path.file_name().map_or(path, Path::new),
    };
    name.to_string_lossy().replace(MAIN_SEPARATOR, "/")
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
