//! The server's input.
//!
//! A server that is slow to read must not keep us from answering the client, so what does not fit
//! in the pipe waits here for a thread of its own.

use std::{
    collections::VecDeque,
    io::{self, ErrorKind, Write},
    process::ChildStdin,
    sync::Arc,
    time::Duration,
};

use parking_lot::{Condvar, Mutex, MutexGuard};

/// Beyond this the client has to wait.
const MAX_WAITING_BYTES: usize = 64 << 20;

struct Pipe {
    /// `None` once it is closed or broken. Pending requests are answered when the server's end is
    /// noticed.
    input: Option<ChildStdin>,
    waiting: VecDeque<u8>,
}

pub(super) struct Inlet {
    pipe: Mutex<Pipe>,
    changed: Condvar,
}

impl Pipe {
    /// Writes what the pipe takes without blocking, and says how much of `bytes` is dealt with.
    fn offer(input: &mut Option<ChildStdin>, bytes: &[u8]) -> usize {
        match input.as_mut().map(|input| input.write(bytes)) {
            Some(Ok(written)) => written,
            Some(Err(error))
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                0
            }
            _ => {
                *input = None;
                bytes.len()
            }
        }
    }
}

impl Inlet {
    pub(super) fn open(input: ChildStdin) -> io::Result<Arc<Inlet>> {
        #[cfg(unix)]
        rustix::io::ioctl_fionbio(&input, true)?;
        let inlet = Arc::new(Inlet {
            pipe: Mutex::new(Pipe {
                input: Some(input),
                waiting: VecDeque::new(),
            }),
            changed: Condvar::new(),
        });
        let writer = inlet.clone();
        std::thread::Builder::new().spawn(move || writer.write_forever())?;
        Ok(inlet)
    }

    pub(super) fn send(&self, line: &[u8]) {
        let mut pipe = self.pipe.lock();
        self.changed
            .wait_while(&mut pipe, |pipe| pipe.waiting.len() > MAX_WAITING_BYTES);
        let written = if pipe.waiting.is_empty() {
            Pipe::offer(&mut pipe.input, line)
        } else {
            0
        };
        if let Some(rest @ [_, ..]) = line.get(written..) {
            pipe.waiting.extend(rest);
            self.changed.notify_all();
        }
    }

    pub(super) fn is_drained(&self) -> bool {
        self.pipe.lock().waiting.is_empty()
    }

    pub(super) fn close(&self) {
        self.pipe.lock().input = None;
    }

    fn write_forever(&self) {
        const SHORTEST: Duration = Duration::from_micros(20);
        const LONGEST: Duration = Duration::from_millis(10);
        let mut pipe = self.pipe.lock();
        let mut pause = SHORTEST;
        loop {
            self.changed
                .wait_while(&mut pipe, |pipe| pipe.waiting.is_empty());
            let Pipe { input, waiting } = &mut *pipe;
            let written = Pipe::offer(input, waiting.as_slices().0);
            waiting.drain(..written);
            if waiting.is_empty() {
                waiting.shrink_to_fit();
            }
            self.changed.notify_all();
            pause = if written > 0 {
                SHORTEST
            } else {
                (2 * pause).min(LONGEST)
            };
            MutexGuard::unlocked(&mut pipe, || std::thread::sleep(pause));
        }
    }
}
