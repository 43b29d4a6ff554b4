//! One conversation, as a process with an enforcer of its own sees it.

use std::{sync::Arc, time::Instant};

use assay_engine::{Message, Outcome, Policy, Role, json::Json, yaml::Source};
use assay_runtime::{
    Failure,
    enforcer::{Approval, CallId, Enforcer, Fixing, Next, Place, Request, Settings},
    store::Store,
};

use crate::LONG;

pub(crate) struct Agent {
    enforcer: Enforcer,
    policy: Arc<Policy>,
}

pub(crate) fn json(text: &str) -> Json {
    Json::parse(text.as_bytes()).unwrap()
}

impl Agent {
    pub(crate) fn new(store: &Arc<dyn Store>, policy: &str) -> Agent {
        let settings = Settings {
            applied_rules: Vec::new(),
            fixing: Fixing::None,
            observe: false,
            timeout: LONG,
            wait: LONG,
            time_to_live: LONG,
        };
        let policy = match Policy::load(&[Source::new("p", "p", policy)], &Default::default()) {
            Ok(policy) => Arc::new(policy),
            Err(errors) => panic!("{errors}"),
        };
        Agent {
            enforcer: Enforcer::new(settings, store.clone(), None).unwrap(),
            policy,
        }
    }

    pub(crate) fn join(&self) {
        self.enforcer.join(&self.policy, "chat").unwrap();
    }

    /// Tells the conversation what the user has said.
    pub(crate) fn hear(&self, text: &str) {
        let message = Message {
            role: Role::User,
            text: text.into(),
        };
        self.enforcer
            .note(&self.policy, "chat", &[(message, None)])
            .unwrap();
    }

    pub(crate) fn admit(
        &self,
        tool: &str,
        args: &str,
        place: Option<Place>,
    ) -> Result<Next, Failure> {
        let request = Request {
            context: None,
            conversation: Some("chat".into()),
            tool: tool.into(),
            args: json(args),
            approval: Approval::NotAsked,
            defaults: Json::Null,
            bar: None,
            cwd: None,
            announcement: None,
            may_wait: true,
        };
        let started = Instant::now();
        let admission = self
            .enforcer
            .admit(&self.policy, &request, None, started, place)?;
        Ok(admission.next)
    }

    /// Starts a call that must be allowed.
    pub(crate) fn start(&self, tool: &str, args: &str) -> CallId {
        match self.admit(tool, args, None) {
            Ok(Next::Run(running)) => running.id,
            _ => panic!("{tool} {args} does not run"),
        }
    }

    pub(crate) fn finish(&self, id: CallId, outcome: Outcome) {
        self.enforcer.finish(&self.policy, id, outcome);
    }

    /// Makes a call that returns its arguments. False if it does not run.
    pub(crate) fn runs(&self, tool: &str, args: &str) -> bool {
        let Next::Run(running) = self.admit(tool, args, None).unwrap() else {
            return false;
        };
        self.finish(running.id, Outcome::Returned(Some(json(args))));
        true
    }
}
