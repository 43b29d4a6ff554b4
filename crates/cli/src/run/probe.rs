//! Turning each assertion into a policy and a scope, so that all go through the one evaluator.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use assay_engine::{
    Call, Meter, NoHistory, Policy, Scope,
    json::{Json, Text},
    yaml::Node,
};
use assay_mcp::client::{Endpoint, list_tools};
use assay_runtime::policy_files;

use super::{
    results::{CheckError, Code},
    suite::{Assertion, Kind, Suite},
};
use crate::terminal;

pub(super) struct Probe {
    pub(super) policy: Arc<Policy>,
    pub(super) scope: Scope,
    /// Only the calls that this policy blocks are judged.
    only: Option<Policy>,
    /// Where the policy has rules for other tools too, the assertion stands for them all under this name.
    pub(super) name: Option<Text>,
    /// The tools whose schemas a server gave and we cannot compile.
    pub(super) uncompiled: Vec<Text>,
}

impl Probe {
    pub(super) fn judges(&self, tool: &str) -> bool {
        self.only
            .as_ref()
            .is_none_or(|only| only.never_allows(tool))
    }
}

type Loaded = Result<Arc<Policy>, CheckError>;

/// Loads each policy and asks each server once.
pub(super) struct Preparer<'a> {
    suite: &'a Suite,
    policies: HashMap<PathBuf, Loaded>,
    servers: HashMap<Text, Result<Vec<Json>, CheckError>>,
}

fn unloadable(cause: impl ToString) -> CheckError {
    CheckError {
        code: Code::Policy,
        message: cause.to_string(),
    }
}

impl<'a> Preparer<'a> {
    pub(super) fn new(suite: &'a Suite) -> Self {
        Preparer {
            suite,
            policies: HashMap::new(),
            servers: HashMap::new(),
        }
    }

    pub(super) fn prepare(&mut self, assertion: &Assertion) -> Result<Probe, CheckError> {
        let scope = match assertion.kind {
            Kind::ArgsValid => Scope::ArgsAlone,
            Kind::SequenceValid => Scope::SequenceAlone,
            Kind::ToolBlocklist => Scope::NameAlone,
            Kind::Policy => Scope::Everything,
        };
        let whole = |policy| Probe {
            policy,
            scope,
            only: None,
            name: None,
            uncompiled: Vec::new(),
        };
        let tools: Vec<_> = assertion
            .tool
            .iter()
            .flat_map(Node::one_or_many)
            .map(|it| it.to_json().to_plain())
            .collect();
        let text = |node: &Node| {
            node.to_json()
                .as_text()
                .cloned()
                .ok_or_else(|| unloadable("`policy` and `server` take a path and a URL"))
        };
        let mut probe = match &assertion.source {
            None if assertion.kind == Kind::ToolBlocklist => {
                return Err(unloadable(
                    "`tool_blocklist` has no `blocked` to check against",
                ));
            }
            None => whole(self.load(&self.suite_policy())?),
            Some(("policy", path)) => {
                whole(self.load(&self.suite.folder.join(text(path)?.as_str()))?)
            }
            Some(("server", url)) => {
                let (policy, uncompiled) = Policy::of_server(&self.list(text(url)?)?);
                Probe {
                    scope: Scope::Args,
                    name: Some("args_valid".into()),
                    uncompiled,
                    ..whole(Arc::new(policy))
                }
            }
            Some(("blocked", node)) => {
                return Ok(whole(self.inline("blocklist", node.clone())?.into()));
            }
            Some(("rules", node)) => return Ok(whole(self.inline("rules", node.clone())?.into())),
            Some((key, node)) => {
                let entry = Node::map(&node.span, [(*key, node.clone())]);
                let keys = tools
                    .iter()
                    .map(Text::as_str)
                    .chain(tools.is_empty().then_some("*"));
                return Ok(whole(
                    self.inline(
                        "tools",
                        Node::map(&node.span, keys.map(|tool| (tool, entry.clone()))),
                    )?
                    .into(),
                ));
            }
        };
        if probe.name.is_none() {
            has_something_to_check(&probe, &tools)?;
        }
        if let Some(tool) = &assertion.tool {
            (probe.only, probe.name) = (
                Some(self.inline("blocklist", tool.clone())?),
                Some(format!("args_valid:{}", tools.join(",")).into()),
            );
        }
        Ok(probe)
    }

    fn suite_policy(&self) -> PathBuf {
        self.suite
            .policy
            .clone()
            .unwrap_or_else(|| self.suite.folder.join("policies"))
    }

    fn load(&mut self, path: &Path) -> Loaded {
        let load = || {
            let policy = policy_files::load(path).map_err(unloadable)?;
            terminal::diagnose(policy.warnings());
            Ok(Arc::new(policy))
        };
        self.policies
            .entry(path.to_owned())
            .or_insert_with(load)
            .clone()
    }

    /// A policy of one key, with the groups and `failed_when` of the suite's policy where it could need them.
    fn inline(&mut self, key: &str, value: Node) -> Result<Policy, CheckError> {
        let path = self.suite_policy();
        let is_needed = key == "rules" || value.to_json().to_text().contains("\"@");
        let has_policy = self.suite.policy.is_some() || path.exists();
        let setting = if is_needed && has_policy {
            policy_files::sources(&path).map_err(unloadable)?
        } else {
            Vec::new()
        };
        let policy = Policy::load_within(&Node::map(&value.span.clone(), [(key, value)]), &setting)
            .map_err(unloadable)?;
        terminal::diagnose(policy.warnings());
        Ok(policy)
    }

    fn list(&mut self, url: Text) -> Result<Vec<Json>, CheckError> {
        let list = |url: &Text| {
            list_tools(
                &Endpoint::Url {
                    url: url.to_string(),
                    token: None,
                },
                self.suite.timeout,
            )
            .map_err(|error| CheckError {
                code: Code::Server,
                message: format!(
                    "cannot list the tools of {}: {error}",
                    url.split('?').next().unwrap_or_default()
                ),
            })
        };
        self.servers.entry(url).or_insert_with_key(list).clone()
    }
}

fn has_something_to_check(probe: &Probe, tools: &[Text]) -> Result<(), CheckError> {
    let has_no_rule = |tool: &&Text| {
        let decision = probe.policy.decide(
            &Call {
                tool: (*tool).clone(),
                args: None,
                time: None,
            },
            probe.scope,
            &NoHistory,
            &Meter::unlimited(),
        );
        !tool.contains(['*', '@'])
            && decision.is_ok_and(|it| it.lacks_args.is_none() && it.applied.is_empty())
    };
    match (
        tools.iter().find(has_no_rule),
        probe.policy.rules_covered(probe.scope).next(),
    ) {
        (Some(tool), _) => Err(unloadable(format!(
            "the policy has no schema or check for `{tool}`"
        ))),
        (None, None) => Err(unloadable(
            "the policy has no rule of the kind that this assertion checks",
        )),
        (None, Some(_)) => Ok(()),
    }
}
