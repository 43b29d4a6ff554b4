//! Turning each assertion into a probe: a policy and a scope.
//!
//! Every type of assertion thus goes through the one evaluator, and means in a suite just what the
//! same rules mean live.

use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};

use assay_engine::{
    Call, Meter, NoHistory, Parameters, Policy, Scope,
    json::{Json, Text},
    yaml::Node,
};
use assay_mcp::client::{Endpoint, list_tools};
use assay_runtime::policy_files::{self, LoadError};

use super::{
    check_error::{CheckError, Code},
    suite::{Assertion, AssertionType, Criterion, Suite},
};
use crate::terminal;

/// An assertion in the form that the engine can judge calls by.
pub(super) struct Probe {
    pub(super) policy: Arc<Policy>,
    pub(super) scope: Scope,
    /// The assertion's `tool` as a blocklist, so that it takes globs and groups as a policy does.
    /// Only the calls that it blocks are judged.
    tool_filter: Option<Policy>,
    /// If set, `not_exercised` lists this name in place of the policy's rules, most of which are
    /// for tools that the assertion is not about.
    pub(super) name: Option<Text>,
    /// The tools whose schemas a server gave and that do not compile.
    pub(super) uncompiled: Vec<Text>,
}

impl Probe {
    pub(super) fn new(policy: Arc<Policy>, scope: Scope) -> Probe {
        Probe {
            policy,
            scope,
            tool_filter: None,
            name: None,
            uncompiled: Vec::new(),
        }
    }

    /// Whether the assertion is about calls to `tool`.
    pub(super) fn judges(&self, tool: &str) -> bool {
        self.tool_filter
            .as_ref()
            .is_none_or(|filter| filter.never_allows(tool))
    }

    /// Refuses an assertion that could never fail, since that is most likely a mistake.
    fn require_rules(&self, tools: &[Text]) -> Result<(), CheckError> {
        for tool in tools {
            let is_pattern = tool.contains(['*', '@']);
            if !is_pattern && self.has_no_rule_for(tool) {
                let message = format!("the policy has no schema or check for `{tool}`");
                return Err(policy_error(message));
            }
        }
        if self.policy.rules_covered(self.scope).next().is_none() {
            let message = "the policy has no rule of the kind that this assertion checks";
            return Err(policy_error(message));
        }
        Ok(())
    }

    /// Decides a call without arguments, and sees whether any rule takes notice of it.
    fn has_no_rule_for(&self, tool: &Text) -> bool {
        let call = Call::new(tool.clone(), None);
        self.policy
            .decide(&call, self.scope, &NoHistory, &Meter::unlimited())
            .is_ok_and(|decision| decision.lacks_args.is_none() && decision.applied.is_empty())
    }
}

/// Makes the probes of a suite. It loads each policy and asks each server only once.
pub(super) struct Preparer<'a> {
    suite: &'a Suite,
    parameters: Parameters,
    /// By their roots.
    policies: HashMap<Vec<PathBuf>, Result<Arc<Policy>, CheckError>>,
    /// The tools of each server, by its URL.
    servers: HashMap<Text, Result<Vec<Json>, CheckError>>,
}

impl<'a> Preparer<'a> {
    /// A preparer that has loaded nothing yet.
    pub(super) fn new(suite: &'a Suite) -> Self {
        Preparer {
            suite,
            parameters: policy_files::parameters(suite.params.clone()),
            policies: HashMap::new(),
            servers: HashMap::new(),
        }
    }

    /// Fails if a parameter is given that none of the run's policies declares.
    pub(super) fn check_parameters(mut self) -> Result<(), LoadError> {
        if self.parameters.given.is_empty() {
            return Ok(());
        }
        // Assertions with rules of their own use its parameters too.
        if self.has_suite_policy() && self.load(self.suite.policy_roots()).is_err() {
            return Ok(());
        }
        let mut declared = Vec::new();
        for policy in self.policies.values() {
            match policy {
                Ok(policy) => declared.extend(policy.parameter_names()),
                // That is its assertions' error, and nobody knows what it declares.
                Err(_) => return Ok(()),
            }
        }
        policy_files::check_given(&self.parameters, &declared)
    }

    /// The probe for an assertion, or why the assertion cannot be checked.
    pub(super) fn prepare(&mut self, assertion: &Assertion) -> Result<Probe, CheckError> {
        let Some(Criterion { key, value }) = &assertion.criterion else {
            if assertion.kind == AssertionType::ToolBlocklist {
                let message = "`tool_blocklist` has no `blocked` to check against";
                return Err(policy_error(message));
            }
            return self.probe_of_files(self.suite.policy_roots(), assertion);
        };
        let inline_policy = match *key {
            "policy" => {
                let path = self.suite.folder.join(path_or_url(value)?.as_str());
                return self.probe_of_files(vec![path], assertion);
            }
            "server" => return self.probe_of_server(path_or_url(value)?, assertion),
            "blocked" => self.load_inline("blocklist", value.clone())?,
            "rules" => self.load_inline("rules", value.clone())?,
            // `schema` and `arguments` are keys of a tool in a policy too.
            _ => self.load_inline("tools", tools_section(assertion, key, value))?,
        };
        Ok(Probe::new(Arc::new(inline_policy), scope_of(assertion)))
    }

    fn has_suite_policy(&self) -> bool {
        !self.suite.policy.is_empty() || self.suite.policy_roots().iter().all(|root| root.exists())
    }

