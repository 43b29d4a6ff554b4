//! Asking a person through the program of `--approve-with`.

use std::{
    io::{self, Write},
    process::{Command, Stdio},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use assay_engine::json::Json;
use assay_runtime::log;

use super::elicitation::Answer;
use crate::{child::Program, frame};

/// A client must not be able to start processes without end.
const MAX_RUNNING: usize = 64;
static RUNNING: AtomicUsize = AtomicUsize::new(0);

/// The program while it asks one question. It is killed if this is dropped before it has ended.
pub(super) struct Approver(Program);

impl Approver {
    /// Runs `command` in the shell, with `question` as its input. A failure is logged.
    pub(super) fn start(command: &str, question: &Json) -> Option<Approver> {
        Approver::try_start(command, question)
            .inspect_err(|error| {
                log::error(&format!("`--approve-with` cannot be started: {error}"))
            })
            .ok()
    }

    fn try_start(command: &str, question: &Json) -> io::Result<Approver> {
        if RUNNING.load(Relaxed) >= MAX_RUNNING {
            return Err(io::Error::other(format!(
                "{MAX_RUNNING} questions are open already"
            )));
        }
        let (shell, flag) = if cfg!(windows) {
            ("cmd", "/C")
        } else {
            ("/bin/sh", "-c")
        };
        // On stdio our own output is the client's input, so the program's must not go there.
        let program = Program::start(
            Command::new(shell)
                .args([flag, command])
                .stdout(Stdio::null()),
        )?;
        RUNNING.fetch_add(1, Relaxed);
        let mut approver = Approver(program);
        let mut input = approver
            .0
            .child
            .stdin
            .take()
            .ok_or(io::ErrorKind::BrokenPipe)?;
        let line = frame::line(question);
        // The program need not read its input, and a long question would fill the pipe.
        std::thread::Builder::new().spawn(move || input.write_all(&line))?;
        Ok(approver)
    }

    /// The answer, once the program has ended.
    pub(super) fn answer(&mut self) -> Option<Answer> {
        let Ok(status) = self.0.child.try_wait() else {
            return Some(Answer::NobodyToAsk);
        };
        let status = status?;
        Some(match status.code() {
            Some(0) => Answer::Granted,
            // The shell gives these for a program that it cannot run, or that a signal ended.
            None | Some(126..) => {
                log::error(&format!(
                    "`--approve-with` gave no answer ({status}); check that the command can be run"
                ));
                Answer::NobodyToAsk
            }
            Some(_) => Answer::Declined,
        })
    }
}

impl Drop for Approver {
    fn drop(&mut self) {
        if matches!(self.0.child.try_wait(), Ok(None)) {
            self.0.kill();
        }
        RUNNING.fetch_sub(1, Relaxed);
    }
}
