//! The process that started this one, for `--conversation parent`.

use std::io;

/// Programs that start another and stay between it and the client, so that each proxy has a parent
/// of its own.
const LAUNCHERS: [&str; 19] = [
    "ash", "bash", "bunx", "conda", "dash", "fish", "npm", "npx", "pipx", "pixi", "pnpm", "poetry",
    "sh", "sudo", "timeout", "uv", "uvx", "yarn", "zsh",
];

pub(crate) struct Parent {
    id: u32,
    /// Ids are used again, and this tells their owners apart.
    start_time: String,
    program: String,
}

impl Parent {
    #[cfg(target_os = "linux")]
    pub(crate) fn find() -> io::Result<Parent> {
        /// Counted from the first field after the program's name.
        const START_TIME_FIELD: usize = 19;
        let id = std::os::unix::process::parent_id();
        let status = std::fs::read(format!("/proc/{id}/stat"))?;
        let status = String::from_utf8_lossy(&status);
        // The name is in parentheses, and may hold any character.
        let (_, rest) = status.split_once('(').ok_or(io::ErrorKind::InvalidData)?;
        let (program, fields) = rest.rsplit_once(')').ok_or(io::ErrorKind::InvalidData)?;
        let ticks = fields.split_whitespace().nth(START_TIME_FIELD);
        let ticks = ticks.ok_or(io::ErrorKind::InvalidData)?;
        // Ticks since boot stay the same when the clock is set, which a time of day would not.
        let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
        Ok(Parent {
            id,
            start_time: format!("{ticks}-{}", boot.trim()),
            program: program.to_owned(),
        })
    }

    #[cfg(all(unix, not(target_os = "linux")))]
    pub(crate) fn find() -> io::Result<Parent> {
        let id = std::os::unix::process::parent_id();
        let field = |name: &str| -> io::Result<String> {
            let output = std::process::Command::new("/bin/ps")
                .envs([("LC_ALL", "C"), ("TZ", "UTC")])
                .args(["-p", &id.to_string(), "-o", name])
                .output()?;
            if !output.status.success() {
                return Err(io::ErrorKind::NotFound.into());
            }
            Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
        };
        Ok(Parent {
            id,
            start_time: field("lstart=")?,
            program: field("ucomm=")?,
        })
    }

    #[cfg(not(unix))]
    pub(crate) fn find() -> io::Result<Parent> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// The same for every child of this parent, and for no other process.
    pub(crate) fn conversation(&self) -> String {
        format!("parent-{}-{}", self.id, self.start_time)
    }

    /// Its name, if it is probably not the MCP client itself.
    pub(crate) fn launcher(&self) -> Option<&str> {
        // npm calls itself `npm exec …`.
        let name = self.program.split(' ').next()?;
        LAUNCHERS.contains(&name).then_some(name)
    }
}
