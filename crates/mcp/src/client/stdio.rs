//! The client's connection to a server that it starts itself.
//!
//! A thread reads the server's output, so that the wait for an answer can time out.

use std::{
    ffi::OsString,
    io::{self, BufReader, Write},
    process::{Child, ChildStdout, Stdio},
};

use assay_engine::json::Json;
use tokio::sync::mpsc;

use crate::{
    child::{launch, stop},
    frame::{self, Line},
    http::upstream::MAX_ANSWER_BYTES,
};

/// A running server, which is stopped when this is dropped.
pub(super) struct StdioConnection {
    child: Child,
    messages: mpsc::Receiver<Json>,
}

impl StdioConnection {
    /// Starts the server.
    pub(super) fn open(command: &[OsString]) -> io::Result<StdioConnection> {
        let mut child = launch(command, Stdio::inherit())?;
        let output = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let (sender, messages) = mpsc::channel(1);
        assay_runtime::threads::spawn(move || read_messages(output, &sender))?;
        Ok(StdioConnection { child, messages })
    }

    /// Sends a message. Gives the response to a request, and null for a notification.
    pub(super) async fn exchange(&mut self, message: &Json) -> io::Result<Json> {
        let input = self.child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all(&frame::line(message))?;
        if message.get("id").is_none() {
            return Ok(Json::Null);
        }
        while let Some(received) = self.messages.recv().await {
            if frame::is_response_to(&received, message) {
                return Ok(received);
            }
        }
        Err(io::Error::other("the server ended without an answer"))
    }
}

impl Drop for StdioConnection {
    fn drop(&mut self) {
        stop(&mut self.child);
    }
}

/// Lines that are not JSON are passed over, since some servers log to their output.
fn read_messages(output: ChildStdout, sender: &mpsc::Sender<Json>) {
    let mut output = BufReader::new(output);
    let mut line = Vec::new();
    while let Ok(Line::Whole) = frame::read_line(&mut output, &mut line, MAX_ANSWER_BYTES) {
        if let Ok(message) = Json::parse(&line) {
            let _ = sender.blocking_send(message);
        }
    }
}
