//! The proxy between our own stdio and a child's. One thread serves each direction.

use std::{
    ffi::OsString,
    io::{self, BufRead, BufReader, Read, Write},
    process::{ChildStdout, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use assay_engine::{
    Outcome,
    json::{Json, Text},
};
use assay_runtime::log;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Proxy, Route, approval, calls::Held, inlet::Inlet, link::Link};
use crate::{
    child::{launch, stop},
    frame::{self, INVALID_REQUEST, Line, MAX_MESSAGE_BYTES, Reply},
    http::upstream::MAX_ANSWER_BYTES,
    lifecycle,
};

/// How long pending answers are waited for once the client has closed.
const DRAIN: Duration = Duration::from_secs(30);
const TICK: Duration = Duration::from_millis(5);

struct Relay {
    proxy: Arc<Proxy>,
    link: Arc<Link>,
    /// The process is the conversation, unless `--conversation` says otherwise.
    conversation: String,
    to_server: Arc<Inlet>,
    /// By the id of the question, with when it was asked.
    held: Mutex<HashMap<Text, (Instant, Held)>>,
    client_closed: Notify,
    server_closed: Notify,
}

fn to_client(line: &[u8]) -> io::Result<()> {
    io::stdout().write_all(line)
}

pub(super) fn serve(proxy: Proxy, command: &[OsString]) -> io::Result<u8> {
    lifecycle::on_this_thread(async {
        let mut stop_signal = std::pin::pin!(lifecycle::stop_signal()?);
        let conversation = assay_runtime::random_id().map_err(|_| io::ErrorKind::Unsupported)?;
        let mut child = launch(command, Stdio::piped())?;
        let (output, errors) = child
            .stdout
            .take()
            .zip(child.stderr.take())
            .ok_or(io::ErrorKind::BrokenPipe)?;
        let (link, to_server) = (
            Arc::new(Link::named("")),
            Inlet::open(child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?)?,
        );
        let (held, client_closed, server_closed) = Default::default();
        let relay = Arc::new(Relay {
            proxy: Arc::new(proxy),
            link,
            conversation,
            to_server,
            held,
            client_closed,
            server_closed,
        });
        let (reader, writer, keeper) = (relay.clone(), relay.clone(), relay.clone());
        assay_runtime::threads::spawn(move || {
            until_it_ends(|| reader.read_client(), &reader.client_closed)
        })?;
        assay_runtime::threads::spawn(move || {
            until_it_ends(|| writer.read_server(output), &writer.server_closed)
        })?;
        assay_runtime::threads::spawn(move || drop(pass_on(errors)))?;
        relay
            .proxy
            .spawn_maintenance(move || keeper.refuse_unanswered(keeper.proxy.approval_timeout))?;
        let drained = async {
            relay.client_closed.notified().await;
            relay.refuse_unanswered(Duration::ZERO);
            let deadline = Instant::now() + DRAIN;
            while (relay.link.owes_answers() || !relay.to_server.is_drained())
                && Instant::now() < deadline
            {
                tokio::time::sleep(TICK).await;
            }
        };
        // A grandchild may keep the pipe open after the server has died.
        let exited = async {
            while matches!(child.try_wait(), Ok(None)) {
                tokio::time::sleep(50 * TICK).await;
            }
            tokio::time::sleep(200 * TICK).await;
        };
        let has_died = tokio::select! {
            () = drained => false,
            () = &mut stop_signal => false,
            () = relay.server_closed.notified() => true,
            () = exited => true,
        };
        relay.to_server.close();
        let status = stop(&mut child);
        if !has_died {
            let _ = tokio::time::timeout(20 * TICK, relay.server_closed.notified()).await;
        }
        for id in relay.link.ids() {
            let _ = relay
                .proxy
                .abandon(
                    &relay.link,
                    &id,
                    Outcome::Unknown,
                    "the server ended before it answered",
                )
                .map(|reply| to_client(&reply.line));
        }
        relay.proxy.shut_down(&[]);
        Ok(if has_died { status } else { 0 })
    })
}

/// However `work` ends, a panic included, the proxy winds down and does not hang.
fn until_it_ends(work: impl FnOnce() -> io::Result<()>, ended: &Notify) {
    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    ended.notify_one();
}

/// Through our log, so that the server does not stall on a stderr that nobody reads.
fn pass_on(errors: impl Read) -> io::Result<()> {
    const LONGEST: u64 = 64 * 1024;
    let (mut errors, mut line) = (BufReader::new(errors), Vec::new());
    while errors.by_ref().take(LONGEST).read_until(b'\n', &mut line)? > 0 {
        log::append(|out| out.extend([line.trim_ascii_end(), b"\n"].concat()));
        line.clear();
    }
    Ok(())
}

impl Relay {
    fn read_client(&self) -> io::Result<()> {
        let (mut input, mut line) = (
            BufReader::with_capacity(64 * 1024, io::stdin().lock()),
            Vec::new(),
        );
        loop {
            let message = match frame::read_line(&mut input, &mut line, MAX_MESSAGE_BYTES)? {
                Line::Whole => frame::parse(&line),
                Line::TooLong(unreadable) => Err(unreadable),
                Line::End => return Ok(()),
            };
            let route = match &message {
                // To JSON it is a space, but to many line readers it starts a second message.
                Ok(message) if memchr::memchr(b'\r', line.trim_ascii()).is_some() => {
                    Route::Answer(Reply::error(
                        message.get("id").filter(|id| frame::is_id(id)),
                        INVALID_REQUEST,
                        "a message may not hold a carriage return",
                    ))
                }
                Ok(answer) if let Some(id) = approval::answered(answer) => {
                    let held = self.held.lock().remove(id);
                    held.map_or(Route::Drop, |(_, held)| {
                        self.proxy.resume(&self.link, held, answer.get("result"))
                    })
                }
                _ => self.proxy.route(
                    &self.link,
                    message.as_ref().map_err(|it| &**it),
                    Some(&self.conversation),
                    Instant::now(),
                ),
            };
            self.follow(
                route,
                line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line),
            )?;
        }
    }

    fn follow(&self, route: Route, original: &[u8]) -> io::Result<()> {
        match route {
            Route::Forward(rewritten) => {
                let rewritten = rewritten.as_ref().map(frame::line);
                self.to_server
                    .send(rewritten.as_deref().unwrap_or(original));
                Ok(())
            }
            Route::Answer(reply) => to_client(&reply.line),
            Route::Ask(question, held) => {
                self.held.lock().insert(
                    question.get("id").map(Json::to_plain).unwrap_or_default(),
                    (Instant::now(), *held),
                );
                to_client(&frame::line(&question))
            }
            Route::Drop => Ok(()),
        }
    }

    fn refuse_unanswered(&self, patience: Duration) {
        let overdue: Vec<_> = self
            .held
            .lock()
            .extract_if(|_, (asked, _)| asked.elapsed() >= patience)
            .collect();
        for (_, (_, held)) in overdue {
            let _ = self.follow(self.proxy.resume(&self.link, held, None), &[]);
        }
    }

    fn read_server(&self, output: ChildStdout) -> io::Result<()> {
        let (mut output, mut line) = (BufReader::with_capacity(64 * 1024, output), Vec::new());
        loop {
            match frame::read_line(&mut output, &mut line, MAX_ANSWER_BYTES)? {
                Line::Whole => match self.proxy.inspect(&self.link, &line) {
                    Ok(rewritten) => to_client(rewritten.as_ref().unwrap_or(&line))?,
                    Err(()) => log::append(|out| out.extend(&line)),
                },
                Line::TooLong(unreadable) => {
                    let reply = unreadable.envelope.id().and_then(|id| {
                        self.proxy.abandon(
                            &self.link,
                            id,
                            Outcome::Unknown,
                            "the server's answer is over 256 MiB",
                        )
                    });
                    reply.map_or(Ok(()), |reply| to_client(&reply.line))?;
                }
                Line::End => return Ok(()),
            }
        }
    }
}
