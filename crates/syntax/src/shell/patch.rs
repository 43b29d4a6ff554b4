//! The files that a patch of Codex's `apply_patch` changes.

use super::{
    files::{Access, File},
    word::Place,
};
use crate::path::AbsolutePath;

const HEADERS: [&str; 4] = [
    "*** Add File:",
    "*** Update File:",
    "*** Delete File:",
    "*** Move to:",
];

/// Each file that `patch` names, as a write. A patch that names none writes an unknown file.
pub fn files_of_patch(patch: &str, folder: Option<&AbsolutePath>) -> Vec<File> {
    let mut places = Vec::new();
    for line in patch.lines() {
        let line = line.trim_start();
        if let Some(path) = HEADERS.iter().find_map(|header| line.strip_prefix(header)) {
            places.push(Place::of(path.trim(), folder));
        }
    }
    if places.is_empty() {
        places.push(Place::unknown());
    }
    let write = |place| File {
        access: Access::Write,
        place,
    };
    places.into_iter().map(write).collect()
}
