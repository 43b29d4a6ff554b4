//! Failing closed: every way that a decision can go wrong ends in one of a few fixed payloads.
//!
//! Each payload says `allowed: false`, so a caller that reads only that field refuses the call.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::{Duration, Instant},
};

use assay_engine::{Halt, Meter, json::Json, object};

/// How long one decision may take, unless the host sets another limit.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(2);

/// Why a call could not be decided.
///
/// The hints are fixed texts, so that no failure can carry a caller's value or an internal error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The deadline passed.
    Timeout,
    /// The request is malformed, and the hint says how.
    InvalidRequest(&'static str),
    /// The request names none of Assay's own tools.
    UnknownTool,
    /// Something is too large, and the hint says what.
    Limit(&'static str),
    /// The store cannot be reached or read.
    Store,
    /// Assay itself failed.
    Internal,
}

impl Failure {
    /// A rule needs the earlier calls, and the request gave none.
    pub const NO_HISTORY: Failure =
        Failure::InvalidRequest("`previous_calls` is required, since history bears on this call");
    /// A message is nested too deeply to read.
    pub const TOO_DEEP: Failure = Failure::Limit("a message may be nested at most 128 levels deep");
    /// A message is too long to read.
    pub const TOO_LARGE: Failure = Failure::Limit("a message may be at most 16 MiB");

    /// The code that payloads and audit lines give.
    pub fn code(self) -> &'static str {
        if self == Failure::Timeout {
            "E_TIMEOUT"
        } else {
            "E_INTERNAL"
        }
    }

    /// The status for a host that answers over HTTP.
    pub fn status(self) -> u16 {
        match self {
            Failure::Timeout => 504,
            Failure::InvalidRequest(_) => 400,
            Failure::UnknownTool => 404,
            Failure::Limit(_) => 413,
            Failure::Store | Failure::Internal => 500,
        }
    }

    /// What the caller gets in place of a decision.
    pub fn payload(self) -> Json {
        let error = object! {
            "code" => self.code(),
            "message" => self.message(),
            "reason" => self.reason(),
            "hint" => self.hint(),
        };
        object! { "allowed" => false, "error" => error }
    }

    fn message(self) -> &'static str {
        if self == Failure::Timeout {
            "Tool execution timed out"
        } else {
            "Tool execution failed"
        }
    }

    /// Tells apart the failures that share the code `E_INTERNAL`.
    fn reason(self) -> Option<&'static str> {
        match self {
            Failure::Timeout => None,
            Failure::InvalidRequest(_) => Some("invalid_request"),
            Failure::UnknownTool => Some("unknown_tool"),
            Failure::Limit(_) => Some("limit"),
            Failure::Store | Failure::Internal => Some("internal"),
        }
    }

    /// What is wrong, where the code does not say.
    pub fn hint(self) -> Option<&'static str> {
        match self {
            Failure::InvalidRequest(hint) | Failure::Limit(hint) => Some(hint),
            Failure::UnknownTool => Some("`name` must be one of the tools in `tools/list`"),
            Failure::Store => Some("the store that keeps the history of calls is not available"),
            Failure::Timeout | Failure::Internal => None,
        }
    }
}

impl From<Halt> for Failure {
    fn from(halt: Halt) -> Failure {
        match halt {
            Halt::Deadline => Failure::Timeout,
            Halt::NoHistory => Failure::NO_HISTORY,
            Halt::Store => Failure::Store,
        }
    }
}

/// Runs `work` with a meter for `deadline`, and turns a panic into a failure.
pub fn fail_closed<T>(
    deadline: Instant,
    work: impl FnOnce(&Meter) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let expired = || Instant::now() >= deadline;
    match catch_unwind(AssertUnwindSafe(|| work(&Meter::new(&expired)))) {
        Ok(result) => result,
        Err(_panic) => Err(Failure::Internal),
    }
}

/// Lets tests make a debug build fail on demand.
///
/// If `ASSAY_TEST_FAULTS` is set, a call to `fault:spin` works until its deadline, one to
/// `fault:stall` sleeps through its deadline, and one to any other `fault:` tool panics.
#[cfg(debug_assertions)]
#[expect(clippy::panic, reason = "the panic is what is tested")]
pub fn inject(tool: &str, meter: &Meter) -> Result<(), Failure> {
    let Some(fault) = tool.strip_prefix("fault:") else {
        return Ok(());
    };
    if std::env::var_os("ASSAY_TEST_FAULTS").is_none() {
        return Ok(());
    }
    match fault {
        "spin" => loop {
            meter.spend(1)?;
        },
        "stall" => std::thread::sleep(Duration::from_secs(60)),
        message => panic!("{message}"),
    }
    Ok(())
}

/// Does nothing, since a release build cannot be made to fail on demand.
#[cfg(not(debug_assertions))]
pub fn inject(_: &str, _: &Meter) -> Result<(), Failure> {
    Ok(())
}
