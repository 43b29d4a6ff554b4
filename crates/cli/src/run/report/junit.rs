//! `--junit`: one test case for each test. Control characters are escaped, since XML cannot hold them.

use std::io::{self, Write};

use quick_xml::escape::escape;

use crate::{
    run::results::{Report, Status},
    terminal::{counted, safe, safe_lines},
};

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let suite = escape(safe(report.suite));
    let totals = format!(
        r#"name="{suite}" tests="{}" failures="{}" errors="{}""#,
        report.tests.len(),
        report.count(Status::Fail),
        report.count(Status::Error)
    );
    writeln!(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n<testsuite {totals} skipped=\"0\">"
    )?;
    for test in &report.tests {
        writeln!(
            out,
            r#"<testcase name="{}" classname="{suite}">"#,
            escape(safe(&test.test.id))
        )?;
        if test.status == Status::Fail {
            let faults = test.faults().map(|(found, it)| {
                format!(
                    "{} [{}] {}",
                    safe(found.place()),
                    safe(&it.rule),
                    super::text::plain(found, it)
                )
            });
            let missed = test.missed.iter().map(|(file, trace)| {
                safe(format!(
                    "{}:{} was expected to fail, and has no violation",
                    file.name, trace.line
                ))
            });
            let lines: Vec<_> = faults.chain(missed).collect();
            let message = counted(
                lines.len(),
                if test.test.expects_failure {
                    "missed trace"
                } else {
                    "violation"
                },
            );
            writeln!(
                out,
                r#"<failure type="violation" message="{message}">{}</failure>"#,
                escape(lines.join("\n"))
            )?;
        }
        let errors = test.errors.iter().map(|(error, on_error)| {
            format!(
                "{} (on_error: {}) {}\n",
                error.code.as_str(),
                on_error.as_str(),
                safe_lines(&error.message, "\n")
            )
        });
        let errors = escape(errors.collect::<String>());
        match (test.status, test.errors.first()) {
            (Status::Error, Some((first, _))) => writeln!(
                out,
                r#"<error type="{}" message="a check could not be carried out">{errors}</error>"#,
                first.code.as_str()
            )?,
            (_, Some(_)) => writeln!(out, "<system-err>{errors}</system-err>")?,
            (_, None) => {}
        }
        writeln!(out, "</testcase>")?;
    }
    writeln!(out, "</testsuite>\n</testsuites>")
}
