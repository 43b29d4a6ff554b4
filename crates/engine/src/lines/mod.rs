//! A call as several: the commands of its shell line, and the files that it reads and writes.
//!
//! Each of those parts is given to the rules as a call of its own, whose `part` holds the names
//! that stand for it. In its arguments, null is a word that is not known before the line runs.

mod carriers;
mod past;
mod unfolded;

use assay_syntax::shell::Pattern;
pub use carriers::is_file_tool;
pub(crate) use carriers::{Cargo, Carrier};
pub(crate) use past::{PastPart, PastParts};
pub(crate) use unfolded::{Reading, Unfolded};

use crate::{
    json::Text,
    part::{READ, WRITE, command_pattern},
    tools::ToolSet,
};

/// The name of the rule that refuses a line which cannot be read.
pub(crate) const SHELL_RULE: Text = Text::new_static("shell");

/// What a policy needs to find the parts of calls. Only a policy that names parts has one.
#[derive(Default)]
pub(crate) struct Lines {
    /// Those of the policy's `shell` come first, and so hide the built-in ones.
    pub(crate) carriers: Vec<Carrier>,
    /// Each command pattern, under its name with the `$ `.
    pub(crate) patterns: Vec<(Text, Pattern)>,
    pub(crate) names_reads: bool,
    pub(crate) names_writes: bool,
    /// The home folder of this process.
    pub(crate) home: Option<Text>,
}

impl Lines {
    /// How `tool` carries parts that the policy may name, if it does.
    pub(crate) fn carrier(&self, tool: &str) -> Option<&Carrier> {
        let carrier = self
            .carriers
            .iter()
            .find(|carrier| carrier.tools.contains(tool))?;
        match carrier.cargo {
            Cargo::Read if !self.names_reads => None,
            Cargo::Write | Cargo::Patch if !self.names_writes => None,
            _ => Some(carrier),
        }
    }

    /// The tools whose calls may have a part that one of `names` stands for.
    pub(crate) fn carriers_of(&self, names: &ToolSet) -> ToolSet {
        let has = |wanted: &str| names.0.iter().any(|name| name == wanted);
        let has_command = names.0.iter().any(|name| command_pattern(name).is_some());
        let mut tools = ToolSet::default();
        for carrier in &self.carriers {
            let is_needed = match carrier.cargo {
                Cargo::Line => has_command || has(READ) || has(WRITE),
                Cargo::Read => has(READ),
                Cargo::Write | Cargo::Patch => has(WRITE),
            };
            if is_needed {
                tools.0.extend_from_slice(&carrier.tools.0);
            }
        }
        tools
    }

    pub(crate) fn pattern(&self, name: &str) -> Option<&Pattern> {
        let (_, pattern) = self.patterns.iter().find(|(known, _)| known == name)?;
        Some(pattern)
    }
}
