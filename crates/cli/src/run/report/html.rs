//! `--html`: one page with its data inside. The script puts users' text into the page only as text.

use std::io::{self, Write};

use assay_engine::{NextCall, Violation, json::Json, object};

use super::{json, unclosed, write_list};
use crate::run::results::{File, Finding, Report, Standing, Trace};

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// In JSON a `<` can stand only in a string, where its escape means the same and can end no element.
struct InScript<'a>(&'a mut dyn Write);

impl Write for InScript<'_> {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        for part in text.split_inclusive(|byte| *byte == b'<') {
            match part.strip_suffix(b"<") {
                Some(before) => self
                    .0
                    .write_all(before)
                    .and_then(|()| self.0.write_all(br"\u003c"))?,
                None => self.0.write_all(part)?,
            }
        }
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    write!(
        out,
        "{}<script id=\"data\" type=\"application/json\">",
        PAGE.replace("/* style */", STYLE)
    )?;
    let data = &mut InScript(out);
    let head = object! { "suite" => report.suite, "summary" => json::summary(report), "tests" => Json::list(report.tests.iter().map(json::outline)) };
    write!(data, "{},\"conversations\":", unclosed(&head))?;
    write_list(
        data,
        report.files.iter().flat_map(|file| {
            file.traces
                .iter()
                .map(move |trace| conversation(report, file, trace))
        }),
    )?;
    writeln!(
        out,
        "}}</script>\n<script>\n{SCRIPT}</script>\n</body>\n</html>"
    )
}

fn conversation(report: &Report, file: &File, trace: &Trace) -> Json {
    let reasons = |list: &[Violation]| {
        Json::some(
            list.iter()
                .map(|it| object! { "rule" => &it.rule, "message" => it.describe() }),
        )
    };
    let finding = |it: &Finding| {
        object! {
            "call" => it.call.as_ref().map(|(position, ..)| *position),
            "args" => it.call.as_ref().and_then(|(.., args)| args.as_ref()),
            "stopped" => (it.standing == Standing::Stopped).then_some(true),
            "expected" => report.tests.iter().any(|test| test.test.expects_failure && test.assertions.contains(&it.assertion)).then_some(true),
            "violations" => reasons(&it.violations),
            "warnings" => reasons(&it.warnings),
            // As text, since a script would round long numbers.
            "fix" => it.fix.as_ref().map(|fix| fix.args.to_text()),
            "plan" => Json::some(it.next_calls.iter().map(NextCall::describe)),
        }
    };
    let steps = trace.steps.iter().map(|it| object! {
        "tool" => &it.tool, "line" => it.line, "args" => it.args.as_ref(), "sent" => it.sent_args.as_ref(), "end" => it.end, "result" => it.result.as_ref(),
    });
    object! { "name" => &trace.name, "file" => &file.name, "line" => trace.line, "steps" => Json::list(steps), "findings" => Json::list(trace.findings.iter().map(finding)) }
}
