//! Small things that the proxy keeps in the store, so that any replica can go on with them.

use std::time::{Duration, Instant};

use assay_engine::{Cell, CellKey, Cells, CellsMut, json::Json, sha256};
use assay_runtime::{Failure, store::Access};

use super::Proxy;

/// The name of a note. The store takes it for a conversation's, so that the note expires on its own.
#[derive(Clone)]
pub(super) struct NoteName(String);

impl NoteName {
    /// For a note under a random name of our own.
    pub(super) fn random(name: &str) -> NoteName {
        // No conversation's name holds a control character.
        NoteName(format!("\u{1}{name}"))
    }

    /// For the note of some `kind` about `subject`, which may be long or secret.
    pub(super) fn about(kind: &str, subject: &Json) -> NoteName {
        let mut canonical = Vec::new();
        subject.write_canonical(&mut canonical);
        NoteName::random(&format!(
            "{kind}-{}",
            sha256(&String::from_utf8_lossy(&canonical))
        ))
    }
}

impl Proxy {
    pub(super) fn put_note(
        &self,
        name: &NoteName,
        note: &Json,
        life: Duration,
    ) -> Result<(), Failure> {
        self.change_note(name, life, |_| Some(note.clone()))?;
        Ok(())
    }

    pub(super) fn read_note(&self, name: &NoteName) -> Result<Option<Json>, Failure> {
        self.change_note(name, Duration::ZERO, |note| note.cloned())
    }

    /// Of all who try to take a note, one gets it.
    pub(super) fn take_note(&self, name: &NoteName) -> Result<Option<Json>, Failure> {
        self.change_note(name, Duration::ZERO, |_| None)
    }

    /// Replaces a note with what `change` makes of it, in one step, and gives the old one. The note
    /// then lasts at least for `life`.
    pub(super) fn change_note(
        &self,
        name: &NoteName,
        life: Duration,
        change: impl Fn(Option<&Json>) -> Option<Json>,
    ) -> Result<Option<Json>, Failure> {
        // The key is a stored format, from when questions were the only notes.
        let key = CellKey::note("approval");
        let access = Access {
            conversation: Some(&name.0),
            time_to_live: life,
            deadline: Instant::now() + self.enforcer.settings.timeout,
        };
        let mut old = None;
        self.enforcer.store.transact(&access, &mut |cells| {
            old = cells.get(&key)?.and_then(Cell::into_note);
            let new = change(old.as_ref());
            if new != old {
                cells.put(key.clone(), new.map(Cell::from_note));
            }
            Ok(())
        })?;
        Ok(old)
    }
}
