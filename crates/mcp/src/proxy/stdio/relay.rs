//! Passing lines between the client and the server. One thread serves each direction, and a third
//! the calls that wait.

use std::{
    io::{self, BufReader, Stdin, Write},
    panic::{AssertUnwindSafe, catch_unwind},
    process::ChildStdout,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use assay_engine::{Outcome, json::Json};
use assay_runtime::{log, threads};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    inlet::Inlet,
    listing::{Lister, Listing, Progress},
    questions::{OpenQuestion, Questions},
    waiting::{WaitingLine, WaitingRoom},
    watch::Watch,
};
use crate::{
    frame::{self, INVALID_REQUEST, Line, MAX_MESSAGE_BYTES, Reply, Unreadable},
    http::upstream::MAX_ANSWER_BYTES,
    proxy::{
        Proxy,
        answers::Inspection,
        context::Sender,
        elicitation::{self, Answer},
        link::Link,
        route::{Route, Via},
        tools,
    },
};

const BUFFER_BYTES: usize = 64 * 1024;
const WATCH_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct Relay {
    pub(super) proxy: Arc<Proxy>,
    link: Link,
    /// The process is the conversation, unless `--conversation` says otherwise.
    sender: Sender,
    from_client: Mutex<BufReader<Stdin>>,
    /// Notified when the client's input has ended, or reading it has failed.
    pub(super) client_closed: Notify,
    /// Notified when a call starts to wait for others.
    pub(super) call_waits: Notify,
    has_client: AtomicBool,
    /// The client has listed the tools as a legacy one, so it needs no subscription for news of them.
    is_legacy: AtomicBool,
    to_server: Arc<Inlet>,
    questions: Questions,
    waiting: WaitingRoom,
    lister: Lister,
    watch: Watch,
    /// Held while a waiting call is decided, so that none is admitted once the server's input has
    /// closed.
    is_stopping: Mutex<bool>,
}

/// Why a thread has stopped reading the client.
enum ReaderExit {
    EndOfInput,
    /// Its decision was slow, and another thread has taken over.
    Replaced,
}

fn to_client(line: &[u8]) -> io::Result<()> {
    io::stdout().write_all(line)
}

fn without_bom(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)
}

impl Relay {
    pub(super) fn new(proxy: Proxy, to_server: Arc<Inlet>) -> io::Result<Relay> {
        let conversation = assay_runtime::random_id().map_err(|_| io::ErrorKind::Unsupported)?;
        Ok(Relay {
            proxy: Arc::new(proxy),
            link: Link::new("", Arc::default(), Vec::new()),
            sender: Sender {
                conversation: Some(conversation.into()),
                context: Vec::new(),
            },
            from_client: Mutex::new(BufReader::with_capacity(BUFFER_BYTES, io::stdin())),
            client_closed: Notify::new(),
            call_waits: Notify::new(),
            has_client: AtomicBool::new(true),
            is_legacy: AtomicBool::new(false),
            to_server,
            questions: Questions::default(),
            waiting: WaitingRoom::default(),
            lister: Lister::default(),
            watch: Watch::default(),
            is_stopping: Mutex::new(false),
        })
    }

    /// Starts the thread that reads the client.
    pub(super) fn start_reader(self: &Arc<Self>) -> io::Result<()> {
        let relay = self.clone();
        threads::spawn(move || {
            let exit = catch_unwind(AssertUnwindSafe(|| relay.read_client()));
            if !matches!(exit, Ok(Ok(ReaderExit::Replaced))) {
                relay.has_client.store(false, Relaxed);
                relay.client_closed.notify_one();
            }
        })
    }

    /// Routes the client's lines.
    fn read_client(&self) -> io::Result<ReaderExit> {
        let mut line = Vec::new();
        loop {
            let read =
                frame::read_line(&mut *self.from_client.lock(), &mut line, MAX_MESSAGE_BYTES)?;
            let message = match read {
                Line::Whole => frame::parse(&line),
                Line::TooLong(unreadable) => Err(unreadable),
                Line::End => return Ok(ReaderExit::EndOfInput),
            };
            let started = Instant::now();
            let call = message
                .as_ref()
                .ok()
                .filter(|message| message.str("method") == Some("tools/call"));
            if let Some(call) = call {
                self.watch.begin(call, started, true);
            }
            let routed = self.route(&line, &message, started);
            let is_reader = call.is_none() || self.watch.end();
            self.follow(routed?, without_bom(&line))?;
            if !is_reader {
                return Ok(ReaderExit::Replaced);
            }
        }
    }

    fn route(
        &self,
        line: &[u8],
        message: &Result<Json, Box<Unreadable>>,
        started: Instant,
    ) -> io::Result<Route> {
        if let Ok(message) = message {
            // To JSON it is a space, but to many line readers it starts a second message.
            if memchr::memchr(b'\r', line.trim_ascii()).is_some() {
                let id = message.get("id").filter(|id| frame::is_id(id));
                let cause = "a message may not hold a carriage return";
                return Ok(Route::Answer(Reply::error(id, INVALID_REQUEST, cause)));
            }
            if let Some(name) = elicitation::question_answered_by(message) {
                if let Some(question) = self.questions.take(name) {
                    self.follow_answer(question, Answer::in_response(message))?;
                }
                return Ok(Route::Drop);
            }
            if message.str("method") == Some("tools/list") {
                self.is_legacy.store(!frame::is_modern(message), Relaxed);
            }
        }
        Ok(self.proxy.route(&self.link, message, &self.sender, started))
    }

