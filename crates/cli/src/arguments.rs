//! The command line.

use std::{
    ffi::OsString,
    net::{IpAddr, Ipv4Addr},
    path::PathBuf,
    time::Duration,
};

use assay_engine::GivenParameter;
use assay_mcp::client::Endpoint;
use assay_runtime::policy_files::{self, Location};
use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::context;

/// A policy engine for the tool calls of AI agents that also says what would work.
#[derive(Parser)]
#[command(name = "assay", version, propagate_version = true)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Serve the policy as MCP tools that an agent asks before it acts
    #[command(display_name = "assay")]
    McpServer(Server),
    /// Enforce the policy in front of an MCP server
    Proxy(Proxy),
    /// Guard a coding agent. Without a subcommand, answer the one event on stdin
    Hook(Hook),
    /// Decide one call. Exit status: 0 allowed, 1 not allowed, 2 error
    Check(Check),
    /// Load a policy and report its mistakes. Exit status: 0 sound, 2 not
    Validate(Validate),
    /// Check recorded traces. Exit status: 0 passed, 1 failed, 2 unusable suite
    Run(Run),
    /// List the recorded calls that two policies decide differently. Exit status: 0 none, 1 some, 2 error
    Diff(Diff),
    /// Print traces of any format as a native trace. Exit status: 0 all read, 2 not
    Convert(Convert),
    /// Write a first policy from a live server's tools, or from recorded traces
    Init(Init),
    /// Print a live server's tools, for `proxy --pin` and `validate --tools`
    Tools(Tools),
    /// Print the JSON Schema of a policy file, for editors
    Schema,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args, Clone, Default)]
pub(crate) struct Params {
    /// A value for one of the policy's `params`
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = parameter)]
    pub(crate) given: Vec<GivenParameter>,
}

impl Params {
    /// The policy at `roots`, with these values.
    pub(crate) fn at(&self, roots: &[PathBuf]) -> Location {
        Location {
            roots: roots.to_vec(),
            parameters: policy_files::parameters(self.given.clone()),
        }
    }
}

#[derive(Args)]
pub(crate) struct Serving {
    /// Serve HTTP on this port in place of stdio; 0 takes a free one
    #[arg(long, value_name = "N")]
    pub(crate) port: Option<u16>,
    /// The address to listen on. Any but loopback needs a token in ASSAY_TOKEN
    #[arg(
        long,
        value_name = "ADDR",
        default_value = "127.0.0.1",
        requires = "port"
    )]
    #[arg(value_parser = host)]
    pub(crate) host: IpAddr,
    /// What goes to stderr. Audit lines are `info`
    #[arg(long, value_name = "LEVEL", default_value = "info", ignore_case = true)]
    pub(crate) log_level: LogLevel,
    /// The deadline for one decision
    #[arg(long, value_name = "N", default_value_t = 2000)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) timeout_ms: u32,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum LogLevel {
    Off,
    #[value(alias = "warn")]
    Error,
    Info,
    #[value(alias = "trace")]
    Debug,
}

#[derive(Args)]
pub(crate) struct Server {
    /// A policy file, or a folder of them. Several make one policy
    #[arg(long, value_name = "PATH", required = true)]
    pub(crate) policy: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) params: Params,
    #[command(flatten)]
    pub(crate) serving: Serving,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub(crate) struct Target {
    /// The server's Streamable HTTP endpoint. ASSAY_UPSTREAM_TOKEN is sent to it as a bearer token
    #[arg(long, value_name = "URL")]
    pub(crate) upstream: Option<String>,
    /// The command that starts the server on stdio
    #[arg(last = true, value_name = "COMMAND")]
    pub(crate) command: Vec<OsString>,
}

impl Target {
    pub(crate) fn endpoint(self) -> Endpoint {
        match self.upstream {
            Some(url) => Endpoint::Url {
                url,
                token: std::env::var("ASSAY_UPSTREAM_TOKEN").ok(),
            },
            None => Endpoint::Command(self.command),
        }
    }
}

