//! Runs generated lines under real bash, where every program is a stub that logs its words, and
//! holds what ran against what was read. `ASSAY_LINES` sets how many lines are tried.
#![cfg(test)]
#![cfg(unix)]

mod lines;

use std::{
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{self, Stdio},
};

use assay_syntax::{
    AbsolutePath,
    shell::{self, Access, Action, Certainty, Command, Line, Operands, Surroundings},
};
use fastrand::Rng;
use lines::Generator;

/// Their stubs go on to the real program, since what those run is to be compared too.
const WRAPPERS: [&str; 9] = [
    "bash", "sh", "env", "timeout", "nice", "nohup", "xargs", "find", "cat",
];

/// One run of a stub.
#[derive(Debug)]
struct Run {
    program: String,
    has_succeeded: bool,
    folder: String,
    words: Vec<String>,
}

struct Scratch(PathBuf);

impl Scratch {
    fn new() -> Scratch {
        let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("bash-{}", process::id()));
        fs::create_dir_all(root.join("bin")).unwrap();
        let scratch = Scratch(root.canonicalize().unwrap());
        // One `printf` is one write, so stubs that run side by side do not mix their lines.
        let log = r#"entry=$(printf '%s\037' "${0##*/}" $status "$(pwd -P)" "$@"); printf '%s\036' "$entry" >> "$LOG""#;
        let decide = r#"case $FAILING in *" $1 "*) status=1;; *) status=0;; esac"#;
        scratch.add_stub("stub", &format!("{decide}\n{log}\nexit $status"));
        for name in WRAPPERS {
            let real = real_program(name);
            scratch.add_stub(
                name,
                &format!("status=0\n{log}\nexec {} \"$@\"", real.display()),
            );
        }
        scratch
    }

    fn add_stub(&self, name: &str, script: &str) {
        let path = self.0.join("bin").join(name);
        fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn folder(&self, name: &str) -> String {
        self.0.join("disk").join(name).to_str().unwrap().to_owned()
    }

    /// Whether the line's status was 0, and what ran.
    fn run(&self, line: &str, failing: &str) -> (bool, Vec<Run>) {
        let _ = fs::remove_dir_all(self.0.join("disk"));
        for folder in ["work/a/b", "work/b", "home/a"] {
            fs::create_dir_all(self.folder(folder)).unwrap();
        }
        let log = self.0.join("log");
        fs::write(&log, "").unwrap();
        // Its output ends only when the commands in the background have ended too.
        let output = process::Command::new(real_program("bash"))
            .args(["--norc", "-c", line])
            .current_dir(self.folder("work"))
            .env_clear()
            .env("PATH", self.0.join("bin"))
            .env("HOME", self.folder("home"))
            .env("LOG", &log)
            .env("FAILING", failing)
            .stdin(Stdio::null())
            .output()
            .unwrap();
        let entries = fs::read_to_string(log).unwrap();
        let runs = entries.split_terminator('\x1e').map(|entry| {
            let mut fields = entry.split_terminator('\x1f').map(String::from);
            Run {
                program: fields.next().unwrap(),
                has_succeeded: fields.next().unwrap() == "0",
                folder: fields.next().unwrap(),
                words: fields.collect(),
            }
        });
        (output.status.success(), runs.collect())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

fn real_program(name: &str) -> PathBuf {
    let mut candidates = ["/usr/bin", "/bin"]
        .map(|folder| Path::new(folder).join(name))
        .into_iter();
    candidates.find(|path| path.exists()).unwrap()
}

/// An unknown word or a glob may stand for any number of words.
fn words_agree(read: &[Option<&str>], ran: &[String]) -> bool {
    match (read, ran) {
        ([], _) => ran.is_empty(),
        ([Some(known), read @ ..], [word, ran @ ..]) => known == word && words_agree(read, ran),
        ([Some(_), ..], []) => false,
        ([None, read @ ..], _) => (0..=ran.len()).any(|taken| words_agree(read, &ran[taken..])),
    }
}

fn is_run_of(command: &Command, run: &Run) -> bool {
    let is_its_folder =
        |folder: Option<&AbsolutePath>| folder.is_none_or(|folder| folder.to_text() == run.folder);
    if command.program != run.program || !command.folders().any(is_its_folder) {
        return false;
    }
    let texts = command
        .words(Operands::All)
        .map(|word| word.map(|text| text.as_str()));
    let read: Vec<_> = texts
        .map(|text| text.filter(|text| !text.contains("**")))
        .collect();
    run.program != "stub" || words_agree(&read, &run.words)
}

/// Whether the part at `position` has succeeded, as far as the log can tell.
fn has_succeeded(line: &Line, position: usize, runs: &[Run]) -> bool {
    match line.parts[position].command() {
        Some(command) if command.program == "stub" => runs
            .iter()
            .any(|run| run.has_succeeded && is_run_of(command, run)),
        _ => true,
    }
}

fn written_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                written_files(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

fn is_write_of(line: &Line, path: &Path) -> bool {
    line.parts.iter().any(|part| match &part.action {
        Action::Touch(file) if file.access == Access::Write => {
            file.place.certainty == Certainty::Unknown || Path::new(&file.place.path) == path
        }
        _ => false,
    })
}

#[test]
fn what_runs_is_a_part_and_what_is_proven_has_succeeded() {
    let scratch = Scratch::new();
    let (work, home) = (
        AbsolutePath::parse(&scratch.folder("work")),
        scratch.folder("home"),
    );
    let surroundings = Surroundings {
        folder: work.as_ref(),
        home: Some(&home),
    };
    let count = env::var("ASSAY_LINES").map_or(400, |count| count.parse().unwrap());
    let (mut compared, mut proven) = (0, 0);
    for seed in 0..count {
        let mut generator = Generator {
            random: Rng::with_seed(seed),
            commands: 0,
        };
        let text = generator.script(seed as usize % 3);
        let line = match shell::read(&text, surroundings) {
            Ok(line) => line,
            // A function that is defined inside itself calls itself, as far as can be told.
            Err(shell::Unreadable::TooDeep | shell::Unreadable::TooLarge(_)) => continue,
            Err(cause) => panic!("seed {seed}: {cause}\n{text}"),
        };
        let numbers = (1..=generator.commands).filter(|_| generator.random.u8(..4) == 0);
        let failing: String = numbers.map(|number| format!(" c{number} ")).collect();
        let (is_success, runs) = scratch.run(&text, &failing);
        let case = format!("seed {seed}, with{failing}failing:\n{text}");

        for (order, run) in runs.iter().enumerate() {
            let follows_its_givens = |part: &shell::Part| {
                let mut given =
                    (0..line.parts.len()).filter(|earlier| part.follows_success_of(*earlier));
                given.all(|earlier| has_succeeded(&line, earlier, &runs[..order]))
            };
            let mut own = line.parts.iter().filter(|part| {
                part.command()
                    .is_some_and(|command| is_run_of(command, run))
            });
            assert!(own.clone().next().is_some(), "{run:?} is no part. {case}");
            assert!(
                own.any(follows_its_givens),
                "{run:?} ran after a failure. {case}"
            );
            compared += 1;
        }
        for position in
            (0..line.parts.len()).filter(|position| is_success && line.proves(*position))
        {
            assert!(
                has_succeeded(&line, position, &runs),
                "part {position} is not proven. {case}"
            );
            proven += 1;
        }
        for path in written_files(&scratch.0.join("disk")) {
            assert!(is_write_of(&line, &path), "{path:?} is no part. {case}");
        }
    }
    println!("{compared} runs were compared, and {proven} parts proven");
    assert!(compared > 2 * count && proven > count / 2);
}
