//! What a host tells the enforcer, and what it is told back.

use std::time::Duration;

use assay_engine::{
    Call, Decision, Notice, Policy, Scope, Verdict, closest,
    json::{Json, Text},
};
use jiff::Timestamp;

use super::queue::Place;

/// Which fixes are applied. The rest are only suggested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fixing {
    None,
    Lossless,
    All,
}

/// How an enforcer treats every call.
#[derive(Clone)]
pub struct Settings {
    pub fixing: Fixing,
    /// A fix is also applied if all its changes of meaning are for these rules.
    pub applied_rules: Vec<Text>,
    /// Decide and record, but let every call run as it was sent.
    pub observe: bool,
    /// The deadline for one decision.
    pub timeout: Duration,
    /// How long a call may wait for running calls. It is outside the deadline.
    pub wait: Duration,
    /// How long an idle conversation is kept.
    pub time_to_live: Duration,
}

impl Settings {
    /// The default of [`Settings::wait`].
    pub const DEFAULT_WAIT: Duration = Duration::from_secs(30);

    /// Whether a fix is applied that changes the meaning for `lossy_rules`.
    pub(super) fn applies_fix(&self, lossy_rules: &[Text]) -> bool {
        let is_applied = |rule| self.applied_rules.contains(rule);
        match self.fixing {
            _ if self.observe => false,
            Fixing::All => true,
            Fixing::None if lossy_rules.is_empty() => false,
            Fixing::None | Fixing::Lossless => lossy_rules.iter().all(is_applied),
        }
    }

    /// Fails if `policy` lacks one of the applied rules, whose fixes would then silently stay out.
    pub fn check_applied_rules(&self, policy: &Policy) -> Result<(), String> {
        for rule in &self.applied_rules {
            if !policy.rule_ids().any(|id| id == rule) {
                let mut message =
                    format!("the policy has no rule `{rule}` whose fix could be applied");
                if let Some(meant) = closest(rule, policy.rule_ids().map(Text::as_str)) {
                    message += &format!("; did you mean `{meant}`?");
                }
                return Err(message);
            }
        }
        Ok(())
    }
}

/// A call that an agent wants to make.
#[derive(Clone)]
pub struct Request {
    pub conversation: Option<Text>,
    pub tool: Text,
    pub args: Json,
    /// Who is asking, as the host knows it.
    pub context: Option<Json>,
    /// The folder in which its relative paths start, if the host knows one.
    pub cwd: Option<Text>,
    pub approval: Approval,
    /// What the tool takes for an argument that a fix leaves out, where that is known.
    pub defaults: Json,
    /// Whether the host can hold the call while others run.
    pub may_wait: bool,
    /// Set if the host refuses the tool for a reason of its own.
    pub bar: Option<Bar>,
    /// Set if the agent runs the call itself. Then no process holds it, and it ends by
    /// [`super::Enforcer::report`].
    pub announcement: Option<Announcement>,
}

/// An agent's word that it is about to run a call.
#[derive(Clone)]
pub struct Announcement {
    pub notice: Notice,
    /// Without a report, the call ends as unknown after this long, or else when its turn does.
    pub patience: Option<Duration>,
}

impl Request {
    /// A call about which nobody has been asked, and that may wait.
    pub fn new(conversation: Option<Text>, tool: Text, args: Json) -> Request {
        Request {
            conversation,
            tool,
            args,
            context: None,
            cwd: None,
            approval: Approval::NotAsked,
            defaults: Json::Null,
            may_wait: true,
            bar: None,
            announcement: None,
        }
    }

    /// The call as it is made now, with these `args`.
    pub fn call_now(&self, args: &Json) -> Call {
        self.call(args, Timestamp::now())
    }

    /// The same at this `time`.
    pub(super) fn call(&self, args: &Json, time: Timestamp) -> Call {
        Call {
            time: Some(time),
            context: self.context.clone(),
            cwd: self.cwd.clone(),
            ..Call::new(self.tool.clone(), Some(args.clone()))
        }
    }
}