#[derive(Args)]
pub(crate) struct Proxy {
    /// A policy file, or a folder of them. Without one, calls are only repaired
    #[arg(long, value_name = "PATH")]
    pub(crate) policy: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) params: Params,
    /// Which fixes are applied; the rest are only suggested
    #[arg(long, default_value = "lossless")]
    pub(crate) fix: Fix,
    /// Also apply a fix whose changes of meaning all come from rules with these ids
    #[arg(long, value_name = "RULE")]
    pub(crate) apply: Vec<String>,
    /// Decide, log and record, but forward every call as it was sent
    #[arg(long)]
    pub(crate) observe: bool,
    /// Append every call and its outcome to a trace
    #[arg(long, value_name = "FILE")]
    pub(crate) record: Option<PathBuf>,
    /// What names the conversation: header:NAME, meta:KEY, env:NAME or parent
    #[arg(long, value_name = "SOURCE", value_parser = conversation)]
    pub(crate) conversation: Option<Conversation>,
    /// A field of the context, from header:H, env:VAR, meta:KEY or text:VALUE
    #[arg(long, value_name = "NAME=SOURCE", value_parser = context::parse)]
    pub(crate) context: Vec<context::Field>,
    /// Forget a conversation that is idle this long; never less than the longest window
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = duration)]
    pub(crate) conversation_ttl: Duration,
    /// Keep history in SQLite or Redis, in place of memory
    #[arg(long, value_name = "FILE|redis://…")]
    pub(crate) state: Option<String>,
    /// How long a call may wait for running calls that it depends on; 0 refuses it at once
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration_or_zero)]
    pub(crate) wait: Duration,
    /// How long a person has to answer a request for approval, and how long a no stands
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = duration)]
    pub(crate) approval_timeout: Duration,
    /// Ask for approval through this shell command. It gets the call on stdin; status 0 is a yes
    #[arg(long, value_name = "COMMAND", value_parser = shell_command)]
    pub(crate) approve_with: Option<String>,
    /// Hide and refuse every tool that is not as this file from `assay tools` has it
    #[arg(long, value_name = "FILE")]
    pub(crate) pin: Option<PathBuf>,
    /// Refuse resources and prompts, and do not advertise them
    #[arg(long)]
    pub(crate) tools_only: bool,
    #[command(flatten)]
    pub(crate) serving: Serving,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Clone)]
