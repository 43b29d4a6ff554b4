//! Whatever the proxy forwards, a second parser finds no blocked call in it. Every reply is JSON.
#![no_main]

use std::sync::{Arc, LazyLock};

use assay_mcp::{
    proxy::{ConversationSource, Options, Proxy},
    server::Server,
};
use assay_runtime::{
    DEFAULT_TIMEOUT as TIMEOUT,
    enforcer::{Enforcer, Fixing, Settings},
    policy_files::{LivePolicy, Location},
    store::Memory,
};

static POLICY: LazyLock<LivePolicy> = LazyLock::new(|| {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/support/policies");
    LivePolicy::watch(Location {
        roots: vec![root.into()],
        parameters: Default::default(),
    })
    .ok()
    .unwrap()
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let settings = Settings {
        applied_rules: Vec::new(),
        fixing: Fixing::All,
        observe: false,
        timeout: TIMEOUT,
        wait: TIMEOUT,
        time_to_live: TIMEOUT,
    };
    let enforcer = Enforcer::new(settings, Arc::new(Memory::default()), None).unwrap();
    let server = Server {
        policy: POLICY.clone(),
        timeout: TIMEOUT,
    };
    let options = Options {
        conversation_source: ConversationSource::Transport,
        context: Vec::new(),
        approval_timeout: TIMEOUT,
        approve_with: None,
        pins: None,
        tools_only: false,
        may_have_replicas: false,
    };
    let forwarded = Proxy::new(POLICY.clone(), enforcer, options).forwarded(input);
    for message in forwarded
        .iter()
        .filter_map(|line| serde_json::from_slice::<serde_json::Value>(line).ok())
    {
        assert!(message["method"] != "tools/call" || message["params"]["name"] != "drop_table");
    }
    for reply in input
        .split(|byte| *byte == b'\n')
        .filter_map(|line| server.reply_to(line))
    {
        assert!(assay_engine::json::Json::parse_within(&reply, 256).is_ok());
    }
});
