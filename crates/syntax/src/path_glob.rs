//! Globs over whole paths, such as `**/.git/**`. Letter case and the form of accents are ignored,
//! as some disks and tools ignore them.
//!
//! A path in a shell line may be a glob itself, or be known only in part. So a glob is matched name
//! by name, and can also say whether such a path may be one of its own.

use glob::Pattern;
use icu_normalizer::ComposingNormalizerBorrowed;
use smol_str::SmolStr;

use crate::{
    braces,
    path::AbsolutePath,
    shell::UNKNOWN,
    wildcard::{self, WILDCARDS, may_expand_to},
};

/// A glob with `*`, `?`, `[…]`, `{a,b}` and `**`. One that is not absolute applies at any depth.
#[derive(Debug)]
pub struct PathGlob {
    /// One for each choice of its braces.
    branches: Vec<Vec<Segment>>,
    /// In their own letter case, since they are looked up on a disk.
    fixed_folders: Vec<AbsolutePath>,
}

#[derive(Debug)]
enum Segment {
    /// `**`: any number of names, or none.
    AnyDepth,
    /// One name, with its pattern if it has wildcards. It also matches its own text, since a real
    /// folder may be called `[id]`.
    Name(String, Option<Pattern>),
}

/// Where in a branch a match may stand after some names. The last place is its end.
struct Progress<'a> {
    segments: &'a [Segment],
    reached: Vec<bool>,
}

fn folded(name: &str) -> String {
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    ComposingNormalizerBorrowed::new_nfc()
        .normalize(name)
        .to_lowercase()
}

/// The name that a shell's glob looks for at any depth, if it ends in `**/NAME`.
fn sought_name(names: &[SmolStr]) -> Option<String> {
    match names {
        [.., any_depth, name] if any_depth == "**" && !name.contains(WILDCARDS) => {
            Some(folded(name))
        }
        _ => None,
    }
}

impl PathGlob {
    /// `None` if it is malformed, or has a `..`, which no normal path does. A leading `!` would not
    /// negate it, so that is malformed too.
    pub fn parse(glob: &str) -> Option<PathGlob> {
        if glob.is_empty() || glob.starts_with('!') {
            return None;
        }
        let mut branches = Vec::new();
        let mut fixed_folders = Vec::new();
        for text in braces::expand(&glob.replace('\\', "/"))? {
            let names = text.split_inclusive('/');
            let fixed: String = names.take_while(|name| !name.contains(WILDCARDS)).collect();
            fixed_folders.extend(AbsolutePath::parse(&fixed));
            let text = folded(&text);
            let mut segments = Vec::new();
            if !AbsolutePath::is_absolute(&text) {
                segments.push(Segment::AnyDepth);
            }
            for name in text.split('/') {
                match name {
                    ".." => return None,
                    "" | "." if !segments.is_empty() => {}
                    "**" => segments.push(Segment::AnyDepth),
                    _ if name.contains(WILDCARDS) => {
                        segments.push(Segment::Name(name.into(), Some(wildcard::compile(name)?)));
                    }
                    _ => segments.push(Segment::Name(name.into(), None)),
                }
            }
            // As in `.gitignore`, a last slash means the folder with all that it holds.
            if text.ends_with('/') {
                segments.push(Segment::AnyDepth);
            }
            branches.push(segments);
        }
        Some(PathGlob {
            branches,
            fixed_folders,
        })
    }

    /// Whether it matters to the glob where a relative path starts.
    pub fn is_anchored(&self) -> bool {
        !self.fixed_folders.is_empty()
    }

    /// For each anchored branch, the path that it spells out before its first wildcard.
    pub fn fixed_folders(&self) -> impl Iterator<Item = &AbsolutePath> {
        self.fixed_folders.iter()
    }

    /// Whether `path` is one of the glob's.
    pub fn matches(&self, path: &AbsolutePath) -> bool {
        self.any_branch(|progress| {
            for name in path.names() {
                progress.pass(&folded(name));
            }
            progress.is_complete()
        })
    }

    /// Whether the names that are known of a path match. It may be relative, or have unknown pieces.
    pub fn matches_known_names(&self, path: &str) -> bool {
        let path = folded(path);
        let mut names = Vec::new();
        for name in path.split(['/', '\\']) {
            match name {
                "" | "." if !names.is_empty() => {}
                ".." if names.len() > 1 => names.truncate(names.len() - 1),
                _ => names.push(name),
            }
        }
        self.any_branch(|progress| {
            for name in &names {
                progress.pass(&name.replace(UNKNOWN, ""));
                // What is unknown may be the folders that the glob starts with.
                if name.contains(UNKNOWN) && Some(name) == names.first() {
                    progress.reach_every_name();
                }
            }
            progress.is_complete()
        })
    }

