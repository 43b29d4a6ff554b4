//! Following symbolic links on this machine's disk, for `follow_links`.

use std::{
    ffi::OsString,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use icu_normalizer::ComposingNormalizerBorrowed;

/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// Where an absolute path leads, as far as it exists. `None` if the disk does not say.
///
/// Unlike `fs::canonicalize`, it follows a link whose target is not there yet, as a write does.
pub fn resolve_links(path: &str) -> Option<String> {
    let mut resolved = PathBuf::new();
    let mut pending = Vec::new();
    push_components(Path::new(path), &mut pending);
    let mut links = 0;
    while let Some(name) = pending.pop() {
        if name == ".." {
            resolved.pop();
            continue;
        }
        let name = name_on_disk(&resolved, name);
        resolved.push(name);
        match fs::symlink_metadata(&resolved) {
            Ok(metadata) if metadata.is_symlink() => {
                links += 1;
                if links > MAX_LINKS {
                    return None;
                }
                push_components(&fs::read_link(&resolved).ok()?, &mut pending);
                resolved.pop();
            }
            Ok(_) => {}
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            Err(_) => return None,
        }
    }
    resolved.into_os_string().into_string().ok()
}

/// `name`, or else the entry of `folder` that differs only in how its accents are encoded. Some
/// servers open that one in its place.
fn name_on_disk(folder: &Path, name: OsString) -> OsString {
    if name.is_ascii() || folder.join(&name).symlink_metadata().is_ok() {
        return name;
    }
    let composed = |name: &OsString| {
        ComposingNormalizerBorrowed::new_nfc()
            .normalize(&name.to_string_lossy())
            .into_owned()
    };
    let wanted = composed(&name);
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names = entries.map(|entry| entry.file_name());
    names
        .find(|other| composed(other) == wanted)
        .unwrap_or(name)
}

/// Adds the components of `path` to a stack, with the first on top.
fn push_components(path: &Path, pending: &mut Vec<OsString>) {
    let components = path.components().rev();
    pending.extend(components.map(|component| component.as_os_str().to_owned()));
}