    /// `line` is the message as it came.
    fn follow(&self, route: Route, line: &[u8]) -> io::Result<()> {
        match route {
            Route::Forward(None) => self.to_server.send(line),
            Route::Forward(Some(rewritten)) => self.to_server.send(&frame::line(&rewritten)),
            Route::Answer(reply) => to_client(&reply.line)?,
            Route::Ask(asking) => {
                let request = match &asking.via {
                    Via::Client(request) => Some(frame::line(request)),
                    Via::Program(_) => None,
                };
                // It must be open before the client can answer it.
                self.questions.add(OpenQuestion {
                    asking: *asking,
                    line: line.to_vec(),
                    asked_at: Instant::now(),
                });
                if let Some(request) = request {
                    to_client(&request)?;
                }
            }
            Route::Wait(waiting) => {
                self.waiting.add(WaitingLine {
                    waiting: *waiting,
                    line: line.to_vec(),
                });
                self.call_waits.notify_one();
            }
            Route::List(call) => {
                if let Some(request) = self.lister.add(&self.link, *call, line) {
                    self.to_server.send(&request);
                }
            }
            Route::Drop => {}
        }
        Ok(())
    }

    fn follow_answer(&self, question: OpenQuestion, answer: Answer) -> io::Result<()> {
        let route = self
            .proxy
            .route_answered(&self.link, question.asking, answer);
        self.follow(route, &question.line)
    }

    /// Decides the calls that waited for a listing, in a thread that holds up nothing else.
    fn follow_listing(self: &Arc<Self>, listing: Listing) -> io::Result<()> {
        let relay = self.clone();
        threads::spawn(move || {
            relay
                .proxy
                .learn_tools(&relay.link, listing.version, &listing.pages.tools);
            for (call, line) in listing.calls {
                relay.watch.begin(&call.message, Instant::now(), false);
                let route = relay.proxy.route_listed(&relay.link, call, listing.version);
                relay.watch.end();
                // If the client has gone, the threads that serve it notice.
                let _ = relay.follow(route, &line);
            }
        })
    }

    /// Replaces a reader whose decision is slow, and refuses calls at their deadlines.
    pub(super) fn watch_decisions(self: &Arc<Self>) -> io::Result<()> {
        loop {
            std::thread::sleep(WATCH_INTERVAL);
            let findings = self.watch.look(self.proxy.enforcer.settings.timeout);
            for (call, started) in findings.overdue {
                if let Some(reply) = self.proxy.give_up_on(&self.link, &call, started) {
                    to_client(&reply.line)?;
                }
            }
            if findings.needs_reader {
                self.start_reader()?;
            }
        }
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

    /// Goes on with the calls whose questions or whose listing have come to an end.
    pub(super) fn attend_to_held_calls(self: &Arc<Self>) -> io::Result<()> {
        let patience = self.proxy.options.approval_timeout;
        for (question, answer) in
            self.questions
                .take_ended(&self.link, patience, self.has_client.load(Relaxed))
        {
            let asking = &question.asking;
            let withdrawal =
                matches!(asking.via, Via::Client(_)).then(|| elicitation::withdrawal(&asking.name));
            self.follow_answer(question, answer)?;
            if let Some(withdrawal) = withdrawal {
                to_client(&frame::line(&withdrawal))?;
            }
        }
        match self.lister.take_overdue() {
            Some(listing) => self.follow_listing(listing),
            None => Ok(()),
        }
    }

    /// Tells the client that a reload has changed its tools.
    pub(super) fn announce_changed_tools(&self) -> io::Result<()> {
        for subscription in self.link.tool_subscriptions() {
            to_client(&frame::line(&tools::list_changed(Some(&subscription))))?;
        }
        if self.is_legacy.load(Relaxed) {
            to_client(&frame::line(&tools::list_changed(None)))?;
        }
        Ok(())
    }

    /// Passes on the server's lines until it closes.
    pub(super) fn read_server(self: &Arc<Self>, output: ChildStdout) -> io::Result<()> {
        let mut output = BufReader::with_capacity(BUFFER_BYTES, output);
        let mut line = Vec::new();
        loop {
            match frame::read_line(&mut output, &mut line, MAX_ANSWER_BYTES)? {
                Line::Whole => self.pass_on(without_bom(&line))?,
                Line::TooLong(unreadable) => {
                    if let Some(id) = unreadable.envelope.id() {
                        self.abandon(id, "the server's answer is over 256 MiB")?;
                    }
                }
                Line::End => return Ok(()),
            }
        }
    }

    fn pass_on(self: &Arc<Self>, line: &[u8]) -> io::Result<()> {
        match self.proxy.inspect(&self.link, line) {
            Inspection::Unchanged => to_client(line)?,
            Inspection::Rewritten(rewritten) => to_client(&rewritten)?,
            Inspection::Withheld => {}
            Inspection::Own(response) => match self.lister.advance(&response) {
                Some(Progress::Ask(request)) => self.to_server.send(&request),
                Some(Progress::Done(listing)) => self.follow_listing(listing)?,
                None => {}
            },
            Inspection::Foreign => log::append(|out| out.extend(line)),
        }
        Ok(())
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
        self.questions.clear();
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
