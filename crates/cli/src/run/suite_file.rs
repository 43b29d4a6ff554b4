//! Reading a suite from its YAML file.
//!
//! A mistake in the suite's own keys makes it unusable. Reading goes on after one, with a default
//! in its place, so that all mistakes are reported together.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::Duration,
};

use assay_engine::{
    GivenParameter,
    json::{Json, Text},
    yaml::{Diagnostics, Key, Node},
};
use assay_runtime::policy_files::{self, LoadError};

use super::{
    case::Case,
    case_reader::read_case,
    suite::{
        Assertion, AssertionType, Criterion, DEFAULT_TIMEOUT, DEFAULT_TRACES, OnError, Suite, Test,
    },
};

use crate::trace_inputs::Pattern;

const SUITE_KEYS: [&str; 7] = [
    "configVersion",
    "suite",
    "policy",
    "params",
    "traces",
    "settings",
    "tests",
];
const SETTINGS_KEYS: [&str; 2] = ["on_error", "timeout_ms"];
const TEST_KEYS: [&str; 8] = [
    "id",
    "description",
    "tags",
    "on_error",
    "expect",
    "traces",
    "assertions",
    "cases",
];

const ASSERTION_TYPES: [(&str, AssertionType); 4] = [
    ("tool_blocklist", AssertionType::ToolBlocklist),
    ("args_valid", AssertionType::ArgsValid),
    ("sequence_valid", AssertionType::SequenceValid),
    ("policy", AssertionType::Policy),
];

/// The keys that say what to check against, of which an assertion has at most one.
fn criterion_keys(kind: AssertionType) -> &'static [&'static str] {
    match kind {
        AssertionType::ToolBlocklist => &["blocked"],
        AssertionType::ArgsValid => &["schema", "arguments", "policy", "server"],
        AssertionType::SequenceValid => &["rules", "policy"],
        AssertionType::Policy => &["policy"],
    }
}

fn assertion_keys(kind: AssertionType) -> Vec<Key> {
    let mut names = vec!["type", "on_error"];
    names.extend(criterion_keys(kind));
    if kind == AssertionType::ArgsValid {
        names.push("tool");
    }
    names.into_iter().map(Key::named).collect()
}

/// Reads the suite at `path`.
pub(super) fn read(path: &Path) -> Result<Suite, LoadError> {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let source = policy_files::source(path, &file_name)?;
    let mut problems = Diagnostics::default();
    let Some(root) = Node::parse(&source, &mut problems) else {
        return Err(LoadError::Invalid(problems));
    };
    let mut reader = SuiteReader {
        folder: path.parent().unwrap_or(Path::new("")),
        problems,
        test_ids: HashSet::new(),
    };
    let default_name = path.file_stem().unwrap_or_default().to_string_lossy();
    let suite = reader.suite(&root, &default_name);
    if reader.problems.errors() > 0 {
        return Err(LoadError::Invalid(reader.problems));
    }
    Ok(suite)
}

struct SuiteReader<'a> {
    folder: &'a Path,
    problems: Diagnostics,
    test_ids: HashSet<Text>,
}

