//! Paths as the `under` keyword compares them: by their text alone, since the engine does no I/O.

use crate::json::Text;

/// An absolute path, as its root and its components, with `.` and `..` resolved.
#[derive(Debug)]
pub(super) struct AbsolutePath(Vec<Text>);

impl AbsolutePath {
    /// Reads a folder that a policy lists. A `*` is refused, since it would not act as a wildcard.
    pub(super) fn parse_folder(folder: &str) -> Option<AbsolutePath> {
        if folder.contains('*') {
            return None;
        }
        AbsolutePath::parse(folder)
    }

    /// Reads a Unix or Windows path. `None` if it is relative, or if tools may read it differently.
    pub(super) fn parse(path: &str) -> Option<AbsolutePath> {
        let has_drive = starts_with_drive(path);
        let is_absolute = has_drive || path.starts_with('/');
        let is_ambiguous = !has_drive && has_dots_beside_backslash(path);
        if !is_absolute || is_ambiguous || path.contains('\0') {
            return None;
        }
        let mut parts = path.split(|c| c == '/' || (has_drive && c == '\\'));
        let root = parts.next()?.to_ascii_uppercase();
        let mut resolved = vec![Text::from(root)];
        for part in parts {
            match part {
                "" | "." => {}
                // The parent of the root is the root.
                ".." => resolved.truncate((resolved.len() - 1).max(1)),
                _ => resolved.push(part.into()),
            }
        }
        Some(AbsolutePath(resolved))
    }

    /// Whether this is `folder` or lies inside it.
    pub(super) fn is_under(&self, folder: &AbsolutePath) -> bool {
        self.0.starts_with(&folder.0)
    }
}

fn starts_with_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic())
}

/// Only some tools read a backslash as a separator, so `..` beside one has two meanings.
fn has_dots_beside_backslash(path: &str) -> bool {
    path.split('/')
        .any(|part| part.contains('\\') && part.split('\\').any(|piece| piece == ".."))
}
