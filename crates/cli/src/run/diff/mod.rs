//! `assay diff`: the recorded calls that two policies decide differently.
//!
//! It is a run of one test whose two assertions are the policies. So each file is read once, and a
//! call is judged just as `assay run` judges it.

mod changes;
mod text;

use std::{collections::BTreeSet, path::Path, sync::Arc};

use assay_engine::{Policy, Scope, json::Json, object};
use assay_runtime::policy_files::{self, LoadError};

use super::{
    grade,
    probe::Probe,
    schedule::{Schedule, ScheduledAssertion},
    settings::Settings,
    suite::{DEFAULT_TIMEOUT, OnError, Test},
    trace_files,
};
use crate::{
    ERROR_STATUS, Error,
    arguments::{self, Format},
    terminal,
    trace_inputs::{self, Pattern},
};

/// Prints the differences, and gives the exit status.
pub(crate) fn diff(options: &arguments::Diff) -> Result<u8, Error> {
    let assertions = load_both(options)?.map(|policy| {
        let probe = Probe::new(Arc::new(policy), Scope::Everything);
        ScheduledAssertion::new(Ok(probe), OnError::Block)
    });
    let traces = options.traces.iter();
    let traces = Vec::from_iter(traces.map(|text| Pattern::new(Path::new(""), text)));
    let test = Test::of_policy();
    let mut schedule = Schedule::default();
    schedule.add_test(&test, assertions.into(), None, &traces);
    let settings = Settings {
        // Judged one trace at a time, a change to a global limit would seem to make no difference.
        is_global: true,
        ..Settings::new(&options.replaying, DEFAULT_TIMEOUT)?
    };
    let files = trace_files::check_all(&schedule, &settings)?;

    for path in schedule.passed_over() {
        trace_inputs::warn_of_passed_over(path);
    }
    // A list that may lack a newly allowed call must not be taken for the whole.
    let results = grade::grade_all(&schedule, &files, &settings);
    let errors = results.iter().flat_map(|result| &result.errors);
    let messages = BTreeSet::from_iter(errors.map(|error| &error.message));
    if !messages.is_empty() {
        for message in messages {
            terminal::error(message);
        }
        return Ok(ERROR_STATUS);
    }

    let changes = changes::between(&files, &schedule);
    match options.format {
        Format::Text => terminal::print_styled(&text::render(&changes, &files))?,
        Format::Json => {
            let changes = Json::list(changes.iter().map(changes::Change::to_json));
            terminal::print(&format!("{}\n", object! { "changes" => changes }))?;
        }
    }
    Ok(u8::from(!changes.is_empty()))
}

/// The old policy and the new. A parameter that is given need be declared by only one of them.
fn load_both(options: &arguments::Diff) -> Result<[Policy; 2], LoadError> {
    let parameters = policy_files::parameters(options.params.given.clone());
    let load = |root: &Path| {
        let sources = policy_files::sources(&[root.to_owned()])?;
        Policy::load(&sources, &parameters).map_err(LoadError::Invalid)
    };
    let (old, new) = (load(&options.old)?, load(&options.new)?);
    terminal::diagnose(new.warnings());
    let declared = Vec::from_iter(old.parameter_names().chain(new.parameter_names()));
    policy_files::check_given(&parameters, &declared)?;
    Ok([old, new])
}