    fn load(&mut self, roots: Vec<PathBuf>) -> Result<Arc<Policy>, CheckError> {
        let policy = self.policies.entry(roots);
        policy
            .or_insert_with_key(|roots| load_policy(roots, &self.parameters))
            .clone()
    }

    fn probe_of_files(
        &mut self,
        roots: Vec<PathBuf>,
        assertion: &Assertion,
    ) -> Result<Probe, CheckError> {
        let probe = Probe::new(self.load(roots)?, scope_of(assertion));
        probe.require_rules(&tool_names(assertion))?;
        self.limit_to_tools(probe, assertion)
    }

    fn probe_of_server(&mut self, url: Text, assertion: &Assertion) -> Result<Probe, CheckError> {
        let tools = self
            .servers
            .entry(url)
            .or_insert_with_key(|url| ask_server(url, self.suite.timeout))
            .clone()?;
        let (policy, uncompiled) = Policy::of_server(&tools);
        if !uncompiled.parts.is_empty() {
            let parts = uncompiled.parts.join(", ");
            terminal::warning(&format!(
                "these parts of the server's schemas cannot be compiled, and are not checked: {parts}"
            ));
        }
        let probe = Probe {
            name: Some("args_valid".into()),
            uncompiled: uncompiled.tools,
            // This scope judges names too, since a tool that the server lacks is a violation.
            ..Probe::new(Arc::new(policy), Scope::Args)
        };
        self.limit_to_tools(probe, assertion)
    }

    /// Applies the assertion's `tool`, if it has one.
    fn limit_to_tools(&self, mut probe: Probe, assertion: &Assertion) -> Result<Probe, CheckError> {
        if let Some(tool) = &assertion.tool {
            probe.tool_filter = Some(self.load_inline("blocklist", tool.clone())?);
            probe.name = Some(format!("args_valid:{}", tool_names(assertion).join(",")).into());
        }
        Ok(probe)
    }

    /// Loads a policy whose only key is `key`.
    ///
    /// It may use the names and `failed_when` of the suite's policy. That is read only where it
    /// could be needed, so that a mistake in it does not spoil unrelated assertions.
    fn load_inline(&self, key: &str, value: Node) -> Result<Policy, CheckError> {
        let needs_suite_policy = key == "rules" || may_use_names(&value);
        let suite_sources = if needs_suite_policy && self.has_suite_policy() {
            policy_files::sources(&self.suite.policy_roots()).map_err(policy_error)?
        } else {
            Vec::new()
        };
        let span = value.span.clone();
        let root = Node::map(&span, [(key, value)]);
        let policy =
            Policy::load_within(&root, &suite_sources, &self.parameters).map_err(policy_error)?;
        terminal::diagnose(policy.warnings());
        Ok(policy)
    }
}

fn scope_of(assertion: &Assertion) -> Scope {
    match assertion.kind {
        AssertionType::ArgsValid => Scope::ArgsAlone,
        AssertionType::SequenceValid => Scope::SequenceAlone,
        AssertionType::ToolBlocklist => Scope::NameAlone,
        AssertionType::Policy => Scope::Everything,
    }
}

/// The names, globs and groups in the assertion's `tool`.
fn tool_names(assertion: &Assertion) -> Vec<Text> {
    let Some(tool) = &assertion.tool else {
        return Vec::new();
    };
    let names = tool.one_or_many().iter();
    names.map(|name| name.to_json().to_plain()).collect()
}

/// A policy's `tools`, giving `key: value` to the assertion's tools, or to all if it names none.
fn tools_section(assertion: &Assertion, key: &str, value: &Node) -> Node {
    let mut tools = tool_names(assertion);
    if tools.is_empty() {
        tools.push("*".into());
    }
    let entry = Node::map(&value.span, [(key, value.clone())]);
    let entries = tools.iter().map(|tool| (tool.as_str(), entry.clone()));
    Node::map(&value.span, entries)
}

/// Whether some text in `node` may name a group or a parameter.
fn may_use_names(node: &Node) -> bool {
    let text = node.to_json().to_text();
    text.contains("\"@") || text.contains("${")
}

fn path_or_url(node: &Node) -> Result<Text, CheckError> {
    match node.to_json().as_text() {
        Some(text) => Ok(text.clone()),
        None => Err(policy_error("`policy` and `server` take a path and a URL")),
    }
}

fn load_policy(roots: &[PathBuf], parameters: &Parameters) -> Result<Arc<Policy>, CheckError> {
    let sources = policy_files::sources(roots).map_err(policy_error)?;
    let policy = Policy::load(&sources, parameters).map_err(policy_error)?;
    terminal::diagnose(policy.warnings());
    Ok(Arc::new(policy))
}

fn ask_server(url: &str, timeout: Duration) -> Result<Vec<Json>, CheckError> {
    let endpoint = Endpoint::Url {
        url: url.to_owned(),
        token: None,
    };
    list_tools(&endpoint, timeout).map_err(|error| {
        // A query may hold a secret, and reports are shared.
        let without_query = url.split('?').next().unwrap_or_default();
        let message = format!("cannot list the tools of {without_query}: {error}");
        CheckError::new(Code::Server, message)
    })
}

fn policy_error(cause: impl ToString) -> CheckError {
    CheckError::new(Code::Policy, cause.to_string())
}
