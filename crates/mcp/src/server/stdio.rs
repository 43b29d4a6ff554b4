//! The server on stdio. One thread reads, decides and answers, since a hand-off would cost more than
//! the decision. If it is ever stuck past a deadline, a watchdog answers for it and starts another.

use std::{
    io::{self, Write},
    sync::Arc,
    time::{Duration, Instant},
};

use assay_runtime::Failure;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Server, Task, ToolCall, interpret};
use crate::{
    frame::{self, Line, MAX_MESSAGE_BYTES},
    lifecycle,
};

/// Work that polls the meter answers for itself within this.
const GRACE: Duration = Duration::from_millis(20);

struct Shared {
    server: Server,
    /// Whoever takes the call out of here answers it.
    deciding: Mutex<Option<Arc<ToolCall>>>,
    ended: Notify,
}

pub(super) fn serve(server: Server) -> io::Result<()> {
    let shared = Arc::new(Shared {
        server,
        deciding: Mutex::new(None),
        ended: Notify::new(),
    });
    lifecycle::on_this_thread(async {
        let mut stop = std::pin::pin!(lifecycle::stop_signal()?);
        let mut is_stopping = false;
        start_reader(&shared)?;
        loop {
            let pause = shared.watch()?;
            // A call that is being decided gets its answer first.
            if is_stopping
                && shared
                    .deciding
                    .try_lock_for(shared.server.timeout)
                    .is_none_or(|it| it.is_none())
            {
                return Ok(());
            }
            tokio::select! {
                () = shared.ended.notified() => return Ok(()),
                () = &mut stop, if !is_stopping => is_stopping = true,
                () = tokio::time::sleep(if is_stopping { Duration::from_millis(1) } else { pause }) => {}
            }
        }
    })
}

fn start_reader(shared: &Arc<Shared>) -> io::Result<()> {
    let shared = shared.clone();
    assay_runtime::threads::spawn(move || {
        if !matches!(
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| shared.read())),
            Ok(Ok(Reader::Replaced))
        ) {
            shared.ended.notify_one();
        }
    })
}

enum Reader {
    Finished,
    Replaced,
}

fn send(line: &[u8]) -> io::Result<()> {
    io::stdout().write_all(line)
}

impl Shared {
    fn read(&self) -> io::Result<Reader> {
        let mut buffer = Vec::new();
        loop {
            let line = frame::read_line(&mut io::stdin().lock(), &mut buffer, MAX_MESSAGE_BYTES)?;
            let started = Instant::now();
            let message = match line {
                Line::Whole => frame::parse(&buffer),
                Line::TooLong(unreadable) => Err(unreadable),
                Line::End => return Ok(Reader::Finished),
            };
            match interpret(message.as_ref().map_err(|it| &**it), None, started) {
                Task::Nothing => {}
                Task::Reply(reply) => send(&reply.line)?,
                Task::Call(call) => {
                    *self.deciding.lock() = Some(call.clone());
                    let answer = self.server.evaluate(&call);
                    let mut deciding = self.deciding.lock();
                    if deciding.take_if(|it| Arc::ptr_eq(it, &call)).is_none() {
                        return Ok(Reader::Replaced);
                    }
                    send(&call.reply(self.server.conclude(&call, answer)).line)?;
                }
            }
        }
    }

    /// Answers an overdue call, and says how long nothing else can become overdue.
    fn watch(self: &Arc<Self>) -> io::Result<Duration> {
        let allowed = self.server.timeout + GRACE;
        // The lock is held while an answer is written, and a client may be slow to read.
        let Some(mut deciding) = self.deciding.try_lock() else {
            return Ok(GRACE);
        };
        if let Some(call) = deciding.take_if(|call| call.started.elapsed() >= allowed) {
            send(
                &call
                    .reply(self.server.conclude(&call, Err(Failure::Timeout)))
                    .line,
            )?;
            start_reader(self)?;
        }
        Ok(deciding.as_ref().map_or(self.server.timeout, |call| {
            allowed.saturating_sub(call.started.elapsed())
        }))
    }
}
