//! A suite: tests, each of which holds some traces to some assertions, or has cases, or both.
//!
//! An assertion's schema or rules stay YAML here. They are loaded later, so that a mistake in them
//! is only that assertion's error.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use assay_engine::{GivenParameter, json::Text, yaml::Node};

use super::case::Case;
use crate::trace_inputs::Pattern;

/// The default of `timeout_ms`.
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// The default of `traces`.
pub(super) const DEFAULT_TRACES: &str = "traces";

/// The tests of a run, and the settings that they share.
pub(super) struct Suite {
    pub(super) name: Text,
    /// What its paths are relative to.
    pub(super) folder: PathBuf,
    /// Empty for the default, `policies/`.
    pub(super) policy: Vec<PathBuf>,
    pub(super) params: Vec<GivenParameter>,
    pub(super) traces: Vec<Pattern>,
    /// How long one assertion may take over one trace, or a server to list its tools.
    pub(super) timeout: Duration,
    pub(super) tests: Vec<Test>,
}

impl Suite {
    /// The whole policy as one test.
    pub(super) fn of_policy() -> Suite {
        Suite {
            name: "policy".into(),
            folder: PathBuf::new(),
            policy: Vec::new(),
            params: Vec::new(),
            traces: vec![Pattern::new(Path::new(""), DEFAULT_TRACES)],
            timeout: DEFAULT_TIMEOUT,
            tests: vec![Test::of_policy()],
        }
    }

    /// Where the suite's policy is, or would be by default.
    pub(super) fn policy_roots(&self) -> Vec<PathBuf> {
        if self.policy.is_empty() {
            return vec![self.folder.join("policies")];
        }
        self.policy.clone()
    }
}

/// Assertions and cases that pass or fail together.
pub(super) struct Test {
    pub(super) id: Text,
    pub(super) tags: Vec<Text>,
    /// `expect: fail`: every trace must have a violation.
    pub(super) expects_failure: bool,
    /// `None` for the suite's traces.
    pub(super) traces: Option<Vec<Pattern>>,
    /// Empty if the test has only cases, and so reads no trace.
    pub(super) assertions: Vec<Assertion>,
    pub(super) cases: Vec<Case>,
    /// That of its cases.
    pub(super) on_error: OnError,
}

impl Test {
    /// The test that the traces keep the whole policy.
    pub(super) fn of_policy() -> Test {
        Test {
            id: "policy".into(),
            tags: Vec::new(),
            expects_failure: false,
            traces: None,
            assertions: vec![Assertion::whole_policy(OnError::Block)],
            cases: Vec::new(),
            on_error: OnError::Block,
        }
    }

    /// Whether it reads the suite's traces, which the command line may replace.
    pub(super) fn reads_suite_traces(&self) -> bool {
        self.traces.is_none() && !self.assertions.is_empty()
    }

    /// Whether `--tag wanted` selects the test.
    pub(super) fn has_tag(&self, wanted: &str) -> bool {
        self.tags.iter().any(|tag| tag.as_str() == wanted)
    }
}

/// One thing that a test checks of its traces.
pub(super) struct Assertion {
    pub(super) kind: AssertionType,
    pub(super) on_error: OnError,
    /// The tools that an `args_valid` assertion is limited to.
    pub(super) tool: Option<Node>,
    /// `None` for the suite's policy.
    pub(super) criterion: Option<Criterion>,
}

impl Assertion {
    /// The assertion that the traces keep all of the suite's policy.
    pub(super) fn whole_policy(on_error: OnError) -> Assertion {
        Assertion {
            kind: AssertionType::Policy,
            on_error,
            tool: None,
            criterion: None,
        }
    }
}

/// The `type` of an assertion.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AssertionType {
    ToolBlocklist,
    ArgsValid,
    SequenceValid,
    Policy,
}

/// What an assertion checks against, as it is written.
pub(super) struct Criterion {
    /// Such as `schema`, `rules` or `server`.
    pub(super) key: &'static str,
    pub(super) value: Node,
}

/// What a check that cannot be carried out does to its test.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum OnError {
    /// The test has an error, which fails the run.
    Block,
    /// The test only has a warning.
    Allow,
}

impl OnError {
    /// The word that suites and reports use.
    pub(super) fn as_str(self) -> &'static str {
        match self {
            OnError::Block => "block",
            OnError::Allow => "allow",
        }
    }
}
