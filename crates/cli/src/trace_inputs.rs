//! From the files, folders and globs that name traces to the files themselves.
//!
//! Globs are expanded here because no shell sees those in a suite file.

use std::path::{Path, PathBuf};

use assay_runtime::policy_files;

/// The name that stands for standard input.
pub(crate) const STDIN: &str = "-";
/// The files of a folder that are read as traces.
pub(crate) const EXTENSIONS: &[&str] = &["jsonl", "json", "ndjson", "log"];

/// A file, a folder, a glob or `-`, as the user wrote it.
#[derive(Clone)]
pub(crate) struct Pattern {
    folder: PathBuf,
    text: String,
}

impl Pattern {
    /// A pattern whose `text` is relative to `folder`.
    pub(crate) fn new(folder: &Path, text: &str) -> Pattern {
        Pattern {
            folder: folder.to_owned(),
            text: text.to_owned(),
        }
    }

    /// Each file that it names, or why some cannot be found.
    pub(crate) fn expand(&self) -> Vec<Result<PathBuf, String>> {
        if self.text == STDIN {
            return vec![Ok(STDIN.into())];
        }
        let path = self.folder.join(&self.text);
        // A path that exists is taken literally, even if it looks like a glob.
        if path.exists() || !self.text.contains(['*', '?', '[']) {
            return files_at(&path);
        }
        let mut found = self.expand_glob();
        if found.is_empty() {
            found.push(Err(format!("no file matches `{}`", path.display())));
        }
        found
    }

    fn expand_glob(&self) -> Vec<Result<PathBuf, String>> {
        let literal_folder = glob::Pattern::escape(&self.folder.to_string_lossy());
        let pattern = Path::new(&literal_folder).join(&self.text);
        let options = glob::MatchOptions {
            require_literal_leading_dot: true,
            ..glob::MatchOptions::new()
        };
        let paths = match glob::glob_with(&pattern.to_string_lossy(), options) {
            Ok(paths) => paths,
            Err(error) => {
                let message = format!("`{}` is not a valid glob: {}", self.text, error.msg);
                return vec![Err(message)];
            }
        };
        let mut found = Vec::new();
        for path in paths {
            match path {
                Ok(path) => found.extend(files_at(&path)),
                Err(error) => found.push(Err(error.to_string())),
            }
        }
        found
    }
}

/// `path` if it is a file, else the trace files under it.
fn files_at(path: &Path) -> Vec<Result<PathBuf, String>> {
    match policy_files::files(path, EXTENSIONS) {
        Ok(files) => files.into_iter().map(Ok).collect(),
        Err(cause) => vec![Err(cause)],
    }
}
