//! Passing lines between the client and the server. One thread serves each direction, and a third
//! the calls that wait.

use std::{
    io::{self, BufReader, Write},
    process::ChildStdout,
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

use super::{
    inlet::Inlet,
    waiting::{WaitingLine, WaitingRoom},
};
use crate::{
    frame::{self, INVALID_REQUEST, Line, MAX_MESSAGE_BYTES, Reply, Unreadable},
    http::upstream::MAX_ANSWER_BYTES,
    proxy::{
        Proxy, approval,
        link::Link,
        outcomes::Inspection,
        route::{Asking, Route},
    },
};

const BUFFER_BYTES: usize = 64 * 1024;

pub(super) struct Relay {
    pub(super) proxy: Arc<Proxy>,
    link: Link,
    /// The process is the conversation, unless `--conversation` says otherwise.
    conversation: String,
    to_server: Arc<Inlet>,
    /// By the id of the question.
    questions: Mutex<HashMap<Text, OpenQuestion>>,
    waiting: WaitingRoom,
    /// Held while a waiting call is decided, so that none is admitted once the server's input has
    /// closed.
    is_stopping: Mutex<bool>,
}

struct OpenQuestion {
    asked_at: Instant,
    asking: Asking,
}

fn to_client(line: &[u8]) -> io::Result<()> {
    io::stdout().write_all(line)
}

impl Relay {
    pub(super) fn new(proxy: Proxy, to_server: Arc<Inlet>) -> io::Result<Relay> {
        Ok(Relay {
            proxy: Arc::new(proxy),
            link: Link::named(""),
            conversation: assay_runtime::random_id().map_err(|_| io::ErrorKind::Unsupported)?,
            to_server,
            questions: Mutex::default(),
            waiting: WaitingRoom::default(),
            is_stopping: Mutex::new(false),
        })
    }

    /// Routes the client's lines until it closes.
    pub(super) fn read_client(&self) -> io::Result<()> {
        let mut input = BufReader::with_capacity(BUFFER_BYTES, io::stdin().lock());
        let mut line = Vec::new();
        loop {
            let message = match frame::read_line(&mut input, &mut line, MAX_MESSAGE_BYTES)? {
                Line::Whole => frame::parse(&line),
                Line::TooLong(unreadable) => Err(unreadable),
                Line::End => return Ok(()),
            };
            let route = self.route(&line, &message);
            let without_bom = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            self.follow(route, without_bom)?;
        }
    }

    fn route(&self, line: &[u8], message: &Result<Json, Box<Unreadable>>) -> Route {
        if let Ok(message) = message {
            // To JSON it is a space, but to many line readers it starts a second message.
            if memchr::memchr(b'\r', line.trim_ascii()).is_some() {
                let id = message.get("id").filter(|id| frame::is_id(id));
                let cause = "a message may not hold a carriage return";
                return Route::Answer(Reply::error(id, INVALID_REQUEST, cause));
            }
            if let Some(id) = approval::question_answered_by(message) {
                let Some(question) = self.questions.lock().remove(id) else {
                    return Route::Drop;
                };
                let answer = message.get("result");
                return self
                    .proxy
                    .route_answered(&self.link, question.asking, answer);
            }
        }
        let conversation = Some(self.conversation.as_str());
        self.proxy
            .route(&self.link, message, conversation, Instant::now())
    }

    /// `line` is the message as it came.
    fn follow(&self, route: Route, line: &[u8]) -> io::Result<()> {
        match route {
            Route::Forward(None) => self.to_server.send(line),
            Route::Forward(Some(rewritten)) => self.to_server.send(&frame::line(&rewritten)),
            Route::Answer(reply) => to_client(&reply.line)?,
            Route::Ask(asking) => {
                let question = frame::line(&asking.question);
                let id = asking.question.text("id").cloned().unwrap_or_default();
                let open = OpenQuestion {
                    asked_at: Instant::now(),
                    asking: *asking,
                };
                self.questions.lock().insert(id, open);
                to_client(&question)?;
            }
            Route::Wait(waiting) => self.waiting.add(WaitingLine {
                waiting: *waiting,
                line: line.to_vec(),
            }),
            Route::Drop => {}
        }
        Ok(())
    }

    /// Decides waiting calls again as their turns come.
    pub(super) fn serve_waiting_calls(&self) -> io::Result<()> {
        loop {
            let WaitingLine { waiting, line } = self.waiting.next_due();
            let is_stopping = self.is_stopping.lock();
            if *is_stopping {
                return Ok(());
            }
            let route = self.proxy.route_waited(&self.link, waiting);
            drop(is_stopping);
            self.follow(route, &line)?;
        }
    }

    /// Refuses the calls whose questions have been open for `patience`.
    pub(super) fn refuse_unanswered(&self, patience: Duration) {
        let overdue: Vec<_> = self
            .questions
            .lock()
            .extract_if(|_, question| question.asked_at.elapsed() >= patience)
            .collect();
        for (_, question) in overdue {
            let route = self.proxy.route_answered(&self.link, question.asking, None);
            // If the client has gone, the threads that serve it notice.
            let _ = self.follow(route, &[]);
        }
    }

    /// Passes on the server's lines until it closes.
    pub(super) fn read_server(&self, output: ChildStdout) -> io::Result<()> {
        let mut output = BufReader::with_capacity(BUFFER_BYTES, output);
        let mut line = Vec::new();
        loop {
            match frame::read_line(&mut output, &mut line, MAX_ANSWER_BYTES)? {
                Line::Whole => match self.proxy.inspect(&self.link, &line) {
                    Inspection::Unchanged => to_client(&line)?,
                    Inspection::Rewritten(rewritten) => to_client(&rewritten)?,
                    Inspection::Foreign => log::append(|out| out.extend(&line)),
                },
                Line::TooLong(unreadable) => {
                    if let Some(id) = unreadable.envelope.id() {
                        self.abandon(id, "the server's answer is over 256 MiB")?;
                    }
                }
                Line::End => return Ok(()),
            }
        }
    }

    fn abandon(&self, id: &Json, cause: &str) -> io::Result<()> {
        match self.proxy.abandon(&self.link, id, Outcome::Unknown, cause) {
            Some(reply) => to_client(&reply.line),
            None => Ok(()),
        }
    }

    /// Whether every message has reached the server, and every request has its answer.
    pub(super) fn is_idle(&self) -> bool {
        !self.link.owes_answers() && self.to_server.is_drained()
    }

    /// Closes the server's input.
    pub(super) fn stop_forwarding(&self) {
        *self.is_stopping.lock() = true;
        self.to_server.close();
    }

    /// Answers and ends every request that the server has left open.
    pub(super) fn shut_down(&self) {
        for id in self.link.awaited_ids() {
            // The calls must end whether or not the client still listens.
            let _ = self.abandon(&id, "the server ended before it answered");
        }
        self.proxy.shut_down(&[]);
    }
}
