//! What the audit lines say, added up in Prometheus's text format.

use std::{collections::BTreeMap, sync::atomic::Ordering::Relaxed, time::Duration};

use assay_engine::json::Text;
use parking_lot::Mutex;

const BUCKET_MICROS: [u64; 10] = [
    10, 50, 100, 500, 1_000, 5_000, 25_000, 100_000, 500_000, 2_000_000,
];

struct Totals {
    calls: BTreeMap<(&'static str, &'static str, &'static str), u64>,
    rules: BTreeMap<Text, u64>,
    fixes: u64,
    at_most: [u64; BUCKET_MICROS.len()],
    time: Duration,
}

static TOTALS: Mutex<Totals> = Mutex::new(Totals {
    calls: BTreeMap::new(),
    rules: BTreeMap::new(),
    fixes: 0,
    at_most: [0; BUCKET_MICROS.len()],
    time: Duration::ZERO,
});

pub fn count(
    tool: &'static str,
    outcome: &'static str,
    reason_code: &'static str,
    rules: &[&Text],
    fix_offered: bool,
    duration: Duration,
) {
    let mut totals = TOTALS.lock();
    *totals
        .calls
        .entry((tool, outcome, reason_code))
        .or_default() += 1;
    for rule in rules {
        *totals.rules.entry((*rule).clone()).or_default() += 1;
    }
    totals.fixes += u64::from(fix_offered);
    totals.time += duration;
    for (count, limit) in totals.at_most.iter_mut().zip(BUCKET_MICROS) {
        *count += u64::from(duration <= Duration::from_micros(limit));
    }
}

pub fn render() -> String {
    let totals = TOTALS.lock();
    let calls: u64 = totals.calls.values().sum();
    let mut text = String::new();
    let mut family = |name: &str, kind: &str, help: &str, samples: Vec<String>| {
        text += &format!("# HELP assay_{name} {help}\n# TYPE assay_{name} {kind}\n");
        text.extend(
            samples
                .iter()
                .map(|sample| format!("assay_{name}{sample}\n")),
        );
    };
    let by_outcome = totals.calls.iter().map(|((tool, outcome, code), count)| {
        format!(r#"{{tool="{tool}",outcome="{outcome}",reason_code="{code}"}} {count}"#)
    });
    family(
        "calls_total",
        "counter",
        "Tool calls, by how they came out.",
        by_outcome.collect(),
    );
    let label = |rule: &str| {
        rule.replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('\n', r"\n")
    };
    let by_rule = totals
        .rules
        .iter()
        .map(|(rule, count)| format!(r#"{{rule="{}"}} {count}"#, label(rule)));
    family(
        "rule_hits_total",
        "counter",
        "Calls that a rule refused or asked about.",
        by_rule.collect(),
    );
    family(
        "fixes_total",
        "counter",
        "Calls for which a fix was offered or applied.",
        vec![format!(" {}", totals.fixes)],
    );
    let dropped = crate::log::DROPPED.load(Relaxed);
    family(
        "log_lines_dropped_total",
        "counter",
        "Lines lost because stderr was not read.",
        vec![format!(" {dropped}")],
    );
    let buckets = BUCKET_MICROS
        .iter()
        .zip(totals.at_most)
        .map(|(limit, count)| format!(r#"_bucket{{le="{}"}} {count}"#, *limit as f64 / 1e6));
    let ends = [
        format!(r#"_bucket{{le="+Inf"}} {calls}"#),
        format!("_sum {}", totals.time.as_secs_f64()),
        format!("_count {calls}"),
    ];
    family(
        "call_duration_seconds",
        "histogram",
        "Time taken to decide.",
        buckets.chain(ends).collect(),
    );
    text
}
