//! One suite for every store: what it promises of cells, and the enforcer's conversations in it.
#![allow(
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test fails by panicking"
)]

mod agent;
mod cells;
mod conversations;
mod memory;
mod messages;

use std::{
    io::Write,
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    sync::Arc,
    thread::sleep,
    time::Duration,
};

use assay_runtime::store::{self, Memory, Realm, Store};

/// Longer than any test takes.
const LONG: Duration = Duration::from_secs(60);

/// Runs `test` on a new store of each kind.
fn on_each_store(test: impl Fn(&Arc<dyn Store>)) {
    println!("in memory");
    test(&(Arc::new(Memory::default()) as _));

    println!("in SQLite");
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("state.db");
    test(&store::open(file.to_str().unwrap(), Realm::Enforcing).unwrap());

    println!("in Redis");
    if let Some(redis) = RedisServer::start() {
        test(&store::open(&redis.url, Realm::Enforcing).unwrap());
    }
}

struct RedisServer {
    process: Child,
    url: String,
}

impl RedisServer {
    /// `None` where it is not installed.
    fn start() -> Option<RedisServer> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        drop(listener);
        let started = Command::new("redis-server")
            .args(["--bind", "127.0.0.1", "--save", "", "--port"])
            .arg(address.port().to_string())
            .stdout(Stdio::null())
            .spawn();
        let Ok(process) = started else {
            assert!(std::env::var_os("CI").is_none(), "CI needs redis-server");
            // Unlike `eprintln!`, this is not captured.
            let notice = b"SKIPPED: redis-server is not installed\n";
            std::io::stderr().write_all(notice).unwrap();
            return None;
        };
        let url = format!("redis://{address}");
        let server = RedisServer { process, url };
        for _ in 0..1000 {
            if TcpStream::connect(address).is_ok() {
                return Some(server);
            }
            sleep(Duration::from_millis(10));
        }
        panic!("redis-server does not listen");
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
