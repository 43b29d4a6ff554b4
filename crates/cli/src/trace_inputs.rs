//! From the files, folders and globs that name traces to the files themselves, and reading those.
//!
//! Globs are expanded here because no shell sees those in a suite file.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use assay_engine::json::Text;
use assay_runtime::{
    policy_files::{self, has_extension},
    threads::STACK_BYTES,
};
use assay_traces::{Checker, Event, Problem};
use flate2::read::MultiGzDecoder;

use crate::terminal;

/// The name that stands for standard input.
const STDIN: &str = "-";
/// The files of a folder that are read as traces, with or without `.gz` after these.
const EXTENSIONS: &[&str] = &["jsonl", "json", "ndjson", "log"];

/// A file, a folder, a glob or `-`, as the user wrote it.
#[derive(Clone)]
pub(crate) struct Pattern {
    folder: PathBuf,
    text: String,
}

/// Something that a pattern leads to.
pub(crate) enum Found {
    Trace(PathBuf),
    /// A file of a folder that is not named like a trace.
    PassedOver(PathBuf),
    /// Why some files cannot be found.
    Missing(String),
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
    pub(crate) fn expand(&self) -> Vec<Found> {
        if self.text == STDIN {
            return vec![Found::Trace(STDIN.into())];
        }
        let path = self.folder.join(&self.text);
        // A path that exists is taken literally, even if it looks like a glob.
        if path.exists() || !self.text.contains(['*', '?', '[']) {
            return files_at(&path);
        }
        let mut found = self.expand_glob();
        if found.is_empty() {
            found.push(Found::Missing(format!(
                "no file matches `{}`",
                path.display()
            )));
        }
        found
    }

    fn expand_glob(&self) -> Vec<Found> {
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
                return vec![Found::Missing(message)];
            }
        };
        let mut found = Vec::new();
        for path in paths {
            match path {
                Ok(path) => found.extend(files_at(&path)),
                Err(error) => found.push(Found::Missing(error.to_string())),
            }
        }
        found
    }
}

/// `path` if it is a file, else the files under it.
fn files_at(path: &Path) -> Vec<Found> {
    let files = match policy_files::all_files(path) {
        Ok(files) => files,
        Err(cause) => return vec![Found::Missing(cause)],
    };
    let mut found = Vec::new();
    for file in files {
        found.push(if file == path || is_named_like_a_trace(&file) {
            Found::Trace(file)
        } else {
            Found::PassedOver(file)
        });
    }
    if !found.iter().any(|file| matches!(file, Found::Trace(_))) {
        let kinds = EXTENSIONS.join(" or .");
        let message = format!("`{}` holds no .{kinds} file", path.display());
        found.push(Found::Missing(message));
    }
    found
}

/// Whether a folder's file with this name is read as a trace.
pub(crate) fn is_named_like_a_trace(path: &Path) -> bool {
    if has_extension(path, &["gz"]) {
        return has_extension(&path.with_extension(""), EXTENSIONS);
    }
    has_extension(path, EXTENSIONS)
}

/// Says that a file of a folder is not read.
pub(crate) fn warn_of_passed_over(path: &Path) {
    let file = path.display();
    terminal::warning(&format!(
        "`{file}` is not named like a trace, and is passed over"
    ));
}

/// A file to read, or standard input.
pub(crate) struct Input {
    pub(crate) path: PathBuf,
    /// If it is the transcript of a coding agent: those of its subagents.
    pub(crate) subagents: Vec<PathBuf>,
}

/// Has `checker` check the traces of an input.
pub(crate) fn read<C: Checker>(
    Input { path, subagents }: &Input,
    checker: &C,
) -> Result<(Vec<C::Report>, Vec<Problem>), String> {
    let input = open(path).map_err(|cause| format!("cannot read `{}`: {cause}", path.display()))?;
    let subagents = subagents
        .iter()
        .map(|path| (path.display().to_string(), open(path)));
    Ok(assay_traces::read_session(input, subagents, checker))
}

/// The text of a file, which may be compressed.
pub(crate) fn open(path: &Path) -> io::Result<Box<dyn BufRead>> {
    if path == Path::new(STDIN) {
        return Ok(Box::new(io::stdin().lock()));
    }
    let file = File::open(path)?;
    if has_extension(path, &["gz"]) {
        return Ok(Box::new(BufReader::new(MultiGzDecoder::new(file))));
    }
    Ok(Box::new(BufReader::new(file)))
}

/// Keeps each trace whole, and judges none.
pub(crate) struct Collect;

/// A trace as it was read.
pub(crate) struct Collected {
    pub(crate) name: Option<Text>,
    pub(crate) line: usize,
    pub(crate) events: Vec<Event>,
}

impl Checker for Collect {
    type Trace = Collected;
    type Report = Collected;

    fn open(&self, name: Option<Text>, line: usize) -> Collected {
        let events = Vec::new();
        Collected { name, line, events }
    }

    fn feed(&self, trace: &mut Collected, event: Event) {
        trace.events.push(event);
    }

    fn close(&self, trace: Collected) -> Collected {
        trace
    }

    fn advance(&self, _: usize) {}
}

/// Threads whose stacks hold the most deeply nested trace.
pub(crate) fn thread_pool() -> io::Result<rayon::ThreadPool> {
    let builder = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES);
    builder.build().map_err(io::Error::other)
}
