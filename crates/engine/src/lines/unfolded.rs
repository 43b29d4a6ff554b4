//! The parts of one call, each as the calls that the rules are shown.

use assay_syntax::{
    AbsolutePath,
    shell::{Access, Action, Certainty, Command, Fit, Line, Operands, Place},
};
use smallvec::{SmallVec, smallvec};
use smol_str::format_smolstr;

use super::{Carrier, Lines};
use crate::{
    call::Call,
    json::{Json, Text},
    meter::{Halt, Meter},
    object,
    part::{Naming, PartFacts, READ, WRITE},
};

/// The names that may stand for a part, each with how it fits.
type Fits = SmallVec<[(Text, Fit); 1]>;

/// A call, with its parts.
pub(crate) struct Unfolded<'a> {
    pub(crate) call: &'a Call,
    pub(crate) carrier: &'a Carrier,
    pub(crate) line: Line,
    /// For each part.
    fits: Vec<Fits>,
}

/// One way to read a part: in one of the folders that it may run in, and with one choice of operands.
pub(crate) struct Reading {
    pub(crate) call: Call,
    /// What its `path` or its `paths` name.
    pub(crate) places: Vec<Place>,
}

impl Lines {
    /// Finds the parts of a call to one of `carrier`'s tools, or says why they cannot be told.
    pub(crate) fn unfold<'a>(
        &self,
        call: &'a Call,
        carrier: &'a Carrier,
        meter: &Meter,
    ) -> Result<Result<Unfolded<'a>, String>, Halt> {
        let args = call.args.as_ref().unwrap_or(&Json::Null);
        let line = match carrier.read(call, args, self.home.as_deref()) {
            Ok(line) => line,
            Err(cause) => return Ok(Err(cause)),
        };
        let mut fits = Vec::with_capacity(line.parts.len());
        for position in 0..line.parts.len() {
            meter.spend(16 + self.patterns.len())?;
            fits.push(self.fits(&line, position));
        }
        Ok(Ok(Unfolded {
            call,
            carrier,
            line,
            fits,
        }))
    }

    fn fits(&self, line: &Line, position: usize) -> Fits {
        let mut fits = Fits::new();
        match line.parts.get(position).map(|part| &part.action) {
            Some(Action::Touch(file)) => {
                let name = name_of(file.access);
                if (name == READ && self.names_reads) || (name == WRITE && self.names_writes) {
                    fits.push((name, Fit::Yes));
                }
            }
            _ => {
                for (name, pattern) in &self.patterns {
                    match pattern.fit(line, position) {
                        Fit::No => {}
                        fit => fits.push((name.clone(), fit)),
                    }
                }
            }
        }
        fits
    }
}

fn name_of(access: Access) -> Text {
    match access {
        Access::Read => Text::new_static(READ),
        Access::Write | Access::Remove => Text::new_static(WRITE),
    }
}

fn known_or_null(text: Option<impl Into<Json>>) -> Json {
    text.map_or(Json::Null, Into::into)
}

fn command_args(
    command: &Command,
    which: Operands,
    folder: Option<&AbsolutePath>,
    places: &[Place],
) -> Json {
    object! {
        "program" => &command.program,
        "words" => Json::list(command.words(which).map(known_or_null)),
        "flags" => Json::list(command.flags().map(known_or_null)),
        "paths" => Json::list(places.iter().map(|place| known_or_null(place.known()))),
        "piped_from" => Json::list(command.piped_from.iter()),
        "cwd" => known_or_null(folder.map(AbsolutePath::to_text)),
        "text" => &command.text,
        "input" => command.input(),
    }
}

impl Unfolded<'_> {
    /// The names that may stand for the part at `position`.
    pub(crate) fn fits(&self, position: usize) -> &[(Text, Fit)] {
        self.fits.get(position).map_or(&[], |fits| fits)
    }

    /// The part at `position` in the words of a message.
    pub(crate) fn describe(&self, position: usize) -> Text {
        match self.line.parts.get(position).map(|part| &part.action) {
            Some(Action::Run(command)) => command.text.clone(),
            Some(Action::Touch(file)) => {
                let verb = match file.access {
                    Access::Read => "read",
                    Access::Write => "write",
                    Access::Remove => "remove",
                };
                format_smolstr!("{verb} {}", file.place)
            }
            None => Text::default(),
        }
    }

    /// Each way to read the part at `position`. A name that only may fit gets the naming `in_doubt`.
    pub(crate) fn readings(&self, position: usize, in_doubt: Naming) -> SmallVec<[Reading; 1]> {
        let names = self.fits(position).iter().map(|(name, fit)| match fit {
            Fit::Yes => (name.clone(), Naming::Yes),
            _ => (name.clone(), in_doubt),
        });
        let reading = |tool: Text, args, places: Vec<Place>| {
            let facts = PartFacts {
                names: names.clone().collect(),
                is_anything: false,
                has_glob: places
                    .iter()
                    .any(|place| place.certainty == Certainty::Glob),
            };
            Reading {
                call: self.call.part(tool, Some(args), facts),
                places,
            }
        };
        let command = match self.line.parts.get(position).map(|part| &part.action) {
            None => return SmallVec::new(),
            Some(Action::Run(command)) => command,
            Some(Action::Touch(file)) => {
                let tool = name_of(file.access);
                let args = object! { "path" => known_or_null(file.place.known()) };
                return smallvec![reading(tool, args, vec![file.place.clone()])];
            }
        };
        let mut choices = &[Operands::All][..];
        if command.has_doubtful_operands() {
            choices = &[Operands::All, Operands::Sure];
        }
        let tool = format_smolstr!("$ {}", command.name());
        let mut readings = SmallVec::new();
        for folder in command.folders() {
            for &which in choices {
                let places = command.places(which, folder);
                let args = command_args(command, which, folder, &places);
                readings.push(reading(tool.clone(), args, places));
            }
        }
        readings
    }

    /// The part at `position` as history hears of it. What its readings disagree on is unknown.
    pub(crate) fn past_call(&self, position: usize) -> Option<Call> {
        if self.fits(position).is_empty() {
            return None;
        }
        let mut readings = self.readings(position, Naming::Perhaps).into_iter();
        let mut call = readings.next()?.call;
        for other in readings {
            let (args, other_args) = call.args.as_ref().zip(other.call.args.as_ref())?;
            let agreed = args.members().iter().map(|(key, value)| {
                let is_agreed = other_args.get(key) == Some(value);
                (
                    key.clone(),
                    if is_agreed { value.clone() } else { Json::Null },
                )
            });
            call.args = Some(agreed.collect());
        }
        Some(call)
    }
}
