//! `instead`: a command is refused, and another is offered in its place.

use assay_syntax::shell::Replacement;

use super::watch::RuleId;
use crate::{json::Text, tools::ToolSet};

/// The `instead` of one entry.
pub(crate) struct Instead {
    pub(crate) id: RuleId,
    /// The entry's command patterns.
    pub(crate) patterns: ToolSet,
    pub(crate) replacement: Replacement,
    /// The replacement as it is written.
    pub(crate) text: Text,
}
