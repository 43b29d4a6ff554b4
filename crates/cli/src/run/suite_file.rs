//! The suite file. A mistake in its own keys makes it unusable; one in an assertion's schema, rules
//! or policy is only that assertion's error.

use std::{collections::HashSet, path::Path, time::Duration};

use assay_engine::{
    json::{Json, Text},
    yaml::{Diagnostics, Key, Node},
};
use assay_runtime::policy_files::{self, LoadError};

use super::{
    inputs::Pattern,
    suite::{Assertion, DEFAULT_TIMEOUT, Kind, OnError, Suite, Test},
};

const KINDS: [(&str, Kind); 4] = [
    ("tool_blocklist", Kind::ToolBlocklist),
    ("args_valid", Kind::ArgsValid),
    ("sequence_valid", Kind::SequenceValid),
    ("policy", Kind::Policy),
];

impl Kind {
    /// The keys that say what to check against, of which an assertion has at most one.
    fn sources(self) -> &'static [&'static str] {
        match self {
            Kind::ToolBlocklist => &["blocked"],
            Kind::ArgsValid => &["schema", "arguments", "policy", "server"],
            Kind::SequenceValid => &["rules", "policy"],
            Kind::Policy => &["policy"],
        }
    }
}

impl Suite {
    pub(super) fn read(path: &Path) -> Result<Suite, LoadError> {
        let source = policy_files::source(
            path,
            &path.file_name().unwrap_or_default().to_string_lossy(),
        )?;
        let mut reader = Reader {
            folder: path.parent().unwrap_or(Path::new("")),
            problems: Diagnostics::default(),
            ids: HashSet::new(),
        };
        let suite =
            Node::parse(&source, &mut reader.problems).map(|root| reader.suite(&root, path));
        suite
            .filter(|_| reader.problems.errors() == 0)
            .ok_or(LoadError::Invalid(reader.problems))
    }
}

struct Reader<'a> {
    folder: &'a Path,
    problems: Diagnostics,
    ids: HashSet<Text>,
}

impl Reader<'_> {
    fn suite(&mut self, root: &Node, path: &Path) -> Suite {
        let fields = self.problems.fields(
            root,
            &[
                "configVersion",
                "suite",
                "policy",
                "traces",
                "settings",
                "tests",
            ]
            .map(Key::named),
        );
        if let Some(version) = fields.get("configVersion") {
            self.problems.choice(version, &[("1", ())]);
        }
        let (mut on_error, mut timeout) = (OnError::Block, DEFAULT_TIMEOUT);
        if let Some(settings) = fields.get("settings") {
            self.problems
                .fields(settings, &["on_error", "timeout_ms"].map(Key::named));
            on_error = self.on_error(settings, on_error);
            timeout = settings
                .get("timeout_ms")
                .and_then(|node| self.milliseconds(node))
                .unwrap_or(timeout);
        }
        let tests = fields
            .require("tests", &mut self.problems)
            .map(Node::one_or_many)
            .unwrap_or_default();
        Suite {
            name: fields
                .get("suite")
                .and_then(|it| self.problems.text(it))
                .unwrap_or_else(|| {
                    path.file_stem()
                        .unwrap_or_default()
                        .to_string_lossy()
                        .into()
                }),
            folder: self.folder.to_owned(),
            policy: fields
                .get("policy")
                .and_then(|it| self.problems.text(it))
                .map(|it| self.folder.join(it.as_str())),
            traces: self
                .traces(root)
                .unwrap_or_else(|| vec![Pattern::new(self.folder, "traces")]),
            timeout,
            tests: tests
                .iter()
                .filter_map(|test| self.test(test, on_error))
                .collect(),
        }
    }

    fn milliseconds(&mut self, node: &Node) -> Option<Duration> {
        let count = node
            .scalar()
            .and_then(Json::as_number)
            .and_then(|it| it.as_str().parse::<u32>().ok())
            .filter(|it| *it > 0);
        count
            .map(|it| Duration::from_millis(it.into()))
            .or_else(|| {
                self.problems.fail(
                    &node.span,
                    "expected a whole number of milliseconds, above 0",
                )
            })
    }

    fn on_error(&mut self, owner: &Node, inherited: OnError) -> OnError {
        owner
            .get("on_error")
            .and_then(|it| {
                self.problems
                    .choice(it, &[("block", OnError::Block), ("allow", OnError::Allow)])
            })
            .unwrap_or(inherited)
    }

    fn traces(&mut self, owner: &Node) -> Option<Vec<Pattern>> {
        Some(
            self.problems
                .texts(owner.get("traces")?)
                .iter()
                .map(|it| Pattern::new(self.folder, it))
                .collect(),
        )
    }

    fn test(&mut self, node: &Node, inherited: OnError) -> Option<Test> {
        let fields = self.problems.fields(
            node,
            &[
                "id",
                "description",
                "tags",
                "on_error",
                "expect",
                "traces",
                "assertions",
            ]
            .map(Key::named),
        );
        let on_error = self.on_error(node, inherited);
        let written = fields
            .get("assertions")
            .map(Node::one_or_many)
            .unwrap_or_default();
        let mut assertions: Vec<_> = written
            .iter()
            .filter_map(|it| self.assertion(it, on_error))
            .collect();
        assertions.extend(
            written
                .is_empty()
                .then(|| Assertion::whole_policy(on_error)),
        );
        let tags = fields
            .get("tags")
            .map(|it| self.problems.texts(it))
            .unwrap_or_default();
        let expects_failure = fields
            .get("expect")
            .and_then(|it| self.problems.choice(it, &[("pass", false), ("fail", true)]))
            == Some(true);
        let written_id = fields.require("id", &mut self.problems)?;
        let id = self.problems.text(written_id)?;
        if !self.ids.insert(id.clone()) {
            self.problems
                .error(&written_id.span, format!("the id `{id}` is repeated"));
        }
        Some(Test {
            id,
            tags,
            expects_failure,
            traces: self.traces(node),
            assertions,
        })
    }

    fn assertion(&mut self, node: &Node, inherited: OnError) -> Option<Assertion> {
        let Some(written) = node.get("type") else {
            return self
                .problems
                .fail(&node.span, "an assertion is a map with a `type`");
        };
        let kind = self.problems.choice(written, &KINDS)?;
        let names = ["type", "on_error"]
            .iter()
            .chain(kind.sources())
            .chain((kind == Kind::ArgsValid).then_some(&"tool"));
        self.problems.fields(
            node,
            &names.map(|name| Key::named(name)).collect::<Vec<_>>(),
        );
        let mut sources = kind
            .sources()
            .iter()
            .filter_map(|key| Some((*key, node.get(key)?.clone())));
        let source = sources.next();
        if let Some(((first, _), (second, at))) = source.as_ref().zip(sources.next()) {
            self.problems.error(
                &at.span,
                format!("an assertion has `{first}` or `{second}`, not both"),
            );
        }
        Some(Assertion {
            kind,
            on_error: self.on_error(node, inherited),
            tool: node.get("tool").cloned(),
            source,
        })
    }
}
