//! The client's connection to a server that it starts itself.
//!
//! One thread reads the server's output and another writes its input, so that no wait for the server
//! outlasts the time-out.

use std::{
    ffi::OsString,
    io::{self, BufReader, Write},
    process::{ChildStdin, ChildStdout, Stdio},
};

use assay_engine::json::Json;
use assay_runtime::threads;
use tokio::sync::mpsc;

use crate::{
    child::Program,
    frame::{self, Line},
    http::upstream::MAX_ANSWER_BYTES,
};

/// A running server, which is stopped when this is dropped.
pub(super) struct StdioConnection {
    // Fields are dropped in order, and the server's input must close before it is waited for.
    to_server: mpsc::Sender<Vec<u8>>,
    from_server: mpsc::Receiver<Json>,
    _server: StoppedOnDrop,
}

struct StoppedOnDrop(Program);

impl Drop for StoppedOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}

impl StdioConnection {
    /// Starts the server.
    pub(super) fn open(command: &[OsString]) -> io::Result<StdioConnection> {
        let mut server = StoppedOnDrop(Program::server(command, Stdio::inherit())?);
        let child = &mut server.0.child;
        let input = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let output = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let (to_server, lines) = mpsc::channel(16);
        let (messages, from_server) = mpsc::channel(1);
        threads::spawn(move || write_lines(lines, input))?;
        threads::spawn(move || read_messages(output, &messages))?;
        Ok(StdioConnection {
            to_server,
            from_server,
            _server: server,
        })
    }

    /// Sends a message. Gives the response to a request, and null for a notification.
    pub(super) async fn exchange(&mut self, message: &Json) -> io::Result<Json> {
        self.send(frame::line(message)).await?;
        if message.get("id").is_none() {
            return Ok(Json::Null);
        }
        while let Some(received) = self.from_server.recv().await {
            if frame::is_response_to(&received, message) {
                return Ok(received);
            }
            if let Some(answer) = frame::bare_answer(&received) {
                self.send(answer).await?;
            }
        }
        Err(ended_early())
    }

    async fn send(&self, line: Vec<u8>) -> io::Result<()> {
        self.to_server.send(line).await.map_err(|_| ended_early())
    }
}

fn ended_early() -> io::Error {
    io::Error::other("the server ended without an answer")
}

fn write_lines(mut lines: mpsc::Receiver<Vec<u8>>, mut input: ChildStdin) {
    while let Some(line) = lines.blocking_recv() {
        if input.write_all(&line).is_err() {
            return;
        }
    }
}

/// Lines that are not JSON are passed over, since some servers log to their output.
fn read_messages(output: ChildStdout, sender: &mpsc::Sender<Json>) {
    let mut output = BufReader::new(output);
    let mut line = Vec::new();
    while let Ok(Line::Whole) = frame::read_line(&mut output, &mut line, MAX_ANSWER_BYTES) {
        if let Some(message) = frame::parse_answer(&line) {
            let _ = sender.blocking_send(message);
        }
    }
}
