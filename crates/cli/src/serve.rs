//! `assay mcp-server` and `assay proxy`: from options to a running service.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use assay_engine::{Policy, json::Text};
use assay_mcp::{
    proxy::{ConversationSource, Options, Pins, Proxy},
    server::Server,
};
use assay_runtime::{
    enforcer::{Enforcer, Fixing, Settings},
    log::{self, Level},
    policy_files::{self, LivePolicy},
    store::{self, Memory, Realm, Store},
};

use crate::{
    Error,
    arguments::{self, Conversation, Fix, LogLevel, Serving},
    context,
    parent::Parent,
    tools,
};

impl Serving {
    fn start_log(&self) {
        log::start(match self.log_level {
            LogLevel::Off => Level::Off,
            LogLevel::Error => Level::Error,
            LogLevel::Info => Level::Info,
            LogLevel::Debug => Level::Debug,
        });
    }

    /// `None` for stdio.
    fn address(&self) -> Option<SocketAddr> {
        Some(SocketAddr::new(self.host, self.port?))
    }

    fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms.into())
    }
}

pub(crate) fn server(options: arguments::Server) -> Result<u8, Error> {
    options.serving.start_log();
    let server = Server {
        policy: LivePolicy::watch(options.params.at(&options.policy))?,
        timeout: options.serving.timeout(),
    };
    server.run(options.serving.address())?;
    Ok(0)
}

pub(crate) fn proxy(options: arguments::Proxy) -> Result<u8, Error> {
    options.serving.start_log();
    let location = options.params.at(&options.policy);
    let policy = if location.roots.is_empty() {
        policy_files::check_given(&location.parameters, &[])?;
        LivePolicy::default()
    } else {
        LivePolicy::watch(location)?
    };
    let source = conversation_source(options.conversation.as_ref())?;
    let pins = match &options.pin {
        Some(path) => Some(Pins::new(&tools::read(path, log::warn)?)),
        None => None,
    };
    context::check_distinct(&options.context)?;
    let settings = settings(&options);
    settings.check_applied_rules(&policy.get())?;
    let store = open_store(&options)?;
    let enforcer = Enforcer::new(settings, store, options.record.as_deref())?;

    let address = options.serving.address();
    if address.is_none() {
        warn_of_unshared_state(&options, &source, policy.get().has_global_limit());
    }
    for warning in context::missing_fields(&policy.get(), &options.context) {
        log::warn(&warning);
    }
    warn_of_message_readers(&policy.get());
    if let ConversationSource::Fixed(name) = &source {
        // A store that is down has logged that, and the first call joins in any case.
        let _ = enforcer.join(&policy.get(), name);
    }

    let own_options = Options {
        conversation_source: source,
        context: options.context,
        approval_timeout: options.approval_timeout,
        approve_with: options.approve_with,
        pins,
        tools_only: options.tools_only,
        may_have_replicas: address.is_some() && options.state.is_some(),
    };
    let proxy = Proxy::new(policy, enforcer, own_options);
    Ok(proxy.run(&options.target.endpoint(), address)?)
}

fn warn_of_message_readers(policy: &Policy) {
    let readers: Vec<_> = policy.message_readers().map(Text::as_str).collect();
    if !readers.is_empty() {
        log::warn(&format!(
            "these rules read the conversation's messages, which the proxy sees only if it shares \
             `--state` and `--conversation` with a host that does: {}",
            readers.join(", ")
        ));
    }
}

/// On stdio each client has a process of its own, so it takes two options to share anything.
fn warn_of_unshared_state(
    options: &arguments::Proxy,
    source: &ConversationSource,
    has_global_limit: bool,
) {
    let has_store = options.state.is_some();
    if has_global_limit && !has_store {
        log::warn(
            "a `scope: global` limit counts only this process's calls, and starts at zero with \
             each process; give `--state` to keep and share it",
        );
    }
    match source {
        ConversationSource::Fixed(_) if !has_store => log::warn(
            "without `--state`, no other process shares this conversation's history; give each \
             proxy the same `--state`",
        ),
        ConversationSource::Transport if has_store && !has_global_limit => log::warn(
            "without `--conversation`, history ends with this process and no other shares it; \
             give `--conversation parent` or `--conversation env:NAME`",
        ),
        _ => {}
    }
}

fn settings(options: &arguments::Proxy) -> Settings {
    Settings {
        fixing: match options.fix {
            Fix::Lossless => Fixing::Lossless,
            Fix::All => Fixing::All,
            Fix::None => Fixing::None,
        },
        applied_rules: options.apply.iter().map(Into::into).collect(),
        observe: options.observe,
        timeout: options.serving.timeout(),
        wait: options.wait,
        time_to_live: options.conversation_ttl,
    }
}

fn open_store(options: &arguments::Proxy) -> Result<Arc<dyn Store>, Error> {
    let Some(location) = &options.state else {
        return Ok(Arc::new(Memory::default()));
    };
    let realm = if options.observe {
        Realm::Observing
    } else {
        Realm::Enforcing
    };
    Ok(store::open(location, realm)?)
}

fn conversation_source(option: Option<&Conversation>) -> Result<ConversationSource, String> {
    Ok(match option {
        None => ConversationSource::Transport,
        Some(Conversation::Header(name)) => ConversationSource::Header(name.clone()),
        Some(Conversation::Meta(key)) => ConversationSource::Meta(key.clone()),
        Some(Conversation::Variable(name)) => ConversationSource::Fixed(name_in_variable(name)?),
        Some(Conversation::Parent) => ConversationSource::Fixed(name_of_parent()?),
    })
}

fn name_in_variable(variable: &str) -> Result<String, String> {
    match std::env::var(variable) {
        Ok(name) if ConversationSource::is_valid_name(&name) => Ok(name),
        _ => Err(format!(
            "`--conversation env:{variable}` needs {variable} to be set to a name: 1 to 1,024 \
             bytes of text without control characters"
        )),
    }
}

fn name_of_parent() -> Result<String, String> {
    let parent = Parent::find().map_err(|error| {
        format!(
            "`--conversation parent` cannot identify the process that started this one ({error}); \
             use `--conversation env:NAME`"
        )
    })?;
    if let Some(launcher) = parent.launcher() {
        log::warn(&format!(
            "`--conversation parent` names the conversation after `{launcher}`, which is probably \
             a launcher, so the client's other proxies will not share it; have the client start \
             `assay` itself, or use `--conversation env:NAME`"
        ));
    }
    Ok(parent.conversation())
}
