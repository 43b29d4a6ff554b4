//! `--html`: one page with its data inside, so that it can be opened or shared as it is.
//!
//! Traces hold text from anyone. That text cannot end the element that holds the data, and the
//! script puts it into the page only as text.

use std::io::{self, Write};

use assay_engine::{NextCall, Violation, json::Json, object};

use super::{
    json,
    streaming::{unclosed, write_list},
};
use crate::run::results::{File, Finding, Report, Standing, TimelineEntry, Trace};

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// Writes the page.
pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    write!(out, "{}", PAGE.replace("/* style */", STYLE))?;
    write!(out, r#"<script id="data" type="application/json">"#)?;
    write_data(report, &mut InScript(out))?;
    writeln!(out, "</script>")?;
    writeln!(out, "<script>\n{SCRIPT}</script>")?;
    writeln!(out, "</body>\n</html>")
}

fn write_data(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let head = object! {
        "suite" => report.suite,
        "summary" => json::summary(report),
        "tests" => Json::list(report.tests.iter().map(json::outline)),
    };
    write!(out, "{},\"conversations\":", unclosed(&head))?;
    let conversations = report.files.iter().flat_map(|file| {
        let traces = file.traces.iter();
        traces.map(move |trace| conversation_data(report, file, trace))
    });
    write_list(out, conversations)?;
    write!(out, "}}")
}

fn conversation_data(report: &Report, file: &File, trace: &Trace) -> Json {
    let findings = trace
        .findings
        .iter()
        .filter(|finding| finding.standing != Standing::Asked || !finding.warnings.is_empty())
        .map(|finding| finding_data(report, finding));
    object! {
        "name" => &trace.name,
        "file" => &file.name,
        "line" => trace.line,
        "steps" => Json::list(trace.timeline.iter().map(timeline_data)),
        "findings" => Json::list(findings),
    }
}

fn timeline_data(entry: &TimelineEntry) -> Json {
    object! {
        "tool" => &entry.tool,
        "line" => entry.line,
        "args" => entry.args.as_ref(),
        "sent" => entry.sent_args.as_ref(),
        "end" => entry.end,
        "result" => entry.result.as_ref(),
    }
}

fn finding_data(report: &Report, finding: &Finding) -> Json {
    let is_stopped = finding.standing == Standing::Stopped;
    let is_expected = report.tests.iter().any(|result| {
        result.test.expects_failure && result.assertions.contains(&finding.assertion)
    });
    // The page shows what is wrong, and a question for a person is not.
    let violations = match finding.standing {
        Standing::Asked => &[],
        _ => &*finding.violations,
    };
    object! {
        "call" => finding.call.as_ref().map(|call| call.position),
        "args" => finding.call.as_ref().and_then(|call| call.args.as_ref()),
        "stopped" => is_stopped.then_some(true),
        "expected" => is_expected.then_some(true),
        "violations" => Json::some(violations.iter().map(violation_data)),
        "warnings" => Json::some(finding.warnings.iter().map(violation_data)),
        // The fix goes as text, since a script would round long numbers.
        "fix" => finding.fix.as_ref().map(|fix| fix.args.to_text()),
        "plan" => Json::some(finding.next_calls.iter().map(NextCall::describe)),
    }
}

fn violation_data(violation: &Violation) -> Json {
    object! { "rule" => &violation.rule, "message" => violation.describe() }
}

/// Passes JSON on with every `<` escaped, so that it cannot end its `<script>` element.
///
/// In JSON a `<` can stand only in a string, where its escape means the same.
struct InScript<'a>(&'a mut dyn Write);

impl Write for InScript<'_> {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        for (position, part) in text.split(|byte| *byte == b'<').enumerate() {
            if position > 0 {
                self.0.write_all(br"\u003c")?;
            }
            self.0.write_all(part)?;
        }
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
