//! A baseline: the violations that a team knows of, so that a run fails only for others.

pub(super) mod fingerprints;

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    io::{self, Write},
    mem,
    path::Path,
};

use assay_engine::{
    json::{Json, Text},
    object,
};

use super::{
    findings::{File, Finding, Standing, findings_in},
    results::Report,
};
use crate::tools::line_at;

/// How the file starts, with the version of its format.
const FILE_START: &str = r#"{"assay_baseline": 1"#;

/// The fingerprints of the known violations.
pub(super) struct Baseline(HashSet<Text>);

impl Baseline {
    /// Reads a file that [`write`] wrote.
    pub(super) fn read(path: &Path) -> Result<Baseline, String> {
        let name = path.display();
        let text = fs::read_to_string(path)
            .map_err(|error| format!("cannot read the baseline `{name}`: {error}"))?;
        let text = text.trim_start_matches('\u{feff}');
        let file = Json::parse(text.as_bytes())
            .map_err(|error| format!("{name}:{}: {error}", line_at(text, error.offset)))?;
        let entries = file.get("violations").and_then(Json::as_array);
        let (Some(version), Some(entries)) = (file.get("assay_baseline"), entries) else {
            return Err(format!(
                "`{name}` is not a baseline; `--write-baseline` writes one"
            ));
        };
        if version.to_plain() != "1" {
            return Err(format!(
                "`{name}` is a baseline of format {version}, and this release reads format 1"
            ));
        }
        let mut known = HashSet::new();
        for (number, entry) in (1_usize..).zip(entries) {
            let Some(fingerprint) = entry.text("fingerprint") else {
                return Err(format!("entry {number} of `{name}` has no `fingerprint`"));
            };
            known.insert(fingerprint.clone());
        }
        Ok(Baseline(known))
    }

    /// The baseline that knows every violation in `files`.
    pub(super) fn of(files: &[File]) -> Baseline {
        Baseline(fingerprints_in(files).cloned().collect())
    }

    /// Moves the violations that it knows into findings that fail no test. Gives the number of its
    /// entries that were not found.
    pub(super) fn apply(&self, files: &mut [File]) -> usize {
        let gone = self.0.difference(&Baseline::of(files).0).count();
        for trace in files.iter_mut().flat_map(|file| &mut file.traces) {
            for mut finding in mem::take(&mut trace.findings) {
                let known = self.split_off_known(&mut finding);
                let is_all_known = known.is_some() && finding.violations.is_empty();
                trace.findings.extend(known);
                if is_all_known {
                    finding.standing = Standing::Warned;
                }
                if !is_all_known || !finding.warnings.is_empty() {
                    trace.findings.push(finding);
                }
            }
        }
        gone
    }

    fn split_off_known(&self, finding: &mut Finding) -> Option<Finding> {
        if !finding
            .fingerprints
            .iter()
            .any(|fingerprint| self.0.contains(fingerprint))
        {
            return None;
        }
        let violations = mem::take(&mut finding.violations).into_iter();
        let (known, new): (Vec<_>, Vec<_>) = violations
            .zip(mem::take(&mut finding.fingerprints))
            .partition(|(_, fingerprint)| self.0.contains(fingerprint));
        let (violations, fingerprints): (Vec<_>, Vec<_>) = known.into_iter().unzip();
        let known = Finding {
            standing: Standing::Baselined,
            violations: violations.into(),
            fingerprints: fingerprints.into(),
            warnings: Box::default(),
            ..finding.clone()
        };
        let (violations, fingerprints): (Vec<_>, Vec<_>) = new.into_iter().unzip();
        finding.violations = violations.into();
        finding.fingerprints = fingerprints.into();
        Some(known)
    }
}

fn fingerprints_in(files: &[File]) -> impl Iterator<Item = &Text> {
    let findings = files.iter().flat_map(findings_in);
    findings.flat_map(|located| &located.finding.fingerprints)
}

/// Writes a baseline of every violation in the report. Its entries are sorted, one on a line, so
/// that a change to the file is easy to review.
pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut entries = BTreeMap::new();
    for located in report.files.iter().flat_map(findings_in) {
        let (trace, finding) = (located.trace, located.finding);
        let mut conversation = None;
        if trace.identity.as_ref() == Some(&trace.name) {
            conversation = Some(&trace.name);
        }
        for (violation, fingerprint) in finding.violations.iter().zip(&finding.fingerprints) {
            let entry = object! {
                "rule" => &violation.rule,
                "conversation" => conversation,
                "tool" => finding.call.as_ref().map(|call| &call.tool),
                "fingerprint" => fingerprint,
            };
            entries.entry(fingerprint).or_insert(entry.to_text());
        }
    }
    let mut lines = Vec::from_iter(entries.into_values());
    lines.sort();
    writeln!(
        out,
        "{FILE_START}, \"violations\": [\n{}\n]}}",
        lines.join(",\n")
    )
}