/// Why a host refuses a tool, whatever the policy says.
#[derive(Clone, Copy)]
pub struct Bar {
    /// The name that the refusal is reported under.
    pub rule: &'static str,
    pub message: &'static str,
}

/// What a person has said about a call.
#[derive(Clone, PartialEq)]
pub enum Approval {
    NotAsked,
    /// For exactly these arguments.
    Granted(Json),
    Denied,
    /// The agent will ask where the verdict calls for it, and run the call only after a yes.
    LeftToAgent,
    /// There is nobody to ask.
    Unavailable,
}

/// The enforcer's answer to a [`Request`].
pub struct Admission {
    /// On the call as it was sent, or as the server's own schema repaired it.
    pub decision: Decision,
    /// On the call with `args`.
    pub verdict: Verdict,
    /// The arguments that run, or would.
    pub args: Json,
    pub is_fixed: bool,
    pub next: Next,
}

impl Admission {
    /// The keys in which the arguments that run differ from those that were `sent`.
    pub fn fixed_fields(&self, sent: &Json) -> Vec<Text> {
        if !self.is_fixed || !matches!(self.next, Next::Run(_)) {
            return Vec::new();
        }
        let members = sent.members().iter().chain(self.args.members());
        let keys = members.map(|(key, _)| key.clone());
        keys.filter(|key| sent.get(key) != self.args.get(key))
            .collect()
    }

    /// The decision as a caller who `sent` these arguments is told it.
    pub fn payload(&self, sent: &Json) -> Json {
        let payload = self.decision.payload(Scope::Everything, Some(sent));
        match (&self.next, self.decision.verdict()) {
            // The person said no, or said yes to other arguments.
            (Next::Refuse, Verdict::Allow) => payload
                .with("allowed", false.into())
                .with("decision", "deny".into()),
            _ => payload,
        }
    }
}

/// What the host must do with a call.
pub enum Next {
    /// Run it, and then finish it.
    Run(Running),
    Refuse,
    /// Ask a person this, and then admit the call again with their answer.
    Ask(Text),
    /// Hold it until the place says so, and then admit it again with that place.
    Wait(Place),
}

/// Names an open call to any process that shares its store.
#[derive(Clone)]
pub struct CallId {
    pub conversation: Option<Text>,
    pub id: Text,
}

/// A call that has been admitted.
#[derive(Clone)]
pub struct Running {
    pub id: CallId,
    /// Some rule cares how it ends.
    pub is_watched: bool,
    /// A rule or the recording will look at its result.
    pub needs_result: bool,
}

/// Says what a fix changed, for the model that made the call.
pub fn describe_fix(sent: &Json, fixed: &Json) -> String {
    const MAX_CHANGES: usize = 20;
    const MAX_VALUE_BYTES: usize = 200;
    let shown = |value: &Json| {
        if value.size(MAX_VALUE_BYTES) > MAX_VALUE_BYTES {
            "a long value".to_owned()
        } else {
            value.to_text()
        }
    };
    let mut changes = Vec::new();
    if sent.as_str().is_some() {
        changes.push("the text was read as an object".to_owned());
    }
    for (key, new) in fixed.members() {
        match sent.get(key) {
            Some(old) if old == new => {}
            Some(old) => changes.push(format!(
                "`{key}` was changed from {} to {}",
                shown(old),
                shown(new)
            )),
            None => changes.push(format!("`{key}` was set to {}", shown(new))),
        }
    }
    for (key, _) in sent.members() {
        if fixed.get(key).is_none() {
            changes.push(format!("`{key}` was left out"));
        }
    }
    changes.truncate(MAX_CHANGES);
    format!(
        "Assay corrected the arguments before the call ran: {}.",
        changes.join("; ")
    )
}
