//! What the audit lines say, added up in Prometheus's text format.
//!
//! Labels are Assay's own words and the ids of rules, so that a caller cannot add a series.

use std::{collections::BTreeMap, sync::atomic::Ordering::Relaxed, time::Duration};

use assay_engine::json::Text;
use parking_lot::Mutex;

/// The upper bounds of the duration histogram's buckets.
const BUCKET_MICROS: [u64; 10] = [
    10, 50, 100, 500, 1_000, 5_000, 25_000, 100_000, 500_000, 2_000_000,
];

/// The labels of `assay_calls_total`, in the order that its series are sorted by.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CallLabels {
    tool: &'static str,
    outcome: &'static str,
    reason_code: &'static str,
}

struct Metrics {
    calls: BTreeMap<CallLabels, u64>,
    rule_hits: BTreeMap<Text, u64>,
    fixes: u64,
    /// For each bound in `BUCKET_MICROS`, the calls that took at most that long.
    buckets: [u64; BUCKET_MICROS.len()],
    total_duration: Duration,
}

static METRICS: Mutex<Metrics> = Mutex::new(Metrics {
    calls: BTreeMap::new(),
    rule_hits: BTreeMap::new(),
    fixes: 0,
    buckets: [0; BUCKET_MICROS.len()],
    total_duration: Duration::ZERO,
});

/// Counts one call, of which `rules` are those that refused it or asked about it.
pub fn count(
    tool: &'static str,
    outcome: &'static str,
    reason_code: &'static str,
    rules: &[&Text],
    fix_offered: bool,
    duration: Duration,
) {
    let labels = CallLabels {
        tool,
        outcome,
        reason_code,
    };
    let mut metrics = METRICS.lock();
    *metrics.calls.entry(labels).or_default() += 1;
    for &rule in rules {
        *metrics.rule_hits.entry(rule.clone()).or_default() += 1;
    }
    if fix_offered {
        metrics.fixes += 1;
    }
    metrics.total_duration += duration;
    for (count, bound) in metrics.buckets.iter_mut().zip(BUCKET_MICROS) {
        if duration <= Duration::from_micros(bound) {
            *count += 1;
        }
    }
}

/// Everything counted since the process began, as Prometheus scrapes it.
pub fn render() -> String {
    let metrics = METRICS.lock();
    let mut text = metrics.render_calls();
    text += &metrics.render_rule_hits();
    text += &plain_counter(
        "assay_fixes_total",
        "Calls for which a fix was offered or applied.",
        metrics.fixes,
    );
    text += &plain_counter(
        "assay_log_lines_dropped_total",
        "Lines lost because stderr was not read.",
        crate::log::DROPPED.load(Relaxed),
    );
    text += &metrics.render_durations();
    text
}

impl Metrics {
    fn render_calls(&self) -> String {
        let name = "assay_calls_total";
        let mut text = header(name, "counter", "Tool calls, by how they came out.");
        for (labels, count) in &self.calls {
            let labels = format!(
                r#"tool="{}",outcome="{}",reason_code="{}""#,
                labels.tool, labels.outcome, labels.reason_code
            );
            text += &format!("{name}{{{labels}}} {count}\n");
        }
        text
    }

    fn render_rule_hits(&self) -> String {
        let name = "assay_rule_hits_total";
        let mut text = header(name, "counter", "Calls that a rule refused or asked about.");
        for (rule, count) in &self.rule_hits {
            let rule = escape_label(rule);
            text += &format!("{name}{{rule=\"{rule}\"}} {count}\n");
        }
        text
    }

    fn render_durations(&self) -> String {
        let name = "assay_call_duration_seconds";
        let mut text = header(name, "histogram", "Time taken to decide.");
        for (count, bound) in self.buckets.iter().zip(BUCKET_MICROS) {
            let seconds = bound as f64 / 1e6;
            text += &format!("{name}_bucket{{le=\"{seconds}\"}} {count}\n");
        }
        let calls: u64 = self.calls.values().sum();
        text += &format!("{name}_bucket{{le=\"+Inf\"}} {calls}\n");
        text += &format!("{name}_sum {}\n", self.total_duration.as_secs_f64());
        text += &format!("{name}_count {calls}\n");
        text
    }
}

/// A counter that has no labels.
fn plain_counter(name: &str, help: &str, count: u64) -> String {
    header(name, "counter", help) + &format!("{name} {count}\n")
}

fn header(name: &str, kind: &str, help: &str) -> String {
    format!("# HELP {name} {help}\n# TYPE {name} {kind}\n")
}

fn escape_label(value: &str) -> String {
    value
        .replace('\\', r"\\")
        .replace('"', "\\\"")
        .replace('\n', r"\n")
}
