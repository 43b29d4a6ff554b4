//! A word as a program gets it, and the place that it names.

use std::{borrow::Cow, fmt, ops::Range};

use smol_str::SmolStr;

use super::{ALL_UNKNOWN, UNKNOWN};
use crate::{path::AbsolutePath, wildcard::WILDCARDS};

/// A word after expansion, as far as the line itself says.
#[derive(Clone, Debug, Default)]
pub(super) struct Word {
    /// With [`UNKNOWN`] in place of each piece that is not known.
    pub(super) text: SmolStr,
    /// The shell will put the names of files in its place.
    pub(super) is_glob: bool,
    /// An unknown piece is not quoted, so it may come to several words.
    pub(super) may_split: bool,
    /// Where the script that it stands in has it.
    pub(super) written: Range<usize>,
    /// Where the whole line has it, if it is plain text there and so can be replaced.
    pub(super) span: Option<Range<usize>>,
}

impl Word {
    /// A word that is not written in the line.
    pub(super) fn of(text: impl Into<SmolStr>) -> Word {
        Word {
            text: text.into(),
            ..Word::default()
        }
    }

    /// Any number of words, of which nothing is known.
    pub(super) fn unknown() -> Word {
        Word {
            may_split: true,
            ..Word::of(ALL_UNKNOWN)
        }
    }

    /// Its text, unless a piece of it is unknown. A glob stays as it is written.
    pub(super) fn known(&self) -> Option<&SmolStr> {
        if self.text.contains(UNKNOWN) {
            return None;
        }
        Some(&self.text)
    }

    /// Another text that comes from this word, such as the value in `--out=value`.
    pub(super) fn derive(&self, text: impl Into<SmolStr>) -> Word {
        Word {
            text: text.into(),
            span: None,
            ..self.clone()
        }
    }

    /// What it names, as a path that starts in `folder`.
    pub(super) fn place(&self, folder: Option<&AbsolutePath>) -> Place {
        let mut place = Place::of(&self.text, folder);
        if self.is_glob && place.certainty == Certainty::Exact {
            let (_, from_wildcard) = self.text.split_once(WILDCARDS).unwrap_or_default();
            // A glob may match a link, and then nobody knows its parent.
            if from_wildcard.split('/').any(|name| name == "..") {
                place.certainty = Certainty::Unknown;
            } else {
                place.certainty = Certainty::Glob;
            }
        }
        place
    }
}

/// How much is known of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Certainty {
    Exact,
    /// It stands for the files that match it.
    Glob,
    /// It has an unknown piece, or starts in an unknown folder.
    Unknown,
}

/// A path that a command names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// Absolute and normal, unless it is unknown. Then it is what is known of it.
    pub path: SmolStr,
    pub certainty: Certainty,
    /// The path before `..` was resolved, if it had one. Through a link, that leads elsewhere.
    pub unresolved: Option<SmolStr>,
}

impl Place {
    /// What `path` names, if it starts in `folder`.
    pub fn of(path: &str, folder: Option<&AbsolutePath>) -> Place {
        let normal = match folder {
            Some(folder) => folder.join(path),
            None => AbsolutePath::parse(path),
        };
        let as_written = || match folder {
            _ if AbsolutePath::is_absolute(path) || path.starts_with(UNKNOWN) => path.into(),
            Some(folder) => format!("{folder}/{path}").into(),
            None => format!("{UNKNOWN}/{path}").into(),
        };
        let Some(normal) = normal else {
            return Place {
                path: as_written(),
                certainty: Certainty::Unknown,
                unresolved: None,
            };
        };
        let mut unresolved = None;
        if path.contains("..") {
            unresolved = Some(as_written());
        }
        Place {
            path: normal.to_text(),
            certainty: Certainty::Exact,
            unresolved,
        }
    }

    /// A path of which nothing is known.
    pub fn unknown() -> Place {
        Place::of(ALL_UNKNOWN, None)
    }

    /// The path, unless it is unknown.
    pub fn known(&self) -> Option<&SmolStr> {
        match self.certainty {
            Certainty::Exact | Certainty::Glob => Some(&self.path),
            Certainty::Unknown => None,
        }
    }
}

/// `word` as it must be written for a shell to read it back as one word.
pub fn quote(word: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-+/.,:@%".contains(c);
    // As a first word, `a=b` would set a variable.
    let is_option = word.starts_with('-') && word.chars().all(|c| is_plain(c) || c == '=');
    if is_option || (!word.is_empty() && word.chars().all(is_plain)) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}

/// With `…` for what is not known.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path.replace(UNKNOWN, "…"))
    }
}
