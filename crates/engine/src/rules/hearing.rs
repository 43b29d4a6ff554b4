//! Telling one rule that a call began or ended, and so did each of its parts.
//!
//! All parts begin with their call, so that they are reserved together. When it ends, they end in
//! their own order, and each counts as having begun in its turn.

use assay_syntax::shell::Event;

use super::{
    rule::Rule,
    watch::{CallView, Ending},
};
use crate::{
    call::Call,
    lines::{PastPart, PastParts},
    meter::Halt,
    part::Naming,
    state::{CellsMut, Stamp},
};

impl PastPart {
    /// How the part ended, given how its call did.
    pub(crate) fn ending(&self, of_call: &Ending) -> Ending {
        match (of_call, self.hiding) {
            (Ending::Withdrawn, _) => Ending::Withdrawn,
            (Ending::Failed, None) if self.is_alone => Ending::Failed,
            (Ending::Failed, _) => Ending::Unproven(None),
            (_, Some(hiding)) => Ending::Unproven(Some(hiding)),
            // Another command may have written the result.
            (Ending::Succeeded(_), None) if !self.is_alone => Ending::Succeeded(None),
            (ending, None) => ending.clone(),
        }
    }
}

impl Rule {
    /// The parts that the rule hears of, each with its position.
    fn heard_parts<'p>(&self, parts: &'p PastParts) -> impl Iterator<Item = (usize, &'p PastPart)> {
        let named = parts.parts.iter().enumerate();
        let named = named.filter_map(|(position, part)| Some((position, part.as_ref()?)));
        named.filter(|(_, part)| self.watched.naming(&part.call) != Naming::No)
    }

    /// False if the rule is told of the call only for the sake of its parts.
    fn hears_call_itself(&self, view: CallView, parts: Option<&PastParts>) -> bool {
        parts.is_none() || self.watched.contains(&view.call.tool)
    }

    /// The `ending` of a part, unless that is a success of what only may be one of the rule's.
    pub(crate) fn as_heard(&self, part: &Call, ending: Ending) -> Ending {
        match ending {
            Ending::Succeeded(_) | Ending::Assumed if self.watched.naming(part) != Naming::Yes => {
                Ending::Unknown
            }
            ending => ending,
        }
    }

    /// Tells the rule that the call in `view` began, with its `parts` if it has any.
    pub(crate) fn hear_begin(
        &self,
        view: CallView,
        parts: Option<&PastParts>,
        cells: &mut dyn CellsMut,
    ) -> Result<Stamp, Halt> {
        let mut stamp = Stamp {
            rule: self.fingerprint,
            value: 0,
            of_parts: Box::default(),
        };
        if self.hears_call_itself(view, parts) {
            stamp.value = self.watcher().begin(view, cells)?;
        }
        if let Some(parts) = parts {
            let mut values = Vec::new();
            for (_, PastPart { call, .. }) in self.heard_parts(parts) {
                view.meter.spend(16)?;
                values.push(self.watcher().begin(CallView { call, ..view }, cells)?);
            }
            stamp.of_parts = values.into();
        }
        Ok(stamp)
    }

    /// Tells the rule that a call which has ended as unknown is running after all.
    pub(crate) fn hear_reopening(
        &self,
        view: CallView,
        parts: Option<&PastParts>,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        if self.hears_call_itself(view, parts) {
            self.watcher().reopen(view, &Ending::Unknown, cells)?;
        }
        for (_, part) in parts.into_iter().flat_map(|parts| self.heard_parts(parts)) {
            view.meter.spend(16)?;
            let call = &part.call;
            let ending = part.ending(&Ending::Unknown);
            self.watcher()
                .reopen(CallView { call, ..view }, &ending, cells)?;
        }
        Ok(())
    }

    /// Tells the rule how the call ended to which it gave `stamp`. `ending_of` says so of a part.
    pub(crate) fn hear_end(
        &self,
        view: CallView,
        stamp: &Stamp,
        ending: &Ending,
        parts: Option<&PastParts>,
        ending_of: impl Fn(&PastPart) -> Result<Ending, Halt>,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        if let Some(parts) = parts {
            self.end_parts(view, &stamp.of_parts, parts, ending_of, cells)?;
        }
        if self.hears_call_itself(view, parts) {
            self.watcher().end(view, stamp.value, ending, cells)?;
        }
        Ok(())
    }

    fn end_parts(
        &self,
        view: CallView,
        stamps: &[u64],
        parts: &PastParts,
        ending_of: impl Fn(&PastPart) -> Result<Ending, Halt>,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        let watcher = self.watcher();
        let mut open = vec![None; parts.parts.len()];
        for ((position, part), stamp) in self.heard_parts(parts).zip(stamps) {
            if let Some(place) = open.get_mut(position) {
                *place = Some((part, *stamp));
            }
        }
        // If another call has moved the rule's clock meanwhile, it may have come after any part.
        let clock = watcher.clock(view, cells)?;
        let is_undisturbed = clock.is_some() && clock == stamps.first().copied();
        for event in &parts.events {
            let (Event::Begin(position) | Event::End(position)) = *event;
            let Some(Some((part, stamp))) = open.get_mut(position) else {
                continue;
            };
            view.meter.spend(16)?;
            let call = &part.call;
            match event {
                Event::Begin(_) if is_undisturbed => {
                    *stamp = watcher.clock(view, cells)?.unwrap_or(*stamp)
                }
                Event::Begin(_) => {}
                Event::End(_) => {
                    let ending = self.as_heard(call, ending_of(part)?);
                    watcher.end(CallView { call, ..view }, *stamp, &ending, cells)?;
                }
            }
        }
        Ok(())
    }
}
