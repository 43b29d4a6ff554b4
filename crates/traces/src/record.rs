//! Writing a native trace.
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
    Outcome,
    json::{Json, MAX_DEPTH, Text},
    object,
};

use crate::Recorded;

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

    /// Records that a call began.
    pub fn began(
        &mut self,
        conversation: Option<&str>,
        id: &str,
        recorded: &Recorded,
    ) -> io::Result<()> {
        self.append(&call_entry(conversation, Some(id), recorded))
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
        let (key, value) = match outcome {
            Outcome::Returned(Some(value)) => ("result", recorded_result(value)),
            Outcome::Returned(None) => ("error", false.into()),
            Outcome::Failed => ("error", true.into()),
            Outcome::Unknown => ("unknown", true.into()),
            Outcome::Withdrawn => ("turned_away", true.into()),
        };
        self.append(&object! { "conversation" => conversation, "id" => id, key => value })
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

fn call_entry(conversation: Option<&str>, id: Option<&str>, recorded: &Recorded) -> Json {
    object! {
        "conversation" => conversation,
        "id" => id,
        "time" => recorded.call.time.map(|time| time.to_string()),
        "tool" => &recorded.call.tool,
        "args" => recorded.call.args.as_ref(),
        "sent_args" => recorded.sent_args.as_ref(),
        "refused" => recorded.refused.then_some(true),
        "approved" => recorded.approved,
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

/// How deeply a value nests. One with nothing inside has a depth of one.
fn depth(value: &Json) -> usize {
    let items = value.as_array().unwrap_or_default().iter();
    let members = value.members().iter().map(|(_, member)| member);
    1 + items.chain(members).map(depth).max().unwrap_or(0)
}

/// The form of a call's value that reads back as that value.
fn recorded_result(value: &Json) -> Json {
    let result = Outcome::unambiguous_shape(value);
    if depth(&result) < MAX_DEPTH {
        return result;
    }
    // Text that is JSON is read as that JSON, and keeps the line within the limit on nesting.
    value.to_text().into()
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
