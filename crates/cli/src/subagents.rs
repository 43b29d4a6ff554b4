//! Finding the files in which a coding agent keeps the subagents of a session.
//!
//! They share its history, so they are read with it, whether or not the user has named them.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fs,
    io::{BufRead, Read},
    path::{Path, PathBuf},
};

use assay_engine::json::{Json, Text};
use assay_runtime::policy_files::{all_files, has_extension};
use assay_traces::agents::{Thread, is_transcript_line};

use crate::trace_inputs::{Input, open};

/// A transcript names its session within this many lines and bytes.
const HEAD_LINES: usize = 32;
const HEAD_BYTES: u64 = 4 << 20;

/// Gives each transcript among `paths` its subagents, which then are no inputs of their own.
pub(crate) fn gather(paths: Vec<PathBuf>) -> Vec<Input> {
    let threads: Vec<_> = paths.iter().map(|path| thread_of(path)).collect();
    let mut candidates = BTreeSet::new();
    let mut listed_folders = HashSet::new();
    for (path, thread) in paths.iter().zip(&threads) {
        match thread {
            Some(thread) if thread.is_subagent => drop(candidates.insert(path.clone())),
            Some(thread) => {
                candidates.extend(files_near(path, &thread.session, &mut listed_folders))
            }
            None => {}
        }
    }
    let mut by_session = HashMap::<Text, Vec<PathBuf>>::new();
    let mut seen = HashSet::new();
    for path in candidates {
        if seen.insert(identity(&path)) {
            for session in sessions_of_subagent(&path) {
                by_session.entry(session).or_default().push(path.clone());
            }
        }
    }

    let mut inputs = Vec::new();
    let mut taken = HashSet::new();
    for (path, thread) in paths.into_iter().zip(threads) {
        let own = thread.filter(|thread| !thread.is_subagent);
        let subagents = own.and_then(|thread| by_session.get(&thread.session).cloned());
        let subagents = subagents.unwrap_or_default();
        for subagent in &subagents {
            taken.insert(identity(subagent));
            // Claude Code keeps a subagent's description beside its transcript.
            taken.insert(identity(&subagent.with_extension("meta.json")));
        }
        inputs.push(Input { path, subagents });
    }
    if !taken.is_empty() {
        inputs.retain(|input| !taken.contains(&identity(&input.path)));
    }
    inputs
}

/// The same for any name of one file.
pub(crate) fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Codex keeps subagents beside their session, and the others in a folder that is named for it.
fn files_near(
    transcript: &Path,
    session: &str,
    listed_folders: &mut HashSet<PathBuf>,
) -> Vec<PathBuf> {
    let is_of_codex = |path: &Path| {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"rollout-"))
    };
    let folder = transcript.with_file_name(".");
    if is_of_codex(transcript) && listed_folders.insert(folder.clone()) {
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        return entries
            .map(|entry| entry.path())
            .filter(|path| is_of_codex(path))
            .collect();
    }
    let is_one_name = Path::new(session)
        .file_name()
        .is_some_and(|name| name == session);
    if !is_one_name {
        return Vec::new();
    }
    let mut files = all_files(&transcript.with_file_name(session)).unwrap_or_default();
    files.retain(|path| has_extension(path, &["jsonl"]));
    files
}

/// The session that it names, and the one that its folder is named for, which Gemini CLI goes by.
fn sessions_of_subagent(path: &Path) -> BTreeSet<Text> {
    let Some(thread) = thread_of(path).filter(|thread| thread.is_subagent) else {
        return BTreeSet::new();
    };
    let folder = identity(path)
        .parent()
        .and_then(Path::file_name)
        .map(|name| name.to_string_lossy().into());
    folder.into_iter().chain([thread.session]).collect()
}

/// `None` for any other file. One that cannot be read is reported when it is checked.
fn thread_of(path: &Path) -> Option<Thread> {
    // A pipe can be read only once.
    if !path.is_file() {
        return None;
    }
    let head = open(path).ok()?.take(HEAD_BYTES);
    let lines = head.split(b'\n').map_while(Result::ok);
    for line in lines
        .filter(|line| !line.trim_ascii().is_empty())
        .take(HEAD_LINES)
    {
        let line = Json::parse_lenient(&line).ok()?;
        if !is_transcript_line(&line) {
            return None;
        }
        if let Some(thread) = Thread::named_by(&line) {
            return Some(thread);
        }
    }
    None
}
