//! `assay check`: one call, decided and explained.

use std::{fs::File, io::BufReader, path::Path, time::Instant};

use assay_engine::{
    Call, Decision, Fix, NextCall, Scope, Verdict,
    json::{Json, Text},
};
use assay_runtime::{DEFAULT_TIMEOUT, fail_closed, policy_files, replay::Replay};
use assay_traces::{Checker, Event};

use crate::{
    Error, arguments,
    terminal::{self, ADVICE, BAD, DOUBTFUL, FAINT, GOOD, STRONG, paint, safe},
};

pub(crate) fn check(options: &arguments::Check) -> Result<u8, Error> {
    let policy = policy_files::load(&options.policy)?;
    let args = Json::parse(options.args_json.as_bytes())
        .map_err(|error| format!("the arguments cannot be read: {error}"))?;
    if !matches!(args, Json::Object(_) | Json::String(_)) {
        return Err("the arguments must be a JSON object".to_owned().into());
    }
    let history = options
        .history
        .as_deref()
        .map(read_history)
        .transpose()?
        .unwrap_or_default();
    let call = Call {
        tool: options.tool.as_str().into(),
        args: Some(args),
        time: Some(jiff::Timestamp::now()),
    };
    let decided = fail_closed(Instant::now() + DEFAULT_TIMEOUT, |meter| {
        let mut replay = Replay::new(&policy, Scope::Everything, None);
        for event in &history {
            replay.feed(event, meter, None)?;
        }
        replay.decide(&call, meter)
    });
    let payload = decided.as_ref().map_or_else(
        |failure| failure.payload(),
        |it| it.payload(Scope::Everything, call.args.as_ref()),
    );
    match &decided {
        _ if options.json => terminal::print(&format!("{payload}\n"))?,
        Ok(decision) => terminal::print_styled(&explain(&call.tool, decision))?,
        Err(_) => terminal::error(&format!("the call could not be decided: {payload}")),
    }
    Ok(decided.map_or(2, |decision| u8::from(decision.verdict() != Verdict::Allow)))
}

struct Collect;

impl Checker for Collect {
    type Trace = Vec<Event>;
    type Report = Vec<Event>;

    fn open(&self, _: Option<Text>, _: usize) -> Vec<Event> {
        Vec::new()
    }

    fn feed(&self, trace: &mut Vec<Event>, event: Event) {
        trace.push(event);
    }

    fn close(&self, trace: Vec<Event>) -> Vec<Event> {
        trace
    }

    fn advance(&self, _: usize) {}
}

fn read_history(path: &Path) -> Result<Vec<Event>, String> {
    let file =
        File::open(path).map_err(|error| format!("cannot read `{}`: {error}", path.display()))?;
    let (mut traces, problems) = assay_traces::read(BufReader::new(file), &Collect);
    match (problems.first(), traces.len()) {
        (Some(problem), _) => Err(format!(
            "{}:{}: {}",
            path.display(),
            problem.line,
            problem.cause
        )),
        (None, 0 | 1) => Ok(traces.pop().unwrap_or_default()),
        (None, count) => Err(format!(
            "`{}` holds {count} conversations, and a call has the history of one",
            path.display()
        )),
    }
}

fn explain(tool: &str, decision: &Decision) -> String {
    let verdict = decision.verdict();
    let style = match verdict {
        Verdict::Allow => GOOD,
        Verdict::Deny => BAD,
        Verdict::Ask => DOUBTFUL,
    };
    let mut text = format!(
        "{} {}\n",
        paint(style, verdict.as_str()),
        paint(STRONG, tool)
    );
    for (list, mark) in [
        (&decision.violations, paint(BAD, "x")),
        (&decision.approvals, paint(DOUBTFUL, "?")),
        (&decision.warnings, paint(DOUBTFUL, "!")),
    ] {
        text.extend(list.iter().map(|it| {
            format!(
                "  {mark} {} {}\n",
                safe(it.describe()),
                paint(FAINT, format!("[{}]", it.rule))
            )
        }));
    }
    if decision.more_violations > 0 {
        text += &format!("  and {} more\n", decision.more_violations);
    }
    text.extend(
        remedy(decision.fix.as_ref(), &decision.next_calls)
            .map(|(label, detail)| format!("  {} {}\n", paint(ADVICE, label), safe(detail))),
    );
    text
}

/// What would work, as a label and its text.
pub(crate) fn remedy(fix: Option<&Fix>, next_calls: &[NextCall]) -> Option<(&'static str, String)> {
    let plan = || {
        next_calls
            .iter()
            .map(NextCall::describe)
            .collect::<Vec<_>>()
            .join(", then ")
    };
    match fix {
        Some(fix) if fix.needs_approval => Some(("fix, with approval:", fix.args.to_text())),
        Some(fix) => Some((
            if fix.lossless {
                "lossless fix:"
            } else {
                "fix:"
            },
            fix.args.to_text(),
        )),
        None => (!next_calls.is_empty()).then(|| ("call first:", plan())),
    }
}
