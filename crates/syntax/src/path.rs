//! Paths, compared by their text alone.

use std::fmt;

use smol_str::SmolStr;

use crate::wildcard::may_expand_to;

/// An absolute path, as its root and its components, with `.` and `..` resolved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AbsolutePath(Vec<SmolStr>);

impl AbsolutePath {
    /// Reads a Unix or Windows path. `None` if it is relative, or if tools may read it differently.
    pub fn parse(path: &str) -> Option<AbsolutePath> {
        if !AbsolutePath::is_absolute(path) {
            return None;
        }
        let (root, rest) = path.split_once(['/', '\\'])?;
        AbsolutePath(vec![root.to_ascii_uppercase().into()]).descend(rest)
    }

    /// Whether a path starts at a root: `/`, or a drive such as `C:\`.
    pub fn is_absolute(path: &str) -> bool {
        match path.as_bytes() {
            [b'/', ..] => true,
            [letter, b':', b'/' | b'\\', ..] => letter.is_ascii_alphabetic(),
            _ => false,
        }
    }

    /// Where `path` leads from this folder. It may be absolute itself.
    pub fn join(&self, path: &str) -> Option<AbsolutePath> {
        if AbsolutePath::is_absolute(path) {
            return AbsolutePath::parse(path);
        }
        self.clone().descend(path)
    }

    fn descend(mut self, relative: &str) -> Option<AbsolutePath> {
        let has_drive = self.0.first().is_some_and(|root| !root.is_empty());
        if relative.contains('\0') || (!has_drive && has_dots_beside_backslash(relative)) {
            return None;
        }
        for name in relative.split(|c| c == '/' || (has_drive && c == '\\')) {
            match name {
                "" | "." => {}
                // The parent of the root is the root.
                ".." => self.0.truncate((self.0.len() - 1).max(1)),
                _ => self.0.push(name.into()),
            }
        }
        Some(self)
    }

    /// Whether this is `folder` or lies inside it.
    pub fn is_under(&self, folder: &AbsolutePath) -> bool {
        self.0.starts_with(&folder.0)
    }

    /// Whether a shell could expand this glob to a path under `folder`.
    pub fn may_expand_under(&self, folder: &AbsolutePath) -> bool {
        let mut globs = self.0.iter();
        for name in &folder.0 {
            match globs.next() {
                Some(glob) if glob == "**" => return true,
                Some(glob) if glob == name || may_expand_to(glob, name) => {}
                _ => return false,
            }
        }
        true
    }

    /// The same place inside `new`, if this lies under `old`.
    pub fn moved(&self, old: &AbsolutePath, new: &AbsolutePath) -> Option<AbsolutePath> {
        let inside = self.0.strip_prefix(old.0.as_slice())?;
        Some(AbsolutePath([&new.0, inside].concat()))
    }

    /// About how much memory a copy of it takes.
    pub(crate) fn footprint(&self) -> usize {
        self.0
            .iter()
            .map(|name| size_of_val(name) + name.len())
            .sum()
    }

    /// The root, which is empty unless it is a drive, and then each name.
    pub(crate) fn names(&self) -> &[SmolStr] {
        &self.0
    }

    /// The normal form.
    pub fn to_text(&self) -> SmolStr {
        match self.0.as_slice() {
            [root] => format!("{root}/").into(),
            names => names.join("/").into(),
        }
    }
}

impl fmt::Display for AbsolutePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_text())
    }
}

/// Only some tools read a backslash as a separator, so `..` beside one has two meanings.
fn has_dots_beside_backslash(path: &str) -> bool {
    path.contains('\\')
        && path
            .split('/')
            .any(|part| part.contains('\\') && part.split('\\').any(|piece| piece == ".."))
}
