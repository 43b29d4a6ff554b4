//! Failing closed: every way that a decision can go wrong ends in one of a few fixed payloads.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::{Duration, Instant},
};

use assay_engine::{Halt, Meter, json::Json, object};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(2);

/// The hints are fixed texts, so that no failure can carry a caller's value or an internal error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Timeout,
    InvalidRequest(&'static str),
    UnknownTool,
    Limit(&'static str),
    Internal,
}

impl Failure {
    pub const NO_HISTORY: Failure =
        Failure::InvalidRequest("`previous_calls` is required, since history bears on this call");
    pub const TOO_DEEP: Failure = Failure::Limit("a message may be nested at most 128 levels deep");
    pub const TOO_LARGE: Failure = Failure::Limit("a message may be at most 16 MiB");

    pub fn code(self) -> &'static str {
        if self == Failure::Timeout {
            "E_TIMEOUT"
        } else {
            "E_INTERNAL"
        }
    }

    pub fn status(self) -> u16 {
        match self {
            Failure::Timeout => 504,
            Failure::InvalidRequest(_) => 400,
            Failure::UnknownTool => 404,
            Failure::Limit(_) => 413,
            Failure::Internal => 500,
        }
    }

    pub fn payload(self) -> Json {
        let (reason, hint) = match self {
            Failure::Timeout => (None, None),
            Failure::InvalidRequest(hint) => (Some("invalid_request"), Some(hint)),
            Failure::UnknownTool => (
                Some("unknown_tool"),
                Some("`name` must be one of the tools in `tools/list`"),
            ),
            Failure::Limit(hint) => (Some("limit"), Some(hint)),
            Failure::Internal => (Some("internal"), None),
        };
        let message = if self == Failure::Timeout {
            "Tool execution timed out"
        } else {
            "Tool execution failed"
        };
        object! { "allowed" => false, "error" => object! { "code" => self.code(), "message" => message, "reason" => reason, "hint" => hint } }
    }
}

impl From<Halt> for Failure {
    fn from(halt: Halt) -> Failure {
        match halt {
            Halt::Deadline => Failure::Timeout,
            Halt::NoHistory => Failure::NO_HISTORY,
            Halt::Store => Failure::Internal,
        }
    }
}

/// Runs `work` with a meter for `deadline`, and turns a panic into a failure.
pub fn fail_closed<T>(
    deadline: Instant,
    work: impl FnOnce(&Meter) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let expired = || Instant::now() >= deadline;
    catch_unwind(AssertUnwindSafe(|| work(&Meter::new(&expired)))).unwrap_or(Err(Failure::Internal))
}

/// Lets tests make a debug build fail on demand. Release builds do not contain it.
#[cfg(debug_assertions)]
#[expect(clippy::panic, reason = "the panic is what is tested")]
pub fn inject(tool: &str, meter: &Meter) -> Result<(), Failure> {
    match tool
        .strip_prefix("fault:")
        .filter(|_| std::env::var_os("ASSAY_TEST_FAULTS").is_some())
    {
        Some("spin") => loop {
            meter.spend(1)?;
        },
        Some("stall") => std::thread::sleep(Duration::from_secs(60)),
        Some(text) => panic!("{text}"),
        None => {}
    }
    Ok(())
}

#[cfg(not(debug_assertions))]
pub fn inject(_: &str, _: &Meter) -> Result<(), Failure> {
    Ok(())
}
