//! Recording live calls as a native trace.
//!
//! A call gets one line when it begins and another when it ends, so that the file shows which calls
//! overlapped, and loses no call if the writer is killed.

use std::{
    collections::BTreeSet,
    fs::{File, OpenOptions},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Read, Seek, SeekFrom, Write},
    path::Path,
};

use assay_engine::{
    Message, Outcome,
    json::{Json, Text},
};

use crate::{
    Recorded,
    write::{LATE_KEY, call_entry, end_entry, message_entry},
};

/// Appends calls to a trace file.
///
/// Each line is one unbuffered write, so a kill cuts at most the last.
pub struct Recorder {
    file: File,
    identity: u64,
    /// The file may end in half a line, which the next must not be joined to.
    is_cut: bool,
}

impl Recorder {
    /// Opens the file at `path`, and creates it if there is none.
    pub fn open(path: &Path) -> io::Result<Recorder> {
        let mut options = OpenOptions::new();
        // The file holds arguments and results, so only its owner may read it.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.create(true).read(true).append(true).open(path)?;
        Ok(Recorder {
            is_cut: ends_in_half_a_line(&mut file)?,
            identity: identity(path, &file)?,
            file,
        })
    }

    /// A number that is the same for all who write to this file, and differs for a file that later
    /// takes its name.
    pub fn identity(&self) -> u64 {
        self.identity
    }

    /// Records a message.
    pub fn said(&mut self, conversation: &str, message: &Message) -> io::Result<()> {
        self.append(&message_entry(Some(conversation), message))
    }

    /// Records that a call began.
    pub fn began(
        &mut self,
        conversation: Option<&str>,
        id: &str,
        recorded: &Recorded,
    ) -> io::Result<()> {
        self.append(&call_entry(conversation, Some(id.into()), recorded))
    }

    /// Records that these `rules` of the policy with this hash refused a call. It never ends, so it
    /// has no id.
    pub fn refused(
        &mut self,
        conversation: Option<&str>,
        recorded: &Recorded,
        rules: &BTreeSet<&Text>,
        policy_hash: &str,
    ) -> io::Result<()> {
        let entry = call_entry(conversation, None, recorded)
            .with("rules", Json::list(rules.iter().copied()))
            .with("policy_hash", policy_hash.into());
        self.append(&entry)
    }

    /// Records how the call that began under `id` ended.
    pub fn ended(
        &mut self,
        conversation: Option<&str>,
        id: &str,
        outcome: &Outcome,
    ) -> io::Result<()> {
        self.append(&end_entry(conversation, id.into(), outcome))
    }

    /// Records the real outcome of a call whose end has been recorded as unknown.
    pub fn ended_late(
        &mut self,
        conversation: &str,
        id: &str,
        outcome: &Outcome,
    ) -> io::Result<()> {
        let entry = end_entry(Some(conversation), id.into(), outcome);
        self.append(&entry.with(LATE_KEY, true.into()))
    }

    fn append(&mut self, entry: &Json) -> io::Result<()> {
        let mut line = if self.is_cut { vec![b'\n'] } else { Vec::new() };
        entry.write(&mut line);
        line.push(b'\n');
        let written = self.file.write_all(&line);
        self.is_cut = written.is_err();
        written
    }
}

fn ends_in_half_a_line(file: &mut File) -> io::Result<bool> {
    if file.metadata()?.len() == 0 {
        return Ok(false);
    }
    let mut last = [0];
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last)?;
    Ok(last != *b"\n")
}

fn identity(path: &Path, file: &File) -> io::Result<u64> {
    let metadata = file.metadata()?;
    let mut hasher = DefaultHasher::new();
    path.canonicalize().ok().hash(&mut hasher);
    metadata.created().ok().hash(&mut hasher);
    #[cfg(unix)]
    std::os::unix::fs::MetadataExt::ino(&metadata).hash(&mut hasher);
    Ok(hasher.finish())
}
