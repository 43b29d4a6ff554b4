//! `assay mcp-server` and `assay proxy`: from options to a running service.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use assay_mcp::{client::Endpoint, proxy::Proxy, server::Server};
use assay_runtime::{
    enforcer::{Enforcer, Fixing, Settings},
    log::{self, Level},
    policy_files::LivePolicy,
    store,
};

use crate::{
    Error,
    arguments::{self, Fix, LogLevel, Serving, Target},
};

impl Serving {
    /// Starts the log, and gives the address and the deadline.
    fn start(&self) -> (Option<SocketAddr>, Duration) {
        log::start(match self.log_level {
            LogLevel::Off => Level::Off,
            LogLevel::Error => Level::Error,
            LogLevel::Info => Level::Info,
            LogLevel::Debug => Level::Debug,
        });
        (
            self.port.map(|port| SocketAddr::new(self.host, port)),
            Duration::from_millis(self.timeout_ms.into()),
        )
    }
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

pub(crate) fn server(options: arguments::Server) -> Result<u8, Error> {
    let (address, timeout) = options.serving.start();
    Server {
        policy: LivePolicy::watch(options.policy)?,
        timeout,
    }
    .run(address)?;
    Ok(0)
}

pub(crate) fn proxy(options: arguments::Proxy) -> Result<u8, Error> {
    let (address, timeout) = options.serving.start();
    let policy = options
        .policy
        .map(LivePolicy::watch)
        .transpose()?
        .unwrap_or_default();
    let fixing = match options.fix {
        Fix::Lossless => Fixing::Lossless,
        Fix::All => Fixing::All,
        Fix::None => Fixing::None,
    };
    let settings = Settings {
        fixing,
        observe: options.observe,
        timeout,
        time_to_live: options.conversation_ttl,
    };
    let store = options
        .state
        .as_deref()
        .map_or_else(|| Ok(Arc::new(store::Memory::default()) as _), store::open)?;
    let enforcer = Enforcer::new(settings, store, options.record.as_deref())?;
    Ok(Proxy::new(
        policy,
        enforcer,
        options.conversation,
        options.approval_timeout,
    )
    .run(&options.target.endpoint(), address)?)
}
