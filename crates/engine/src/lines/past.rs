//! The parts of a call that has run, and what the call's own status says of each.

use assay_syntax::shell::{Action, Event, Hiding};

use super::{Cargo, Lines, Unfolded};
use crate::{
    call::Call,
    meter::{Halt, Meter},
    part::PartFacts,
};

/// The parts of one call, as history rules hear of them.
pub(crate) struct PastParts {
    /// By position. `None` is one that the policy has no name for.
    pub(crate) parts: Vec<Option<PastPart>>,
    pub(crate) events: Vec<Event>,
}

pub(crate) struct PastPart {
    pub(crate) call: Call,
    /// What keeps the call's success from proving this part's.
    pub(crate) hiding: Option<Hiding>,
    /// No other part adds to the call's result, or can fail after this one has succeeded.
    pub(crate) is_alone: bool,
}

impl Lines {
    /// The parts of `call`, if its tool carries any.
    pub(crate) fn past_parts(&self, call: &Call, meter: &Meter) -> Result<Option<PastParts>, Halt> {
        let Some(carrier) = self.carrier(&call.tool) else {
            return Ok(None);
        };
        Ok(Some(match self.unfold(call, carrier, meter)? {
            Ok(unfolded) => PastParts::of(&unfolded),
            Err(_) => PastParts::of_unread(call),
        }))
    }
}

impl PastParts {
    fn of(unfolded: &Unfolded) -> PastParts {
        let line = &unfolded.line;
        let is_of_files = unfolded.carrier.cargo != Cargo::Line;
        let speaking = line.parts.iter().filter(|part| match &part.action {
            Action::Run(command) => !command.is_silent(),
            Action::Touch(_) => is_of_files,
        });
        let has_one_speaker = speaking.count() == 1 && !line.has_tests;
        let mut parts = Vec::with_capacity(line.parts.len());
        for (position, part) in line.parts.iter().enumerate() {
            let is_last = position + 1 == line.parts.len();
            let is_speaker = part.command().is_none_or(|command| !command.is_silent());
            parts.push(unfolded.past_call(position).map(|call| PastPart {
                call,
                hiding: if line.proves(position) {
                    None
                } else {
                    Some(part.hiding)
                },
                is_alone: has_one_speaker && is_last && is_speaker,
            }));
        }
        PastParts {
            parts,
            events: line.events(),
        }
    }

    /// A line that cannot be read may have done anything, and proves nothing.
    fn of_unread(call: &Call) -> PastParts {
        let facts = PartFacts {
            is_anything: true,
            ..PartFacts::default()
        };
        let part = PastPart {
            call: call.part(call.tool.clone(), None, facts),
            hiding: None,
            is_alone: false,
        };
        PastParts {
            parts: vec![Some(part)],
            events: vec![Event::Begin(0), Event::End(0)],
        }
    }
}
