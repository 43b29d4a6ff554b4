//! History as it will be when a part of a line begins.

use assay_syntax::shell::{Event, Hiding};

use crate::{
    call::Call,
    lines::Unfolded,
    meter::{Halt, Meter},
    part::Naming,
    policy::Policy,
    rules::{Ending, Rule},
    state::{Cells, Draft},
};

/// Plays the earlier parts of a line to the rules, on a copy of the cells.
pub(super) struct Rehearsal<'a> {
    policy: &'a Policy,
    unfolded: &'a Unfolded<'a>,
    /// The rules that hear of the parts of this tool's calls.
    watchers: Vec<&'a Rule>,
    present: &'a dyn Cells,
    meter: &'a Meter<'a>,
    events: Vec<Event>,
    cells: Draft<'a>,
    /// How many of the events have been played.
    played: usize,
    /// For each part.
    told: Vec<Told<'a>>,
}

/// What the rules have been told of a part.
#[derive(Clone, Default)]
enum Told<'a> {
    /// Its turn has not come, or no rule hears of it.
    #[default]
    Nothing,
    /// It was left out, as the judged part's own write.
    Skipped,
    Began(Box<Call>, Vec<(&'a Rule, u64)>),
    Ended {
        has_succeeded: bool,
    },
}

impl<'a> Rehearsal<'a> {
    pub(super) fn new(
        policy: &'a Policy,
        unfolded: &'a Unfolded<'a>,
        watchers: Vec<&'a Rule>,
        present: &'a dyn Cells,
        meter: &'a Meter<'a>,
    ) -> Self {
        Rehearsal {
            policy,
            unfolded,
            watchers,
            present,
            meter,
            events: unfolded.line.events(),
            cells: Draft::new(present),
            played: 0,
            told: vec![Told::Nothing; unfolded.line.parts.len()],
        }
    }

    /// The cells as the part at `judged` will find them.
    pub(super) fn before(&mut self, judged: usize) -> Result<&dyn Cells, Halt> {
        let turn = self
            .events
            .iter()
            .position(|event| *event == Event::Begin(judged));
        let turn = turn.unwrap_or(0);
        self.meter.spend(self.told.len() / 8)?;
        // What has succeeded for one part need not have for the next, as in `a && b; c`.
        if turn < self.played || !self.is_true_for(judged) {
            self.cells = Draft::new(self.present);
            self.played = 0;
            self.told.fill(Told::Nothing);
        }
        while self.played < turn {
            match self.events.get(self.played) {
                Some(&Event::Begin(position)) => self.begin(position, judged)?,
                Some(&Event::End(position)) => self.end(position, judged)?,
                None => {}
            }
            self.played += 1;
        }
        // Inside one stage of a pipe, `a && b` still ends `a` before `b`.
        for position in 0..judged {
            if self.has_succeeded(position, judged) {
                self.end(position, judged)?;
            }
        }
        Ok(&self.cells)
    }

    fn has_succeeded(&self, position: usize, judged: usize) -> bool {
        let judged = self.unfolded.line.parts.get(judged);
        judged.is_some_and(|part| part.follows_success_of(position))
    }

    /// Whether the part at `position` is a write of the command at `judged`, or of its pipe.
    fn is_own_write(&self, position: usize, judged: usize) -> bool {
        let parts = &self.unfolded.line.parts;
        let is_command = parts
            .get(judged)
            .is_some_and(|part| part.command().is_some());
        is_command
            && parts
                .get(position)
                .is_some_and(|part| part.belongs_to(judged))
    }

    /// Whether all that has been played also holds for the part at `judged`.
    fn is_true_for(&self, judged: usize) -> bool {
        self.told
            .iter()
            .enumerate()
            .all(|(position, told)| match told {
                Told::Nothing => true,
                Told::Skipped => self.is_own_write(position, judged),
                _ if self.is_own_write(position, judged) => false,
                Told::Began(..) => true,
                Told::Ended { has_succeeded } => {
                    *has_succeeded == self.has_succeeded(position, judged)
                }
            })
    }

    fn begin(&mut self, position: usize, judged: usize) -> Result<(), Halt> {
        let is_heard_by = |rule: &Rule| {
            let mut names = self.unfolded.fits(position).iter();
            names.any(|(name, _)| rule.watched.0.contains(name))
        };
        if !self.watchers.iter().any(|rule| is_heard_by(rule)) {
            return Ok(());
        }
        let mut told = Told::Skipped;
        if !self.is_own_write(position, judged)
            && let Some(call) = self.unfolded.past_call(position)
        {
            let mut stamps = Vec::new();
            for &rule in &self.watchers {
                if rule.watched.naming(&call) != Naming::No {
                    self.meter.spend(64)?;
                    let view = rule.view(&call, self.meter);
                    stamps.push((rule, rule.watcher().begin(view, &mut self.cells)?));
                }
            }
            told = Told::Began(Box::new(call), stamps);
        }
        if let Some(place) = self.told.get_mut(position) {
            *place = told;
        }
        Ok(())
    }

    fn end(&mut self, position: usize, judged: usize) -> Result<(), Halt> {
        let has_succeeded = self.has_succeeded(position, judged);
        let hiding = self
            .unfolded
            .line
            .parts
            .get(position)
            .map_or(Hiding::Sequel, |part| part.hiding);
        let Some(told) = self.told.get_mut(position) else {
            return Ok(());
        };
        let Told::Began(call, stamps) = told else {
            return Ok(());
        };
        // Nobody has seen its result yet, which `failed_when` would have to judge.
        let ending = match has_succeeded {
            true if self.policy.rules_of(call).failed_when.is_empty() => Ending::Succeeded(None),
            true => Ending::Unproven(None),
            false => Ending::Unproven(Some(hiding)),
        };
        for (rule, stamp) in stamps {
            let view = rule.view(call, self.meter);
            let ending = rule.as_heard(call, ending.clone());
            rule.watcher().end(view, *stamp, &ending, &mut self.cells)?;
        }
        *told = Told::Ended { has_succeeded };
        Ok(())
    }
}
