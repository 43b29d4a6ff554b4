//! Random lines. They run only stubs, and write only files called `out…` in the folder they are in.

use fastrand::Rng;

/// Each is a word, or several, that the line may or may not be able to work out.
const WORDS: [&str; 42] = [
    "x",
    "'a b'",
    "\"c d\"",
    "e\\ f",
    "''",
    "\"\"",
    "é",
    "$V",
    "\"$V\"",
    "${V}z",
    "$W",
    "\"$W/$V\"",
    "$UNSET",
    "\"$UNSET\"",
    "~",
    "~/h",
    "'~'",
    "\"$HOME\"",
    "$PWD",
    "{p,q}r",
    "{1..3}",
    "s{t,{u,v}}",
    "'{p,q}'",
    "{solo}",
    "{08..10}",
    "$'t\\tu'",
    "$'\\x41\\101'",
    "\"\\$V\"",
    "\"a\\\\b\\c\"",
    "a#b",
    "y\\\nz",
    "\"$1\"",
    "$i",
    "${V:-d}",
    "$((1 + 2))",
    "k=~/v",
    "\"it's\"",
    "'$(no)'",
    "\\`no\\`",
    "$",
    "[",
    "$V{1,2}",
];

/// In these and in [`SIMPLE`], `%` is a command and `@` a script.
const COMPOUNDS: [&str; 22] = [
    "( @ )",
    "{ @; }",
    "{ @\n} > out1",
    "if @; then @; fi",
    "if @; then @; elif @; then @; else @; fi",
    "for i in one 'two 2'; do @; done",
    "for i in $V {m,n}; do @; done",
    "for i in one two; do % || break; @; done",
    "for i in one two; do % && continue; @; done",
    "for ((n = 0; n < 2; n++)); do @; done",
    "while %; do @; break; done",
    "until %; do @; break; done",
    "case $V in x) @;; *) @;; esac",
    "case x in (x) @;& y|z) @\nesac",
    "f() { @; }; f given",
    "function g { % || return 1; @; }; g",
    "unused() { @; }",
    "! { @; }",
    "[[ -n $( @ ) ]]",
    "(( $( @ ) + 1 ))",
    "time { @; }",
    "( trap '%' EXIT; @ )",
];

const SIMPLE: [&str; 44] = [
    "V=x",
    "V='one two'",
    "V=~/v",
    "W=$V",
    "V+=more",
    "export W=\"w $V\"",
    "unset V",
    "read V < /dev/null",
    ": ${V:=set}",
    "cd a",
    "cd b",
    "cd missing",
    "cd a/..",
    "cd",
    "cd -",
    "set -o pipefail",
    "set +o pipefail",
    "set -e",
    "% || exit 1",
    "% && exit 0",
    "% && exit",
    "exec %",
    "V=only %",
    "env V=1 %",
    "timeout 5 %",
    "nice -n 1 %",
    "nohup %",
    "command %",
    "time %",
    "% > out2",
    "% 2>&1 >> \"out 3\"",
    "% # && no",
    "bash -c '% && %; %'",
    "bash -o pipefail -c \"% | %\"",
    "sh -c '% \"$1\"' name given",
    "echo one | xargs %",
    "echo one | xargs -I{} % {}",
    "find . -name a -exec % {} \\;",
    "echo '%' | sh",
    "% `%`",
    "% ${UNSET:-$(%)}",
    "% <(%)",
    "% \"$(cat <<'END'\nno $(no) ) '\nEND\n)\"",
    "{ bash <<END\n% $(%)\nEND\n}",
];

pub(crate) struct Generator {
    pub(crate) random: Rng,
    /// How many commands it has made. Each has its number as its first word.
    pub(crate) commands: usize,
}

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        self.random.choice(choices).unwrap()
    }

    pub(crate) fn script(&mut self, depth: usize) -> String {
        let mut script = self.stage(depth);
        for _ in 0..self.random.usize(..=2 + depth / 2) {
            let operators = [" && ", " && ", " &&\n", " || ", "; ", "\n", " | ", " & "];
            let mut stage = self.stage(depth);
            let operator = self.pick(&operators);
            // After a pipe, `!` does not parse, and `time` is a program.
            if operator == " | " {
                stage = format!("{{ {stage}; }}");
            }
            script = script + operator + &stage;
        }
        script
    }

    fn stage(&mut self, depth: usize) -> String {
        let template = match self.random.u8(..10) {
            0..3 if depth > 0 => self.pick(&COMPOUNDS),
            0..6 => self.pick(&SIMPLE),
            _ => return self.command_with_words(depth),
        };
        let mut text = String::new();
        for c in template.chars() {
            match c {
                '%' => text += &self.command(),
                '@' => text += &self.script(depth - 1),
                _ => text.push(c),
            }
        }
        // A comment must end before whatever follows the stage.
        if template.contains('#') {
            return format!("{{ {text}\n}}");
        }
        text
    }

    fn command(&mut self) -> String {
        self.commands += 1;
        format!("stub c{}", self.commands)
    }

    fn command_with_words(&mut self, depth: usize) -> String {
        let mut command = self.command();
        for _ in 0..self.random.usize(..4) {
            command = command + " " + self.pick(&WORDS);
        }
        if depth > 0 && self.random.u8(..6) == 0 {
            command += &format!(" \"$( {} )\"", self.script(depth - 1));
        }
        command
    }
}