    /// Whether a shell could expand the glob `path` to a name that this one spells out.
    pub fn may_match_expansion(&self, path: &AbsolutePath) -> bool {
        let sought = sought_name(path.names());
        self.any_branch(|progress| {
            // `find -name key` also finds the key in a dot-folder.
            let is_sought = match (&sought, progress.segments.last()) {
                (Some(name), Some(last @ Segment::Name(..))) => last.is(name),
                _ => false,
            };
            for name in path.names() {
                if name == "**" {
                    progress.skip(|segment| is_sought || segment.may_be("*"));
                } else {
                    progress.advance(|segment| segment.may_be(&folded(name)));
                }
            }
            progress.is_complete()
        })
    }

    /// Whether the glob is anchored beneath `folder`, which may be a shell's glob.
    pub fn lies_beneath(&self, folder: &AbsolutePath) -> bool {
        let sought = sought_name(folder.names());
        let outer = match folder.names() {
            // Without a test of names, `find` supplies all that its folder holds.
            [outer @ .., any_depth, last]
                if any_depth == "**" && (last == "*" || sought.is_some()) =>
            {
                outer
            }
            names => names,
        };
        self.branches.iter().any(|segments| {
            let mut own = segments
                .iter()
                .take_while(|segment| matches!(segment, Segment::Name(..)));
            let is_inside = outer.iter().all(|name| {
                own.next()
                    .is_some_and(|segment| segment.may_be(&folded(name)))
            });
            is_inside
                && sought
                    .as_ref()
                    .is_none_or(|name| own.any(|segment| segment.is(name)))
        })
    }

    fn any_branch(&self, matches: impl Fn(&mut Progress) -> bool) -> bool {
        self.branches.iter().any(|segments| {
            let mut reached = vec![false; segments.len()];
            reached.insert(0, true);
            matches(&mut Progress { segments, reached })
        })
    }
}

impl Segment {
    fn is(&self, name: &str) -> bool {
        match self {
            Segment::AnyDepth => true,
            Segment::Name(text, pattern) => {
                text == name
                    || pattern
                        .as_ref()
                        .is_some_and(|pattern| pattern.matches(name))
            }
        }
    }

    /// Like `is`, for a name that may be a shell's glob.
    fn may_be(&self, glob: &str) -> bool {
        match self {
            _ if self.is(glob) => true,
            Segment::Name(text, _) if glob.contains(WILDCARDS) => {
                // `id_*` asks for `id_rsa*` by name, but `*` does not ask for `*secret*`.
                let is_spelt = !text.contains(WILDCARDS) || !glob.starts_with('*');
                is_spelt && may_expand_to(glob, &text.replace('*', ""))
            }
            _ => false,
        }
    }
}

impl Progress<'_> {
    fn pass(&mut self, name: &str) {
        self.advance(|segment| segment.is(name));
    }

    /// Takes one name, which the segments that are `fitting` accept.
    fn advance(&mut self, fitting: impl Fn(&Segment) -> bool) {
        self.skip(|segment| matches!(segment, Segment::AnyDepth));
        let mut comes_from_previous = false;
        for (position, is_reached) in self.reached.iter_mut().enumerate() {
            let (stays, moves_on) = match self.segments.get(position) {
                Some(Segment::AnyDepth) => (*is_reached, false),
                Some(name) => (false, *is_reached && fitting(name)),
                None => (false, false),
            };
            *is_reached = stays || comes_from_previous;
            comes_from_previous = moves_on;
        }
    }

    /// Also reaches whatever follows segments that are `skippable`.
    fn skip(&mut self, skippable: impl Fn(&Segment) -> bool) {
        let mut comes_from_previous = false;
        for (position, is_reached) in self.reached.iter_mut().enumerate() {
            *is_reached |= comes_from_previous;
            comes_from_previous =
                *is_reached && self.segments.get(position).is_some_and(&skippable);
        }
    }

    fn reach_every_name(&mut self) {
        for (is_reached, segment) in self.reached.iter_mut().zip(self.segments) {
            *is_reached |= matches!(segment, Segment::Name(..));
        }
    }

    fn is_complete(&mut self) -> bool {
        self.skip(|segment| matches!(segment, Segment::AnyDepth));
        self.reached.last() == Some(&true)
    }
}