pub(crate) enum Conversation {
    Header(String),
    Meta(String),
    Variable(String),
    Parent,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Fix {
    Lossless,
    All,
    None,
}

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Hook {
    #[command(subcommand)]
    pub(crate) command: Option<HookCommand>,
    #[command(flatten)]
    pub(crate) options: HookOptions,
}

#[derive(Subcommand)]
pub(crate) enum HookCommand {
    /// Register the hook, and write a starter policy if there is none
    Install(Registration),
    /// Take the hook out of the agents' settings. The policy stays
    Uninstall(Registration),
    /// Say what is installed, trusted and loaded, and list the latest refusals
    Status,
}

#[derive(Args)]
pub(crate) struct Registration {
    /// [default: each one that is found]
    #[arg(value_name = "AGENT")]
    pub(crate) agents: Vec<AgentName>,
    /// For all of this user's projects, in place of the one in the working folder
    #[arg(long)]
    pub(crate) user: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum AgentName {
    Claude,
    Codex,
    Gemini,
}

#[derive(Args, Clone, Default)]
pub(crate) struct HookOptions {
    /// A policy file or folder [default: .assay/ of the project, and assay/ in the user's configuration]
    #[arg(long, value_name = "PATH")]
    pub(crate) policy: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) params: Params,
    /// A field of the context
    #[arg(long, value_name = "NAME=text:VALUE", value_parser = context::parse_fixed)]
    pub(crate) context: Vec<context::Field>,
    /// The SQLite file for history [default: assay/hook.db in the user's state folder]
    #[arg(long, value_name = "FILE")]
    pub(crate) state: Option<PathBuf>,
    /// Append every call and its outcome to a trace
    #[arg(long, value_name = "FILE")]
    pub(crate) record: Option<PathBuf>,
    /// Decide and record, but refuse nothing
    #[arg(long)]
    pub(crate) observe: bool,
}

#[derive(Args)]
pub(crate) struct Check {
    /// A policy file, or a folder of them. Several make one policy
    #[arg(long, value_name = "PATH", required = true)]
    pub(crate) policy: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) params: Params,
    /// The tool's name
    pub(crate) tool: String,
    /// The call's arguments, as a JSON object
    pub(crate) args_json: String,
    /// The calls made so far: a list like `previous_calls`, or one trace in any known format
    #[arg(long, value_name = "FILE")]
    pub(crate) history: Option<PathBuf>,
    /// A field of the context, for calls that have no `context` of their own
    #[arg(long, value_name = "NAME=text:VALUE", value_parser = context::parse_fixed)]
    pub(crate) context: Vec<context::Field>,
    /// The folder in which the call's shell line or file tool starts
    #[arg(long, value_name = "FOLDER")]
    pub(crate) cwd: Option<PathBuf>,
    /// Print the answer of `assay_policy_decide`
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct Validate {
    /// A policy file, or a folder of them
    #[arg(value_name = "PATH", required_unless_present_any = ["tools", "policy"])]
    pub(crate) paths: Vec<PathBuf>,
    /// The same as PATH. Several make one policy
    #[arg(long, value_name = "PATH")]
    pub(crate) policy: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) params: Params,
    /// Files from `assay tools`. Together they must have every tool and argument that the policy names
    #[arg(long, value_name = "FILE", num_args = 1..)]
    pub(crate) tools: Vec<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Replaying {
    /// The time of calls that have none recorded, in RFC 3339
    #[arg(long, value_name = "TIME")]
    pub(crate) now: Option<jiff::Timestamp>,
    /// A field of the context, for calls that have no `context` of their own
    #[arg(long, value_name = "NAME=text:VALUE", value_parser = context::parse_fixed)]
    pub(crate) context: Vec<context::Field>,
    /// Judge calls as a proxy in front of these tools would, from a file that `assay tools` wrote
    #[arg(long, value_name = "FILE")]
    pub(crate) tools: Vec<PathBuf>,
    /// Judge `scope: global` limits over all traces of a test, in order of time
    #[arg(long)]
    pub(crate) global: bool,
}

#[derive(Args)]
pub(crate) struct Run {
    /// The suite [default: assay.yaml, unless --policy is given]
    #[arg(long, value_name = "SUITE")]
    pub(crate) config: Option<PathBuf>,
    /// The policy. Without --config it is one test, with the id `policy`
    #[arg(long, value_name = "PATH")]
    pub(crate) policy: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) params: Params,
    /// Files, folders, globs or `-`, in place of the suite's traces
    #[arg(value_name = "TRACE")]
    pub(crate) traces: Vec<String>,
    /// Run only the tests that have one of these tags
    #[arg(long = "tag", value_name = "TAG")]
    pub(crate) tags: Vec<String>,
    /// Also fail on a warning, or on a rule that had no call to judge in any test
    #[arg(long)]
    pub(crate) strict: bool,
    #[command(flatten)]
    pub(crate) replaying: Replaying,
    /// Fail only for violations that this file does not know
    #[arg(long, value_name = "FILE")]
    pub(crate) baseline: Option<PathBuf>,
    /// Note today's violations in this file, for --baseline
    #[arg(long, value_name = "FILE")]
    pub(crate) write_baseline: Option<PathBuf>,
    /// What goes to stdout
    #[arg(long, default_value = "text")]
    pub(crate) format: Format,
    /// Also write a JUnit report
    #[arg(long, value_name = "FILE")]
    pub(crate) junit: Option<PathBuf>,
    /// Also write a SARIF 2.1.0 report
    #[arg(long, value_name = "FILE")]
    pub(crate) sarif: Option<PathBuf>,
    /// Also write a self-contained HTML report
    #[arg(long, value_name = "FILE")]
    pub(crate) html: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Diff {
    /// The policy as it was: a file, or a folder of them
    pub(crate) old: PathBuf,
    /// The policy as it will be
    pub(crate) new: PathBuf,
    /// Files, folders, globs or `-`
    #[arg(value_name = "TRACE", required = true)]
    pub(crate) traces: Vec<String>,
    #[command(flatten)]
    pub(crate) params: Params,
    #[command(flatten)]
    pub(crate) replaying: Replaying,
    /// What goes to stdout
    #[arg(long, default_value = "text")]
    pub(crate) format: Format,
}

#[derive(Args)]
pub(crate) struct Convert {
    /// Files, folders, globs or `-`
    #[arg(value_name = "TRACE", required = true)]
    pub(crate) traces: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

#[derive(Args)]
pub(crate) struct Init {
    /// Learn a draft from these recorded runs: files, folders, globs or `-`
    #[arg(long, value_name = "TRACE", num_args = 1.., group = "Target")]
    pub(crate) traces: Vec<String>,
    /// Write to this new file in place of stdout
    #[arg(long, value_name = "FILE")]
    pub(crate) out: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
pub(crate) struct Tools {
    /// Write to this file in place of stdout
    #[arg(long, value_name = "FILE")]
    pub(crate) out: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) target: Target,
}

fn host(text: &str) -> Result<IpAddr, &'static str> {
    if text == "localhost" {
        return Ok(Ipv4Addr::LOCALHOST.into());
    }
    text.parse().map_err(|_| "expected an IP address")
}

fn parameter(text: &str) -> Result<GivenParameter, &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok(GivenParameter {
            name: name.into(),
            value: value.into(),
            folder: PathBuf::new(),
        }),
        _ => Err("expected NAME=VALUE"),
    }
}

/// An empty command, as an unset variable leaves it, would succeed and so approve everything.
fn shell_command(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() {
        return Err("expected a command");
    }
    Ok(text.to_owned())
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    assay_engine::parse_duration(text).ok_or("expected a duration, such as 90s, 15m or 24h")
}

fn duration_or_zero(text: &str) -> Result<Duration, &'static str> {
    match text {
        "0" | "0s" | "0ms" => Ok(Duration::ZERO),
        _ => duration(text),
    }
}

fn conversation(text: &str) -> Result<Conversation, &'static str> {
    const EXPECTED: &str = "expected header:NAME, meta:KEY, env:NAME or parent";
    if text == "parent" {
        return Ok(Conversation::Parent);
    }
    match text.split_once(':') {
        Some((_, "")) => Err(EXPECTED),
        Some(("header", name)) => Ok(Conversation::Header(name.to_ascii_lowercase())),
        Some(("meta", key)) => Ok(Conversation::Meta(key.to_owned())),
        Some(("env", name)) => Ok(Conversation::Variable(name.to_owned())),
        _ => Err(EXPECTED),
    }
}
