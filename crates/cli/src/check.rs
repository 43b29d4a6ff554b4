//! `assay check`: one call, decided and explained.

use std::{path::Path, time::Instant};

use assay_engine::{
    Call, Decision, Fix, NextCall, Scope, Verdict,
    json::{Json, Text},
};
use assay_runtime::{
    DEFAULT_TIMEOUT, fail_closed,
    replay::{NoListener, Replay},
    resolve_links,
};
use assay_traces::Event;

use crate::{
    ERROR_STATUS, Error, arguments, context, subagents,
    terminal::{self, ADVICE, BAD, DOUBTFUL, FAINT, GOOD, STRONG, paint, safe},
    trace_inputs::{self, Collect},
};

/// Gives the exit status.
pub(crate) fn check(options: &arguments::Check) -> Result<u8, Error> {
    let policy = options.params.at(&options.policy).load()?;
    let args = Json::parse(options.args_json.as_bytes())
        .map_err(|error| format!("the arguments cannot be read: {error}"))?;
    if !matches!(args, Json::Object(_) | Json::String(_)) {
        return Err("the arguments must be a JSON object".to_owned().into());
    }
    for warning in context::ignored_fields(&policy, &options.context) {
        terminal::warning(&warning);
    }
    let history = match &options.history {
        Some(path) => read_history(path)?,
        None => Vec::new(),
    };
    let call = Call {
        time: Some(jiff::Timestamp::now()),
        context: context::fixed(&options.context)?.map(|given| policy.context_from_text(&given)),
        cwd: options.cwd.as_deref().map(absolute_folder).transpose()?,
        ..Call::new(options.tool.as_str().into(), Some(args))
    };
    let decided = fail_closed(Instant::now() + DEFAULT_TIMEOUT, |meter| {
        let mut replay =
            Replay::new(&policy, Scope::Everything, None).with_context(call.context.clone());
        for event in &history {
            replay.feed(event, meter, &mut NoListener)?;
        }
        meter.lend_links(resolve_links);
        replay.decide_next(&call, meter)
    });

    let (payload, status) = match &decided {
        Ok(decision) => (
            decision.payload(Scope::Everything, call.args.as_ref()),
            u8::from(decision.verdict() != Verdict::Allow),
        ),
        Err(failure) => (failure.payload(), ERROR_STATUS),
    };
    if options.json {
        terminal::print(&format!("{payload}\n"))?;
    } else if let Ok(decision) = &decided {
        terminal::print_styled(&explain(&call.tool, decision))?;
    } else {
        terminal::error(&format!("the call could not be decided: {payload}"));
    }
    Ok(status)
}

fn absolute_folder(folder: &Path) -> Result<Text, String> {
    match std::path::absolute(folder).as_deref().map(Path::to_str) {
        Ok(Some(absolute)) => Ok(absolute.into()),
        _ => Err(format!(
            "`{}` is no folder that `--cwd` can take",
            folder.display()
        )),
    }
}

fn read_history(path: &Path) -> Result<Vec<Event>, String> {
    let name = path.display();
    let input = subagents::gather(vec![path.to_owned()]).pop();
    let (mut traces, problems) =
        trace_inputs::read(&input.ok_or("no history was given".to_owned())?, &Collect)?;
    if let Some(problem) = problems.first() {
        return Err(format!("{name}:{}: {}", problem.line, problem.cause));
    }
    let count = traces.len();
    if count > 1 {
        return Err(format!(
            "`{name}` holds {count} conversations, and a call has the history of one"
        ));
    }
    Ok(traces.pop().map(|trace| trace.events).unwrap_or_default())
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
    for (violations, mark) in [
        (&decision.violations, paint(BAD, "x")),
        (&decision.approvals, paint(DOUBTFUL, "?")),
        (&decision.warnings, paint(DOUBTFUL, "!")),
    ] {
        for violation in violations {
            let rule = paint(FAINT, format!("[{}]", violation.rule));
            text += &format!("  {mark} {} {rule}\n", safe(violation.describe()));
        }
    }
    if decision.more_violations > 0 {
        text += &format!("  and {} more\n", decision.more_violations);
    }
    if let Some((label, detail)) = remedy(decision.fix.as_ref(), &decision.next_calls) {
        text += &format!("  {} {}\n", paint(ADVICE, label), safe(detail));
    }
    if let Some(seconds) = decision.retry_after() {
        let label = paint(ADVICE, "retry after:");
        text += &format!("  {label} {}\n", terminal::counted(seconds, "second"));
    }
    text
}

/// What would work, as a label and its text.
pub(crate) fn remedy(fix: Option<&Fix>, next_calls: &[NextCall]) -> Option<(&'static str, String)> {
    if let Some(fix) = fix {
        let label = if fix.needs_approval {
            "fix, with approval:"
        } else if fix.is_lossless() {
            "lossless fix:"
        } else {
            "fix:"
        };
        return Some((label, fix.args.to_text()));
    }
    if next_calls.is_empty() {
        return None;
    }
    let plan: Vec<_> = next_calls.iter().map(NextCall::describe).collect();
    Some(("call first:", plan.join(", then ")))
}
