//! One suite for every store.
#![allow(
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test fails by panicking"
)]

use std::{
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    sync::Arc,
    thread::sleep,
    time::{Duration, Instant},
};

use assay_engine::{Cell, CellKey, Cells, CellsMut, Outcome, Policy, json::Json, yaml::Source};
use assay_runtime::{
    Failure,
    enforcer::{Approval, Enforcer, Fixing, Next, Request, Running, Settings},
    store::{self, Access, Memory, Store},
};

const LONG: Duration = Duration::from_secs(60);

fn access(conversation: Option<&str>, time_to_live: Duration) -> Access<'_> {
    Access {
        conversation,
        time_to_live,
        deadline: Instant::now() + LONG,
    }
}

/// Adds one to a counter, and gives its new value.
fn count(store: &dyn Store, access: &Access, global: bool) -> Result<i64, Failure> {
    let (mut key, mut new) = (CellKey::note("it's \"a\" key; é"), 0);
    key.global = global;
    store.transact(access, &mut |cells| {
        new = 1 + cells
            .get(&key)?
            .and_then(Cell::into_note)
            .map_or(0, |it| it.as_number().unwrap().as_i64().unwrap());
        cells.put(key.clone(), Some(Cell::from_note(new.into())));
        Ok(())
    })?;
    Ok(new)
}

