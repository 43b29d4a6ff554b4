//! The keywords for a path: `under`, `except`, `relative_to` and `follow_links`.

use assay_syntax::{
    AbsolutePath, PathGlob,
    shell::{Certainty, Place},
};

use super::texts::read_each;
use crate::{
    meter::{Meter, ResolveLinks},
    yaml::{Diagnostics, Node},
};

/// The keywords that [`PathRule::read`] reads.
pub(super) const KEYWORDS: [&str; 4] = ["under", "except", "relative_to", "follow_links"];

/// Where a path may lead.
#[derive(Debug, Default)]
pub(crate) struct PathRule {
    under: Vec<AbsolutePath>,
    except: Vec<PathGlob>,
    relative_to: Option<AbsolutePath>,
    follows_links: bool,
}

/// `path` with `home` in place of a leading `~`. `None` if that home is not known.
pub(crate) fn with_home(path: &str, home: Option<&str>) -> Option<String> {
    match path.strip_prefix('~') {
        None => Some(path.to_owned()),
        Some(rest) if rest.is_empty() || rest.starts_with('/') => Some(format!("{}{rest}", home?)),
        Some(_) => None,
    }
}

impl PathRule {
    /// Reads those of [`KEYWORDS`] that `schema` has.
    pub(super) fn read(schema: &Node, home: Option<&str>, problems: &mut Diagnostics) -> PathRule {
        const FOLDER: &str = "an absolute path, with no `*`";
        // A `*` is refused, since it would not act as a wildcard.
        let folder = |text: &str| match with_home(text, home) {
            Some(path) if !path.contains('*') => AbsolutePath::parse(&path),
            _ => None,
        };
        let mut rule = PathRule::default();
        if let Some(node) = schema.get("under") {
            rule.under = read_each(node, folder, FOLDER, problems);
        }
        if let Some(node) = schema.get("except") {
            let glob = |text: &str| PathGlob::parse(&with_home(text, home)?);
            rule.except = read_each(node, glob, "a glob, such as `**/.env`", problems);
        }
        if let Some(node) = schema.get("relative_to") {
            let mut folders = read_each(node, folder, FOLDER, problems);
            rule.relative_to = folders.pop();
            if !folders.is_empty() {
                problems.error(&node.span, "expected one folder");
            }
        }
        if let Some(node) = schema.get("follow_links") {
            rule.follows_links = problems.flag(node) == Some(true);
            if rule.follows_links && schema.get("under").or(schema.get("except")).is_none() {
                problems.error(
                    &node.span,
                    "`follow_links` needs `under` or `except` beside it",
                );
            }
        }
        rule
    }

    /// Whether it has `under`.
    pub(crate) fn confines(&self) -> bool {
        !self.under.is_empty()
    }

    /// The normal form of a relative path, unless tools may read that as something else.
    pub(crate) fn absolute_form(&self, text: &str) -> Option<AbsolutePath> {
        let is_drive_relative = matches!(text.as_bytes(), [_, b':', ..]);
        if text.is_empty()
            || text.starts_with(['~', '\\'])
            || text.starts_with("file:")
            || text.contains("://")
            || is_drive_relative
        {
            return None;
        }
        self.relative_to.as_ref()?.join(text)
    }

    /// Calls `report` with each keyword that `text` fails.
    pub(super) fn check(
        &self,
        text: &str,
        meter: Option<&Meter>,
        report: &mut dyn FnMut(&'static str),
    ) {
        if let Some(path) = AbsolutePath::parse(text) {
            let failed = self.failed_by(&path);
            if failed.is_empty() && !self.allows_targets(text, meter) {
                report("follow_links");
            }
            return failed.into_iter().for_each(report);
        }
        // A tool may read a URL as a path, and some read a backslash as a separator.
        let is_ambiguous = AbsolutePath::is_absolute(text) || text.contains("://");
        if let Some(path) = self.absolute_form(text) {
            report("relative_to");
            self.check(&path.to_text(), meter, report);
        } else if self.confines() && self.relative_to.is_none() {
            report("under");
        } else if self
            .except
            .iter()
            .any(|glob| glob.matches_known_names(text))
        {
            report("except");
        } else if is_ambiguous || self.needs_absolute_path() {
            report("absolute");
        }
    }

    /// Whether it matters where a relative path starts.
    fn needs_absolute_path(&self) -> bool {
        self.relative_to.is_some()
            || self.follows_links
            || self.except.iter().any(PathGlob::is_anchored)
    }

    fn failed_by(&self, path: &AbsolutePath) -> Vec<&'static str> {
        let mut failed = Vec::new();
        if self.confines() && !self.under.iter().any(|folder| path.is_under(folder)) {
            failed.push("under");
        }
        if self.except.iter().any(|glob| glob.matches(path)) {
            failed.push("except");
        }
        failed
    }

    /// Whether the absolute path `text` also passes as the host's disk resolves it.
    fn allows_targets(&self, text: &str, meter: Option<&Meter>) -> bool {
        let resolve = match meter.and_then(Meter::links) {
            Some(resolve) if self.follows_links => resolve,
            _ => return true,
        };
        // Some tools resolve `..` before they follow links, and the system does so after.
        let normal = AbsolutePath::parse(text).map(|path| path.to_text());
        let spellings = [
            Some(text),
            normal.as_deref().filter(|normal| *normal != text),
        ];
        spellings.into_iter().flatten().all(|spelling| {
            resolved(spelling, resolve).is_some_and(|target| self.allows_target(&target, resolve))
        })
    }

    fn allows_target(&self, target: &AbsolutePath, resolve: ResolveLinks) -> bool {
        // The policy's own folders may lie behind links too, as `/tmp` does on macOS.
        let as_policy_names =
            |folder: &AbsolutePath| target.moved(&resolved(&folder.to_text(), resolve)?, folder);
        let in_folders: Vec<_> = self.under.iter().filter_map(as_policy_names).collect();
        if self.confines() && in_folders.is_empty() {
            return false;
        }
        !self.except.iter().any(|glob| {
            let in_own_folders = glob.fixed_folders().filter_map(as_policy_names);
            let mut names = in_own_folders.chain(in_folders.iter().cloned());
            glob.matches(target) || names.any(|path| glob.matches(&path))
        })
    }

    /// The keyword that a path in a shell line fails for a reason that its text does not show.
    pub(crate) fn failed_by_place(
        &self,
        place: &Place,
        is_removed: bool,
        meter: &Meter,
    ) -> Option<&'static str> {
        let path = AbsolutePath::parse(&place.path);
        let is_excepted = |glob: &PathGlob| match (place.certainty, &path) {
            (Certainty::Unknown, _) | (_, None) => glob.matches_known_names(&place.path),
            (_, Some(path)) if is_removed && glob.lies_beneath(path) => true,
            (Certainty::Glob, Some(path)) => glob.may_match_expansion(path),
            (Certainty::Exact, Some(_)) => false,
        };
        if self.except.iter().any(is_excepted) {
            return Some("except");
        }
        match &place.unresolved {
            Some(text) if !self.allows_targets(text, Some(meter)) => Some("follow_links"),
            _ => None,
        }
    }
}

fn resolved(path: &str, resolve: ResolveLinks) -> Option<AbsolutePath> {
    AbsolutePath::parse(&resolve(path)?)
}
