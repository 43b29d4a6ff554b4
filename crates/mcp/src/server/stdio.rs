//! The server on stdio.
//!
//! One thread reads, decides and answers, since a hand-off would cost more than the decision. The
//! main thread is its watchdog: if the reader is ever stuck past a deadline, the watchdog answers
//! for it and starts another.

use std::{
    io::{self, Write},
    panic::{AssertUnwindSafe, catch_unwind},
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use assay_runtime::{Failure, advisory::Answer};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    Server,
    call::ToolCall,
    dispatch::{Action, dispatch},
};
use crate::{
    frame::{self, Line, MAX_MESSAGE_BYTES},
    lifecycle,
};

/// Work that polls the meter answers for itself within this long after its deadline.
const GRACE: Duration = Duration::from_millis(20);
/// How often the watchdog looks whether the last call is answered, once told to stop.
const STOPPING_PAUSE: Duration = Duration::from_millis(1);

/// What the reader and the watchdog share.
struct StdioServer {
    server: Server,
    /// The call being decided. Whoever takes it out answers it, and holds the lock until then.
    deciding: Mutex<Option<Arc<ToolCall>>>,
    /// Tells the watchdog that no reader is left.
    ended: Notify,
}

/// Why a reader stopped reading.
enum ReaderExit {
    EndOfInput,
    /// The watchdog answered its call and started another reader.
    Replaced,
}

/// Serves until the input ends or a signal says to stop.
pub(super) fn serve(server: Server) -> io::Result<()> {
    let server = Arc::new(StdioServer {
        server,
        deciding: Mutex::new(None),
        ended: Notify::new(),
    });
    lifecycle::on_this_thread(server.run_watchdog())
}

impl StdioServer {
    async fn run_watchdog(self: &Arc<Self>) -> io::Result<()> {
        let mut stop = pin!(lifecycle::stop_signal()?);
        let mut is_stopping = false;
        self.start_reader()?;
        loop {
            let mut pause = self.answer_overdue_call()?;
            if is_stopping {
                if !self.owes_an_answer() {
                    return Ok(());
                }
                pause = STOPPING_PAUSE;
            }
            tokio::select! {
                () = self.ended.notified() => return Ok(()),
                () = &mut stop, if !is_stopping => is_stopping = true,
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    /// Answers an overdue call, and says how long nothing else can become overdue.
    fn answer_overdue_call(self: &Arc<Self>) -> io::Result<Duration> {
        let allowed = self.server.timeout + GRACE;
        // The lock is held while an answer is written, and a client may be slow to read.
        let Some(mut deciding) = self.deciding.try_lock() else {
            return Ok(GRACE);
        };
        if let Some(call) = deciding.take_if(|call| call.started.elapsed() >= allowed) {
            self.send_answer(&call, Err(Failure::Timeout))?;
            self.start_reader()?;
        }
        match deciding.as_ref() {
            Some(call) => Ok(allowed.saturating_sub(call.started.elapsed())),
            None => Ok(self.server.timeout),
        }
    }

    /// Whether a call is being decided, whose answer should be sent before the server stops.
    fn owes_an_answer(&self) -> bool {
        match self.deciding.try_lock_for(self.server.timeout) {
            Some(deciding) => deciding.is_some(),
            // The client is not reading, and must not keep the server from stopping.
            None => false,
        }
    }

    fn start_reader(self: &Arc<Self>) -> io::Result<()> {
        let server = self.clone();
        assay_runtime::threads::spawn(move || {
            let exit = catch_unwind(AssertUnwindSafe(|| server.read_messages()));
            if !matches!(exit, Ok(Ok(ReaderExit::Replaced))) {
                server.ended.notify_one();
            }
        })
    }

    fn read_messages(&self) -> io::Result<ReaderExit> {
        let mut buffer = Vec::new();
        loop {
            let line = frame::read_line(&mut io::stdin().lock(), &mut buffer, MAX_MESSAGE_BYTES)?;
            let started = Instant::now();
            let message = match line {
                Line::Whole => frame::parse(&buffer),
                Line::TooLong(unreadable) => Err(unreadable),
                Line::End => return Ok(ReaderExit::EndOfInput),
            };
            match dispatch(&message, None, started) {
                Action::Ignore => {}
                Action::Reply(reply) => send(&reply.line)?,
                Action::Evaluate(call) => {
                    *self.deciding.lock() = Some(call.clone());
                    let answer = self.server.evaluate(&call);
                    let mut deciding = self.deciding.lock();
                    let own_call = deciding.take_if(|current| Arc::ptr_eq(current, &call));
                    if own_call.is_none() {
                        return Ok(ReaderExit::Replaced);
                    }
                    self.send_answer(&call, answer)?;
                }
            }
        }
    }

    fn send_answer(&self, call: &ToolCall, answer: Result<Answer, Failure>) -> io::Result<()> {
        let result = self.server.conclude(call, answer);
        send(&call.reply(&result).line)
    }
}

fn send(line: &[u8]) -> io::Result<()> {
    io::stdout().write_all(line)
}
