//! The report as the page's script reads it.
//!
//! Prompts and results recur from one conversation to the next. So each text is written once, in
//! `texts`, and is named elsewhere by its number.

use std::{
    collections::HashMap,
    io::{self, Write},
};

use assay_engine::{
    NextCall, Violation,
    json::{Json, Text},
    object,
};

use super::changes;
use crate::run::{
    findings::{File, Finding, Standing, Trace},
    report::{
        json,
        streaming::{unclosed, write_list},
    },
    results::{Report, TestResult},
    timeline::ShownCall,
};

/// Writes the data as one JSON object.
pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let head = object! {
        "suite" => report.suite,
        "summary" => json::summary(report),
        "neverExercised" => Json::list(&report.never_exercised),
        "tests" => Json::list(report.tests.iter().map(test)),
    };
    write!(out, "{},\"conversations\":", unclosed(&head))?;
    let mut texts = Texts::default();
    let traces = report
        .files
        .iter()
        .flat_map(|file| file.traces.iter().map(move |trace| (file, trace)));
    write_list(
        out,
        traces.map(|(file, trace)| conversation(report, file, trace, &mut texts)),
    )?;
    write!(out, ",\"texts\":")?;
    write_list(out, texts.in_order.into_iter().map(Json::from))?;
    write!(out, "}}")
}

#[derive(Default)]
struct Texts {
    numbers: HashMap<Text, usize>,
    in_order: Vec<Text>,
}

impl Texts {
    fn number(&mut self, text: Text) -> usize {
        *self.numbers.entry(text).or_insert_with_key(|text| {
            self.in_order.push(text.clone());
            self.in_order.len() - 1
        })
    }

    /// JSON text is written anew, so that search finds `é` where a tool wrote `\u00e9`.
    fn number_of_value(&mut self, value: Option<&Json>) -> Option<usize> {
        let value = value?;
        let text = match value.decoded() {
            decoded if decoded.any_part(&Json::is_ambiguous) => value.to_plain(),
            decoded => decoded.to_plain(),
        };
        Some(self.number(text))
    }
}

fn test(result: &TestResult) -> Json {
    json::outline(result)
        .with("hasJudged", result.has_judged().into())
        .with("violations", result.violations().count().into())
}

fn conversation(report: &Report, file: &File, trace: &Trace, texts: &mut Texts) -> Json {
    let calls = Json::list(trace.timeline.calls.iter().map(|each| call(each, texts)));
    let messages = Json::list(
        trace
            .timeline
            .messages
            .iter()
            .map(|(calls_before, message)| {
                object! {
                    "before" => *calls_before,
                    "role" => message.role.as_str(),
                    "text" => texts.number(message.text.clone()),
                }
            }),
    );
    object! {
        "name" => &trace.name,
        "file" => &file.name,
        "line" => trace.line,
        "calls" => calls,
        "messages" => messages,
        "findings" => Json::list(trace.findings.iter().map(|each| finding(report, each, texts))),
    }
}

fn call(call: &ShownCall, texts: &mut Texts) -> Json {
    let repair = call.sent_args.as_ref().zip(call.args.as_ref());
    object! {
        "tool" => &call.tool,
        "line" => call.line,
        "args" => texts.number_of_value(call.args.as_ref()),
        "repair" => repair.map(|(sent, repaired)| changes::between(sent, repaired)),
        "end" => call.end,
        "result" => texts.number_of_value(call.result.as_ref()),
    }
}

fn finding(report: &Report, finding: &Finding, texts: &mut Texts) -> Json {
    let mut tests = report.tests.iter().enumerate();
    let test = tests.find(|(_, result)| result.assertions.contains(&finding.assertion));
    let is_expected = test.is_some_and(|(_, result)| result.test.expects_failure);
    let standing = match finding.standing {
        Standing::Violation if is_expected => "expected",
        Standing::Violation => "violation",
        Standing::Baselined => "known",
        Standing::Stopped => "stopped",
        Standing::Asked => "asked",
        Standing::Warned => "warned",
    };
    let args = finding
        .call
        .as_ref()
        .and_then(|call| call.whole_args.as_ref());
    let fix = args.zip(finding.fix.as_ref());
    object! {
        "test" => test.map(|(number, _)| number),
        "standing" => standing,
        "call" => finding.call.as_ref().map(|call| call.position),
        "args" => texts.number_of_value(args),
        "violations" => Json::list(finding.violations.iter().map(reason)),
        "warnings" => Json::list(finding.warnings.iter().map(reason)),
        "fix" => fix.map(|(args, fix)| changes::between(args, &fix.args)),
        "fixNeedsApproval" => fix.map(|(_, fix)| fix.needs_approval),
        "plan" => Json::some(finding.next_calls.iter().map(NextCall::describe)),
    }
}

fn reason(violation: &Violation) -> Json {
    object! {
        "rule" => &violation.rule,
        "message" => violation.describe(),
        "field" => violation.field.as_ref(),
    }
}