impl SuiteReader<'_> {
    fn suite(&mut self, root: &Node, default_name: &str) -> Suite {
        let fields = self.problems.fields(root, &SUITE_KEYS.map(Key::named));
        if let Some(version) = fields.get("configVersion") {
            self.problems.choice(version, &[("1", ())]);
        }
        let name = fields
            .get("suite")
            .and_then(|node| self.problems.text(node));
        let policy = self.policy(root);
        let traces = self.traces(root);

        let mut on_error = OnError::Block;
        let mut timeout = None;
        if let Some(settings) = fields.get("settings") {
            self.problems
                .fields(settings, &SETTINGS_KEYS.map(Key::named));
            on_error = self.on_error(settings, on_error);
            timeout = self.timeout(settings);
        }

        let mut tests = Vec::new();
        if let Some(written) = fields.require("tests", &mut self.problems) {
            for node in written.one_or_many() {
                if let Some(test) = self.test(node, on_error) {
                    tests.push(test);
                }
            }
        }
        Suite {
            name: name.unwrap_or_else(|| default_name.into()),
            folder: self.folder.to_owned(),
            policy,
            params: self.params(root),
            traces: traces.unwrap_or_else(|| vec![Pattern::new(self.folder, DEFAULT_TRACES)]),
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
            tests,
        }
    }

    fn policy(&mut self, root: &Node) -> Vec<PathBuf> {
        let Some(node) = root.get("policy") else {
            return Vec::new();
        };
        if node.one_or_many().is_empty() {
            self.problems.error(&node.span, "expected a path");
        }
        let paths = self.problems.texts(node);
        paths
            .iter()
            .map(|path| self.folder.join(path.as_str()))
            .collect()
    }

    fn params(&mut self, root: &Node) -> Vec<GivenParameter> {
        let Some(node) = root.get("params") else {
            return Vec::new();
        };
        let values = node.to_json();
        if values.as_object().is_none() {
            self.problems
                .error(&node.span, "expected a map of names and values");
        }
        let given = values.members().iter().map(|(name, value)| GivenParameter {
            name: name.clone(),
            value: value.clone(),
            folder: self.folder.to_owned(),
        });
        given.collect()
    }

    fn timeout(&mut self, settings: &Node) -> Option<Duration> {
        let node = settings.get("timeout_ms")?;
        if let Some(number) = node.scalar().and_then(Json::as_number)
            && let Ok(milliseconds) = number.as_str().parse::<u32>()
            && milliseconds > 0
        {
            return Some(Duration::from_millis(milliseconds.into()));
        }
        let message = "expected a whole number of milliseconds, above 0";
        self.problems.fail(&node.span, message)
    }

    fn on_error(&mut self, owner: &Node, inherited: OnError) -> OnError {
        let Some(node) = owner.get("on_error") else {
            return inherited;
        };
        let choices = [("block", OnError::Block), ("allow", OnError::Allow)];
        self.problems.choice(node, &choices).unwrap_or(inherited)
    }

    fn traces(&mut self, owner: &Node) -> Option<Vec<Pattern>> {
        let texts = self.problems.texts(owner.get("traces")?);
        let patterns = texts.iter().map(|text| Pattern::new(self.folder, text));
        Some(patterns.collect())
    }

    fn test(&mut self, node: &Node, inherited: OnError) -> Option<Test> {
        let fields = self.problems.fields(node, &TEST_KEYS.map(Key::named));
        let on_error = self.on_error(node, inherited);
        let has = |key| fields.get(key).is_some();
        let reads_traces = !has("cases") || has("traces") || has("assertions");
        let mut assertions = Vec::new();
        if reads_traces {
            assertions = self.assertions(fields.get("assertions"), on_error);
        } else if let Some(expect) = fields.get("expect") {
            self.problems
                .error(
                    &expect.span,
                    "this `expect` is about traces, and the test has none",
                )
                .help("each case has an `expect` of its own");
        }
        let cases = self.cases(fields.get("cases"));
        let tags = match fields.get("tags") {
            Some(tags) => self.problems.texts(tags),
            None => Vec::new(),
        };
        let expects_failure = fields
            .get("expect")
            .and_then(|expect| {
                self.problems
                    .choice(expect, &[("pass", false), ("fail", true)])
            })
            .unwrap_or(false);
        let id = fields.require("id", &mut self.problems)?;
        Some(Test {
            id: self.test_id(id)?,
            tags,
            expects_failure,
            traces: self.traces(node),
            assertions,
            cases,
            on_error,
        })
    }

    fn cases(&mut self, list: Option<&Node>) -> Vec<Case> {
        let Some(list) = list else {
            return Vec::new();
        };
        let written = list.one_or_many();
        if written.is_empty() {
            self.problems
                .error(&list.span, "expected at least one case");
        }
        let cases = written.iter();
        cases
            .filter_map(|case| read_case(case, &mut self.problems))
            .collect()
    }

    fn test_id(&mut self, node: &Node) -> Option<Text> {
        let id = self.problems.text(node)?;
        if !self.test_ids.insert(id.clone()) {
            let message = format!("the id `{id}` is repeated");
            self.problems.error(&node.span, message);
        }
        Some(id)
    }

    /// A test that lists no assertions checks the whole policy.
    fn assertions(&mut self, list: Option<&Node>, on_error: OnError) -> Vec<Assertion> {
        let written = list.map(Node::one_or_many).unwrap_or_default();
        if written.is_empty() {
            return vec![Assertion::whole_policy(on_error)];
        }
        written
            .iter()
            .filter_map(|node| self.assertion(node, on_error))
            .collect()
    }

    fn assertion(&mut self, node: &Node, inherited: OnError) -> Option<Assertion> {
        let Some(written_type) = node.get("type") else {
            let message = "an assertion is a map with a `type`";
            return self.problems.fail(&node.span, message);
        };
        let kind = self.problems.choice(written_type, &ASSERTION_TYPES)?;
        self.problems.fields(node, &assertion_keys(kind));
        Some(Assertion {
            kind,
            criterion: self.criterion(node, kind),
            on_error: self.on_error(node, inherited),
            tool: node.get("tool").cloned(),
        })
    }

    fn criterion(&mut self, assertion: &Node, kind: AssertionType) -> Option<Criterion> {
        let mut written = criterion_keys(kind).iter().filter_map(|&key| {
            let value = assertion.get(key)?.clone();
            Some(Criterion { key, value })
        });
        let first = written.next()?;
        if let Some(second) = written.next() {
            let message = format!(
                "an assertion has `{}` or `{}`, not both",
                first.key, second.key
            );
            self.problems.error(&second.value.span, message);
        }
        Some(first)
    }
}
