//! Diagnostics, and the commands' way of writing them: JSON lines on stderr.
//!
//! Errors and warnings go through the `log` facade, so that an embedder can take them. After
//! [`start`], a thread of its own writes them, so a stderr that nobody reads stalls no call.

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

/// The `log` target of everything that Assay says.
pub const TARGET: &str = "assay";

/// Beyond this backlog, lines are dropped and counted.
const MAX_BACKLOG_BYTES: usize = 4 << 20;
/// Waking the writer costs more than a decision does, so it gathers lines for this long.
const GATHER: Duration = Duration::from_millis(2);

/// How much is written to stderr.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Off,
    /// Errors and warnings.
    Error,
    Info,
    Debug,
}

struct Backlog {
    lines: Vec<u8>,
    /// The writer has written everything, and sleeps until it is woken.
    is_idle: bool,
}

static LEVEL: AtomicU8 = AtomicU8::new(Level::Off as u8);
static BACKLOG: Mutex<Backlog> = Mutex::new(Backlog {
    lines: Vec::new(),
    is_idle: true,
});
static CHANGED: Condvar = Condvar::new();
/// How many lines were lost because stderr was not read.
pub(crate) static DROPPED: AtomicU64 = AtomicU64::new(0);

/// Something went wrong that an operator should know of.
pub fn error(message: &str) {
    ::log::error!(target: TARGET, "{message}");
}

/// A set-up works, but probably not as its operator thinks.
pub fn warn(message: &str) {
    ::log::warn!(target: TARGET, "{message}");
}

/// A warning that is written at most once a minute, however many calls give cause for it.
pub struct Reminder {
    message: &'static str,
    written_at: Mutex<Option<Instant>>,
}

impl Reminder {
    /// A reminder that has not been written yet.
    pub const fn new(message: &'static str) -> Reminder {
        Reminder {
            message,
            written_at: Mutex::new(None),
        }
    }

    /// Writes it, unless that was done a moment ago.
    pub fn write(&self) {
        let mut written_at = self.written_at.lock();
        if written_at.is_none_or(|time| time.elapsed() >= Duration::from_secs(60)) {
            *written_at = Some(Instant::now());
            warn(self.message);
        }
    }
}

/// An ordinary event, such as a reload.
pub fn info(message: &str) {
    ::log::info!(target: TARGET, "{message}");
}

struct JsonLines;

impl ::log::Log for JsonLines {
    fn enabled(&self, metadata: &::log::Metadata) -> bool {
        let level = if metadata.level() <= ::log::Level::Warn {
            Level::Error
        } else {
            Level::Info
        };
        metadata.target() == TARGET && enabled(level)
    }

    fn log(&self, record: &::log::Record) {
        if self.enabled(record.metadata()) {
            json(&object! {
                "time" => jiff::Timestamp::now().to_string(),
                "level" => record.level().as_str().to_lowercase(),
                "message" => record.args().to_string(),
            });
        }
    }

    fn flush(&self) {
        flush();
    }
}

/// Sends diagnostics and audit lines to stderr from now on.
pub fn start(level: Level) {
    static WRITER: Once = Once::new();
    LEVEL.store(level as u8, Relaxed);
    WRITER.call_once(|| {
        std::thread::spawn(write_forever);
        if ::log::set_logger(&JsonLines).is_ok() {
            ::log::set_max_level(::log::LevelFilter::Info);
        }
    });
    // A panic's message may quote an argument, so only its place is logged.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic
            .location()
            .map(ToString::to_string)
            .unwrap_or_default();
        error(&format!("internal error at {place}"));
    }));
}

fn write_forever() {
    let mut lines = Vec::new();
    let mut reported = 0;
    loop {
        let mut backlog = BACKLOG.lock();
        while backlog.lines.is_empty() {
            backlog.is_idle = true;
            CHANGED.notify_all();
            CHANGED.wait(&mut backlog);
        }
        std::mem::swap(&mut backlog.lines, &mut lines);
        drop(backlog);
        // There is nowhere else to say that stderr is broken.
        let _ = std::io::stderr().write_all(&lines);
        lines.clear();
        let dropped = DROPPED.load(Relaxed);
        if dropped > reported {
            let count = dropped - reported;
            error(&format!(
                "{count} log lines were dropped while stderr was not read"
            ));
            reported = dropped;
        }
        std::thread::sleep(GATHER);
    }
}

/// Whether lines of this level are written to stderr.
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
    if backlog.is_idle {
        backlog.is_idle = false;
        CHANGED.notify_all();
    }
}

/// Queues one line of JSON.
pub fn json(entry: &Json) {
    append(|out| {
        entry.write(out);
        out.push(b'\n');
    });
}

/// Waits a moment for the backlog to be written.
pub fn flush() {
    let deadline = Instant::now() + Duration::from_millis(500);
    CHANGED.wait_while_until(&mut BACKLOG.lock(), |backlog| !backlog.is_idle, deadline);
}
