//! Starting and stopping the programs that Assay runs: servers on stdio, and `--approve-with`.
//!
//! Each gets a process group of its own. A launcher such as `npx` or `sh` passes no signal on, so
//! only the group reaches the real server.

use std::{
    ffi::OsString,
    io,
    process::{Child, Command, Stdio},
    time::Duration,
};

use crate::http::TOKEN_VARIABLE;

/// A running program, with all that it starts.
pub(crate) struct Program {
    pub(crate) child: Child,
    /// Ends the group if this process is killed.
    keeper: Option<Child>,
}

impl Program {
    /// Starts a server with its input and output piped.
    pub(crate) fn server(command: &[OsString], stderr: Stdio) -> io::Result<Program> {
        let Some((program, arguments)) = command.split_first() else {
            return Err(io::Error::other("no command was given"));
        };
        let mut command = Command::new(program);
        command
            .args(arguments)
            .stdout(Stdio::piped())
            .stderr(stderr);
        Program::start(&mut command).map_err(|error| {
            io::Error::other(format!("cannot start `{}`: {error}", program.display()))
        })
    }

    /// Starts `command` with its input piped, and without our own token.
    pub(crate) fn start(command: &mut Command) -> io::Result<Program> {
        command.env_remove(TOKEN_VARIABLE).stdin(Stdio::piped());
        let child = group::spawn(command)?;
        let keeper = group::keeper(&child);
        Ok(Program { child, keeper })
    }

    /// Closes the program's input, then asks its group to end, then kills that. Gives the exit
    /// code, or 1 if there is none.
    pub(crate) fn stop(&mut self) -> u8 {
        let child = &mut self.child;
        child.stdin = None;
        holds_within_a_second(|| has_ended(child));
        group::terminate(child);
        if !holds_within_a_second(|| has_ended(child) && group::is_empty(child)) {
            self.kill();
        }
        let code = self.child.wait().ok().and_then(|status| status.code());
        code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1)
    }

    /// Ends the whole group at once.
    pub(crate) fn kill(&mut self) {
        group::kill(&self.child);
        // It may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // The group's number may soon be another's, which the keeper must not signal.
        if let Some(keeper) = &mut self.keeper {
            let _ = keeper.kill();
            let _ = keeper.wait();
        }
    }
}

fn has_ended(child: &mut Child) -> bool {
    !matches!(child.try_wait(), Ok(None))
}

fn holds_within_a_second(mut condition: impl FnMut() -> bool) -> bool {
    for _ in 0..200 {
        if condition() {
            return true;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    false
}

#[cfg(unix)]
mod group {
    use std::{
        io,
        os::unix::process::CommandExt,
        process::{Child, Command, Stdio},
    };

    use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

    /// Its input is a pipe from this process, and so closes however this process ends.
    const KEEPER: &str = r#"read line; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1""#;

    pub(super) fn spawn(command: &mut Command) -> io::Result<Child> {
        command.process_group(0).spawn()
    }

    /// `None` on a system without a shell.
    pub(super) fn keeper(leader: &Child) -> Option<Child> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", KEEPER, "assay-keeper", &leader.id().to_string()]);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        spawn(&mut command).ok()
    }

    pub(super) fn terminate(leader: &Child) {
        let _ = kill_process_group(Pid::from_child(leader), Signal::TERM);
    }

    pub(super) fn kill(leader: &Child) {
        let _ = kill_process_group(Pid::from_child(leader), Signal::KILL);
    }

    pub(super) fn is_empty(leader: &Child) -> bool {
        test_kill_process_group(Pid::from_child(leader)).is_err()
    }
}

/// Without process groups, only the program itself is ended.
#[cfg(not(unix))]
mod group {
    use std::{
        io,
        process::{Child, Command},
    };

    pub(super) fn spawn(command: &mut Command) -> io::Result<Child> {
        command.spawn()
    }

    pub(super) fn keeper(_: &Child) -> Option<Child> {
        None
    }

    pub(super) fn terminate(_: &Child) {}

    pub(super) fn kill(_: &Child) {}

    pub(super) fn is_empty(_: &Child) -> bool {
        true
    }
}
