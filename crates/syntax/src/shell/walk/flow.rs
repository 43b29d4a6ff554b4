//! Lists, pipes, branches, loops and functions.

use smol_str::SmolStr;

use super::{
    Function, Walked, Walker,
    state::{Outcome, State, Value, gather},
};
use crate::shell::{
    line::{Hiding, Part},
    tree::{Branch, Connector, Form, Pipeline, Spelling, Stage, Statement},
    word::Word,
};

/// What walking one stage costs, so that loops and functions cannot multiply without end.
const BYTES_PER_STAGE: usize = 256;
/// A loop over more words than this is walked once, with its variable unknown.
const MAX_ROUNDS: usize = 256;

/// As in `a || exit`, where the status is that of the failure.
fn exits_with_last_status(pipeline: &Pipeline) -> bool {
    matches!(
        pipeline.stages.as_slice(),
        [Stage { form: Form::Simple(command), .. }] if matches!(command.text, "exit" | "exit $?")
    )
}

/// The variable that says which definition of a function is in force.
fn definition_of(function: &str) -> String {
    format!("{function}()")
}

impl<'s> Walker<'_, 's> {
    pub(super) fn script(&mut self, script: &'s [Statement<'s>], state: State) -> Walked<Outcome> {
        let Some((last, earlier)) = script.split_last() else {
            return Ok(Outcome::regardless(state));
        };
        let mut state = state;
        for statement in earlier {
            state = self.statement(statement, state)?.either();
        }
        self.statement(last, state)
    }

    fn statement(&mut self, statement: &'s Statement<'s>, state: State) -> Walked<Outcome> {
        if !statement.is_background {
            return self.chain(statement, state);
        }
        let start = self.next_position();
        self.subshell(|walker| walker.chain(statement, state.clone()))?;
        self.put_in_background(start);
        Ok(Outcome::regardless(state))
    }

    /// Notes that the parts from `start` on may run until the line ends.
    pub(super) fn put_in_background(&mut self, start: usize) {
        for part in self.parts_in(start..self.next_position()) {
            part.ends_before = usize::MAX;
            part.hiding = Hiding::Background;
        }
    }

    fn chain(&mut self, statement: &'s Statement<'s>, state: State) -> Walked<Outcome> {
        let mut outcome = self.pipeline(&statement.first, state)?;
        for (connector, pipeline) in &statement.rest {
            let Outcome { success, failure } = outcome;
            match connector {
                Connector::And => {
                    outcome = self.pipeline(pipeline, success)?;
                    outcome.failure.merge(&failure);
                }
                Connector::Or => {
                    let exits_before = self.jumps.exit.clone();
                    outcome = self.pipeline(pipeline, failure)?;
                    if exits_with_last_status(pipeline) {
                        self.jumps.exit = exits_before;
                    }
                    outcome.success.merge(&success);
                }
            }
        }
        Ok(outcome)
    }

    fn pipeline(&mut self, pipeline: &'s Pipeline<'s>, state: State) -> Walked<Outcome> {
        let start = self.next_position();
        let outer_files = std::mem::take(&mut self.output_files);
        let mut outcome = match pipeline.stages.as_slice() {
            [only] => self.stage(only, state)?,
            stages => self.pipe(stages, state)?,
        };
        let end = self.next_position();
        for position in std::mem::replace(&mut self.output_files, outer_files) {
            if let Some(write) = self.findings.parts.get_mut(position) {
                write.owners = Some(start..end);
                write.ends_before = start;
            }
        }
        if pipeline.is_negated {
            std::mem::swap(&mut outcome.success, &mut outcome.failure);
        }
        Ok(outcome)
    }

    /// Stages that run side by side, each in a process of its own.
    fn pipe(&mut self, stages: &'s [Stage<'s>], state: State) -> Walked<Outcome> {
        let start = self.next_position();
        let outer_setting = self.setting.clone();
        let mut success = state.clone();
        let mut last_start = start;
        for stage in stages {
            last_start = self.next_position();
            let inner = self.subshell(|walker| walker.stage(stage, state.clone()))?;
            if !state.has_pipefail {
                success.proven.clone_from(&state.proven);
            }
            if inner.is_reachable {
                success.proven.add_all(&inner.proven);
            }
            self.setting.input = self.printed.take();
            let parts = self.findings.parts.iter().skip(last_start);
            let programs = parts.filter_map(|part| Some(part.command()?.program.clone()));
            let earlier = self.setting.piped_from.iter().cloned();
            self.setting.piped_from = earlier.chain(programs).collect();
            self.findings
                .spend(size_of::<SmolStr>() * self.setting.piped_from.len())?;
        }
        self.setting = outer_setting;
        let end = self.next_position();
        for part in self.parts_in(start..end) {
            part.ends_before = part.ends_before.max(end);
        }
        if !state.has_pipefail {
            for part in self.parts_in(start..last_start) {
                part.hiding = Hiding::Pipe;
            }
        }
        Ok(Outcome {
            success,
            failure: state,
        })
    }

    fn stage(&mut self, stage: &'s Stage<'s>, mut state: State) -> Walked<Outcome> {
        self.findings.spend(BYTES_PER_STAGE)?;
        let outer_input = self.setting.input.clone();
        let outcome = match &stage.form {
            Form::Simple(command) => self.simple_command(command, &stage.redirects, state)?,
            compound => {
                let files = self.redirect(&stage.redirects, &mut state)?;
                // If a redirect fails, nothing of the command runs.
                let unchanged = state.clone();
                let mut outcome = self.nested(|walker| walker.compound(compound, state))?;
                if !stage.redirects.is_empty() {
                    outcome.failure.merge(&unchanged);
                }
                outcome.success.proven.add_all(&files);
                self.printed = None;
                outcome
            }
        };
        self.setting.input = outer_input;
        self.findings
            .spend(BYTES_PER_STAGE * self.jumps.traps.len())?;
        for (_, since_trap) in &mut self.jumps.traps {
            since_trap.merge(&outcome.success);
            since_trap.merge(&outcome.failure);
        }
        Ok(outcome)
    }

    fn compound(&mut self, form: &'s Form<'s>, mut state: State) -> Walked<Outcome> {
        match form {
            Form::Simple(command) => self.simple_command(command, &[], state),
            Form::Group(body) => self.script(body, state),
            Form::Subshell(body) => {
                let inner = self.subshell(|walker| walker.script(body, state.clone()))?;
                Ok(Outcome {
                    success: state.after_process(&inner),
                    failure: state,
                })
            }
            Form::If {
                branches,
                otherwise,
            } => self.conditional(branches, otherwise, state),
            Form::While { branch, is_until } => self.repeat(state, |walker, state| {
                let Outcome { success, failure } = walker.script(&branch.condition, state)?;
                let (goes_on, stops) = if *is_until {
                    (failure, success)
                } else {
                    (success, failure)
                };
                let mut end = walker.script(&branch.body, goes_on)?.either();
                end.merge(&stops);
                Ok(end)
            }),
            Form::For {
                variable,
                values,
                body,
            } => self.for_loop(variable, values.as_deref(), body, state),
            Form::Case { words, bodies } => {
                self.expand_all(words, &mut state)?;
                // A body may be entered from the start, or fall through from the one before it.
                for body in bodies {
                    let end = self.script(body, state.clone())?.either();
                    state.merge(&end);
                }
                Ok(Outcome::regardless(state))
            }
            Form::Function { name, body } => {
                let position = self.functions.len().to_string();
                state.set(&definition_of(name), Value::of(position));
                self.functions.push(Function {
                    name,
                    body,
                    state: state.clone(),
                    is_called: false,
                });
                Ok(Outcome::regardless(state))
            }
            Form::Test(words) => {
                self.findings.has_tests = true;
                self.expand_all(words, &mut state)?;
                Ok(Outcome::regardless(state))
            }
        }
    }

    fn conditional(
        &mut self,
        branches: &'s [Branch<'s>],
        otherwise: &'s [Statement<'s>],
        mut state: State,
    ) -> Walked<Outcome> {
        let mut outcome = Outcome::regardless(state.unreachable());
        for branch in branches {
            let Outcome { success, failure } = self.script(&branch.condition, state)?;
            outcome.merge(&self.script(&branch.body, success)?);
            state = failure;
        }
        outcome.merge(&self.script(otherwise, state)?);
        Ok(outcome)
    }

    fn for_loop(
        &mut self,
        variable: &str,
        values: Option<&'s [Spelling<'s>]>,
        body: &'s [Statement<'s>],
        mut state: State,
    ) -> Walked<Outcome> {
        let mut words = match values {
            Some(values) => self.expand_all(values, &mut state)?,
            None => vec![Word::unknown()],
        };
        // The body of a loop over nothing is judged too.
        let may_be_skipped = words.is_empty() || words.len() > MAX_ROUNDS || values.is_none();
        if may_be_skipped {
            words = vec![Word::unknown()];
        }
        let mut outcome = Outcome::regardless(state);
        let outer_skip = self.jumps.skip.take();
        for word in words {
            let value = Value::from(&word);
            let mut state = outcome.either();
            state.set(variable, value.clone());
            outcome = if may_be_skipped || word.is_glob || word.may_split {
                let mut outcome = self.repeat(state, |walker, mut state| {
                    state.set(variable, value.clone());
                    Ok(walker.script(body, state)?.either())
                })?;
                outcome.change_both(|state| state.set(variable, Value::UNKNOWN));
                outcome
            } else {
                self.in_loop(|walker| walker.script(body, state))?
            };
            outcome.allow_for(self.jumps.skip.as_ref());
        }
        self.pass_skips_on(outer_skip);
        Ok(outcome)
    }

    fn in_loop<T>(&mut self, walk: impl FnOnce(&mut Self) -> Walked<T>) -> Walked<T> {
        let was_in_loop = std::mem::replace(&mut self.jumps.is_in_loop, true);
        let walked = walk(self);
        self.jumps.is_in_loop = was_in_loop;
        walked
    }

    /// A `break 2` or a `return` leaves more than the innermost loop.
    fn pass_skips_on(&mut self, outer: Option<State>) {
        if let Some(outer) = outer {
            gather(&mut self.jumps.skip, &outer);
        }
        if !self.jumps.is_in_loop && !self.jumps.is_in_function {
            self.jumps.skip = None;
        }
    }

    /// A loop that runs any number of times. Its parts are listed from a state that holds at the
    /// start of every `round`: once, or twice if it writes.
    fn repeat(
        &mut self,
        mut state: State,
        round: impl Fn(&mut Self, State) -> Walked<State>,
    ) -> Walked<Outcome> {
        let start = self.next_position();
        let outer_skip = self.jumps.skip.take();
        loop {
            let mut end = Outcome::regardless(self.in_loop(|walker| round(walker, state.clone()))?);
            end.allow_for(self.jumps.skip.as_ref());
            if !state.widen(&end.success) {
                break;
            }
            self.findings.parts.truncate(start);
        }
        // What one round writes comes before all of the next.
        if self.findings.parts.iter().skip(start).any(Part::is_write) {
            self.in_loop(|walker| round(walker, state.clone()))?;
        }
        self.pass_skips_on(outer_skip);
        Ok(Outcome::regardless(state))
    }

    /// Walks each function of this name that may be in force. `None` if the script has defined none.
    pub(super) fn call(&mut self, words: &[Word], state: &State) -> Walked<Option<Outcome>> {
        let Some((name, arguments)) = words.split_first() else {
            return Ok(None);
        };
        if self.functions.is_empty() {
            return Ok(None);
        }
        self.findings.spend(self.functions.len())?;
        let in_force: Option<usize> = state.value(&definition_of(&name.text)).text.parse().ok();
        let mut bodies = Vec::new();
        for (position, function) in self.functions.iter_mut().enumerate() {
            if function.name != name.text {
                continue;
            }
            if in_force.is_none_or(|certain| certain == position) {
                function.is_called = true;
                bodies.push(function.body);
            }
        }
        if bodies.is_empty() {
            return Ok(None);
        }
        // A definition may have been in a branch that was not taken, or in a subshell.
        let mut outcome = Outcome::regardless(if in_force.is_some() {
            state.unreachable()
        } else {
            state.clone()
        });
        for body in bodies {
            let mut inner = state.clone();
            inner.set_arguments(arguments, 1);
            outcome.merge(&self.function_body(body, inner)?);
        }
        outcome.change_both(State::forget_arguments);
        Ok(Some(outcome))
    }

    fn function_body(&mut self, body: &'s Stage<'s>, state: State) -> Walked<Outcome> {
        let outer_skip = self.jumps.skip.take();
        let was_in_function = std::mem::replace(&mut self.jumps.is_in_function, true);
        let was_in_loop = std::mem::replace(&mut self.jumps.is_in_loop, false);
        let mut outcome = self.stage(body, state)?;
        outcome.allow_for(self.jumps.skip.as_ref());
        self.jumps.is_in_function = was_in_function;
        self.jumps.is_in_loop = was_in_loop;
        self.pass_skips_on(outer_skip);
        Ok(outcome)
    }

    /// A function may be called in a way that is not seen, or by a later line.
    pub(super) fn walk_uncalled_functions(&mut self) -> Walked<()> {
        let mut position = 0;
        while let Some(function) = self.functions.get(position) {
            if !function.is_called {
                let (body, mut state) = (function.body, function.state.clone());
                state.forget_arguments();
                self.function_body(body, state)?;
            }
            position += 1;
        }
        Ok(())
    }
}
