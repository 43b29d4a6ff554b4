//! From the files, folders and globs that name traces to the files themselves.

use std::path::{Path, PathBuf};

use assay_runtime::policy_files::files;

pub(super) const STDIN: &str = "-";
pub(super) const EXTENSIONS: &[&str] = &["jsonl", "json", "ndjson", "log"];

#[derive(Clone)]
pub(super) struct Pattern {
    folder: PathBuf,
    text: String,
}

impl Pattern {
    pub(super) fn new(folder: &Path, text: &str) -> Pattern {
        Pattern {
            folder: folder.to_owned(),
            text: text.to_owned(),
        }
    }

    /// Each file that it names, or why some cannot be had.
    pub(super) fn expand(&self) -> Vec<Result<PathBuf, String>> {
        let under = |path: &Path| {
            files(path, EXTENSIONS).map_or_else(
                |cause| vec![Err(cause)],
                |found| found.into_iter().map(Ok).collect(),
            )
        };
        let path = self.folder.join(&self.text);
        if self.text == STDIN {
            return vec![Ok(STDIN.into())];
        } else if path.exists() || !self.text.contains(['*', '?', '[']) {
            return under(&path);
        }
        let pattern =
            Path::new(&glob::Pattern::escape(&self.folder.to_string_lossy())).join(&self.text);
        let options = glob::MatchOptions {
            require_literal_leading_dot: true,
            ..glob::MatchOptions::new()
        };
        let found: Vec<_> = match glob::glob_with(&pattern.to_string_lossy(), options) {
            Ok(paths) => paths
                .flat_map(|path| {
                    path.map_or_else(|error| vec![Err(error.to_string())], |path| under(&path))
                })
                .collect(),
            Err(error) => vec![Err(format!(
                "`{}` is not a valid glob: {}",
                self.text, error.msg
            ))],
        };
        if found.is_empty() {
            vec![Err(format!("no file matches `{}`", path.display()))]
        } else {
            found
        }
    }
}
