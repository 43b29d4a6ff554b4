use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use assay_engine::{json::Text, yaml::Node};

use super::inputs::Pattern;

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum OnError {
    Block,
    Allow,
}

impl OnError {
    pub(super) fn as_str(self) -> &'static str {
        if self == OnError::Block {
            "block"
        } else {
            "allow"
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    ToolBlocklist,
    ArgsValid,
    SequenceValid,
    Policy,
}

pub(super) struct Suite {
    pub(super) name: Text,
    /// What its paths are relative to.
    pub(super) folder: PathBuf,
    /// `None` for the default, `policies/`.
    pub(super) policy: Option<PathBuf>,
    pub(super) traces: Vec<Pattern>,
    pub(super) timeout: Duration,
    pub(super) tests: Vec<Test>,
}

pub(super) struct Test {
    pub(super) id: Text,
    pub(super) tags: Vec<Text>,
    pub(super) expects_failure: bool,
    pub(super) traces: Option<Vec<Pattern>>,
    pub(super) assertions: Vec<Assertion>,
}

pub(super) struct Assertion {
    pub(super) kind: Kind,
    pub(super) on_error: OnError,
    pub(super) tool: Option<Node>,
    /// What it checks against, by its key. `None` for the suite's policy.
    pub(super) source: Option<(&'static str, Node)>,
}

impl Assertion {
    pub(super) fn whole_policy(on_error: OnError) -> Assertion {
        Assertion {
            kind: Kind::Policy,
            on_error,
            tool: None,
            source: None,
        }
    }
}

impl Suite {
    /// The whole policy as one test.
    pub(super) fn of_policy() -> Suite {
        let test = Test {
            id: "policy".into(),
            tags: Vec::new(),
            expects_failure: false,
            traces: None,
            assertions: vec![Assertion::whole_policy(OnError::Block)],
        };
        let traces = vec![Pattern::new(Path::new(""), "traces")];
        Suite {
            name: "policy".into(),
            folder: PathBuf::new(),
            policy: None,
            traces,
            timeout: DEFAULT_TIMEOUT,
            tests: vec![test],
        }
    }
}
