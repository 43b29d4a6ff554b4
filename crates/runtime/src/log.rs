//! JSON lines on stderr. A thread of its own writes them, so a stderr that nobody reads stalls no call.

use std::{
    io::Write,
    sync::{
        Once,
        atomic::{AtomicU8, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use assay_engine::{json::Json, object};
use parking_lot::{Condvar, Mutex};

/// Beyond this backlog, lines are dropped and counted.
const MAX_BACKLOG_BYTES: usize = 4 << 20;
/// Waking the writer costs more than a decision does, so it gathers lines for this long.
const GATHER: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Off,
    Error,
    Info,
    Debug,
}

struct Backlog {
    lines: Vec<u8>,
    is_idle: bool,
}

static LEVEL: AtomicU8 = AtomicU8::new(Level::Off as u8);
static BACKLOG: Mutex<Backlog> = Mutex::new(Backlog {
    lines: Vec::new(),
    is_idle: true,
});
static CHANGED: Condvar = Condvar::new();
pub static DROPPED: AtomicU64 = AtomicU64::new(0);

pub fn start(level: Level) {
    static WRITER: Once = Once::new();
    LEVEL.store(level as u8, Relaxed);
    WRITER.call_once(|| drop(std::thread::spawn(write_forever)));
    // A panic's message may quote an argument.
    std::panic::set_hook(Box::new(|panic| {
        error(&format!(
            "internal error at {}",
            panic
                .location()
                .map(ToString::to_string)
                .unwrap_or_default()
        ))
    }));
}

fn write_forever() {
    let (mut lines, mut reported) = (Vec::new(), 0);
    loop {
        let mut backlog = BACKLOG.lock();
        while backlog.lines.is_empty() {
            backlog.is_idle = true;
            CHANGED.notify_all();
            CHANGED.wait(&mut backlog);
        }
        std::mem::swap(&mut backlog.lines, &mut lines);
        drop(backlog);
        let _ = std::io::stderr().write_all(&lines);
        lines.clear();
        let dropped = DROPPED.load(Relaxed);
        if dropped > reported {
            error(&format!(
                "{} log lines were dropped while stderr was not read",
                dropped - std::mem::replace(&mut reported, dropped)
            ));
        }
        std::thread::sleep(GATHER);
    }
}

pub fn enabled(level: Level) -> bool {
    level as u8 <= LEVEL.load(Relaxed)
}

/// Queues the whole lines that `write` adds.
pub fn append(write: impl FnOnce(&mut Vec<u8>)) {
    let mut backlog = BACKLOG.lock();
    if backlog.lines.len() > MAX_BACKLOG_BYTES {
        DROPPED.fetch_add(1, Relaxed);
        return;
    }
    write(&mut backlog.lines);
    if std::mem::take(&mut backlog.is_idle) {
        CHANGED.notify_all();
    }
}

pub fn json(entry: &Json) {
    append(|out| {
        entry.write(out);
        out.push(b'\n');
    });
}

fn event(level: Level, name: &str, message: &str) {
    if enabled(level) {
        json(
            &object! { "time" => jiff::Timestamp::now().to_string(), "level" => name, "message" => message },
        );
    }
}

pub fn error(message: &str) {
    event(Level::Error, "error", message);
}

pub fn info(message: &str) {
    event(Level::Info, "info", message);
}

/// Waits a moment for the backlog to be written.
pub fn flush() {
    let deadline = Instant::now() + Duration::from_millis(500);
    CHANGED.wait_while_until(&mut BACKLOG.lock(), |backlog| !backlog.is_idle, deadline);
}