struct Agent(Enforcer, Arc<Policy>, &'static str);

impl Agent {
    fn new(store: &Arc<dyn Store>, conversation: &'static str, policy: &str) -> Agent {
        let settings = Settings {
            fixing: Fixing::None,
            observe: false,
            timeout: LONG,
            time_to_live: LONG,
        };
        let policy = Policy::load(&[Source::new("p", "p", policy)])
            .unwrap_or_else(|errors| panic!("{errors}"));
        Agent(
            Enforcer::new(settings, store.clone(), None).unwrap(),
            Arc::new(policy),
            conversation,
        )
    }

    fn start(&self, tool: &str, args: &str) -> Option<Running> {
        let args = Json::parse(args.as_bytes()).unwrap();
        let request = Request {
            conversation: Some(self.2.into()),
            tool: tool.into(),
            args,
            approval: Approval::NotAsked,
            defaults: Json::Null,
        };
        if let Next::Run(running) = self
            .0
            .admit(&self.1, &request, None, Instant::now())
            .unwrap()
            .next
        {
            Some(running)
        } else {
            None
        }
    }

    fn runs(&self, tool: &str, args: &str) -> bool {
        self.start(tool, args)
            .map(|running| {
                self.0.settle(
                    running,
                    Outcome::Returned(Some(Json::parse(args.as_bytes()).unwrap())),
                )
            })
            .is_some()
    }
}

fn suite(store: Arc<dyn Store>) {
    let add = |conversation, time_to_live, global| {
        count(&*store, &access(conversation, time_to_live), global)
    };

    // Conversations are apart, and global cells are shared.
    assert_eq!(
        [
            add(Some("a"), LONG, false),
            add(Some("a"), LONG, false),
            add(Some("b'; --"), LONG, false)
        ],
        [Ok(1), Ok(2), Ok(1)]
    );
    assert_eq!(
        [add(Some("a"), LONG, true), add(None, LONG, true)],
        [Ok(1), Ok(2)]
    );
    assert_eq!(add(None, LONG, false), Err(Failure::NO_HISTORY));

    // Work that fails leaves nothing behind.
    let failed = store.transact(&access(Some("a"), LONG), &mut |cells| {
        cells.put(CellKey::note("it's \"a\" key; é"), None);
        Err(Failure::Timeout)
    });
    assert_eq!(
        (failed, add(Some("a"), LONG, false)),
        (Err(Failure::Timeout), Ok(3))
    );

    // No update is lost.
    std::thread::scope(|threads| {
        for name in ["c", "d", "e", "f"] {
            threads
                .spawn(move || (0..50).for_each(|_| assert!(add(Some(name), LONG, true).is_ok())));
        }
    });
    assert_eq!(add(None, LONG, true), Ok(203));

    // An idle conversation ends, and global counts outlive it.
    let brief = Duration::from_millis(20);
    assert_eq!(
        [add(Some("g"), brief, true), add(Some("h"), brief, false)],
        [Ok(204), Ok(1)]
    );
    sleep(3 * brief);
    assert_eq!(
        [add(Some("g"), LONG, true), add(Some("h"), LONG, false)],
        [Ok(205), Ok(1)]
    );

    // Settling twice gives back one charge, not two.
    let agent = Agent::new(
        &store,
        "i",
        "rules: [{type: max_calls, tool: pay, max: 2, release_on_failure: true}]",
    );
    let (first, _second) = (
        agent.start("pay", "{}").unwrap(),
        agent.start("pay", "{}").unwrap(),
    );
    agent.0.settle(first.clone(), Outcome::Failed);
    agent.0.settle(first, Outcome::Failed);
    assert_eq!(
        [agent.runs("pay", "{}"), agent.runs("pay", "{}")],
        [true, false]
    );

    // State follows a rule's meaning, and a new rule sees earlier calls as bare names.
    let old = Agent::new(
        &store,
        "j",
        "rules: [{id: a, type: budget, tool: pay, sum: args.n, max: 10}]",
    );
    assert!(
        old.runs("verify", r#"{"id": 1}"#)
            && old.runs("pay", r#"{"n": 10}"#)
            && old.runs("read", "{}")
    );
    let new = "rules:
      - {type: never_after, trigger: read, forbidden: post}
      - {type: before, first: verify, then: close}
      - {type: before, first: verify, then: delete, same: [id]}
      - {type: before, first: verify, then: ship, reset_by: pay}
      - {type: max_calls, tool: read, max: 2}
      - {id: b, message: Spent, type: budget, tool: pay, sum: args . n, max: 15}";
    let new = Agent::new(&store, "j", new);
    let calls = [
        ("post", "{}"),
        ("close", "{}"),
        ("delete", r#"{"id": 1}"#),
        ("ship", "{}"),
        ("read", "{}"),
        ("read", "{}"),
        ("pay", r#"{"n": 6}"#),
        ("pay", r#"{"n": 5}"#),
    ];
    assert_eq!(
        calls.map(|(tool, args)| new.runs(tool, args)),
        [false, true, false, false, true, false, false, true]
    );
}

#[test]
fn memory() {
    suite(Arc::new(Memory::default()));
}

#[test]
fn a_full_memory_refuses_new_conversations_and_evicts_none() {
    let store = Memory::holding(2);
    let add = |name| count(&store, &access(Some(name), LONG), false).ok();
    assert_eq!(
        ["a", "b", "c", "a"].map(add),
        [Some(1), Some(1), None, Some(2)]
    );
}

#[test]
fn sqlite() {
    let folder = tempfile::tempdir().unwrap();
    suite(store::open(folder.path().join("state.db").to_str().unwrap()).unwrap());
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn redis() {
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let options = [
        "--bind",
        "127.0.0.1",
        "--port",
        &address.port().to_string(),
        "--save",
        "",
    ];
    let Ok(_server) = Command::new("redis-server")
        .args(options)
        .stdout(Stdio::null())
        .spawn()
        .map(Server)
    else {
        assert!(std::env::var_os("CI").is_none(), "CI needs redis-server");
        // Unlike `eprintln!`, this is not captured.
        return std::io::Write::write_all(
            &mut std::io::stderr(),
            b"SKIPPED: redis-server is not installed\n",
        )
        .unwrap();
    };
    assert!((0..500).any(|_| {
        TcpStream::connect(address)
            .inspect_err(|_| sleep(Duration::from_millis(10)))
            .is_ok()
    }));
    suite(store::open(&format!("redis://{address}")).unwrap());
}
