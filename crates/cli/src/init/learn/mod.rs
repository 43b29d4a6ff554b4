//! `assay init --traces`: a draft of a policy from recorded runs, with no model.
//!
//! Each learner proposes the rules that enough conversations show. A learner only approximates
//! what the engine will do, so the draft is then replayed, and loses each rule that refuses a call
//! that succeeded.

mod arguments;
mod draft;
mod look_ups;
mod origins;
mod repeats;
mod rule;
mod runs;
mod scalars;
mod shapes;
mod states;
mod support;
mod verify;

use draft::Draft;
use runs::Runs;
use support::MIN_SUPPORT;

use crate::{Error, terminal::counted};

/// The text of a policy for the traces that these patterns name, and the number of its rules.
pub(super) fn draft(patterns: &[String]) -> Result<(String, usize), Error> {
    let runs = Runs::read(patterns)?;
    let mut rules = arguments::learn(&runs);
    rules.extend(look_ups::learn(&runs));
    rules.extend(states::learn(&runs));
    rules.extend(origins::learn(&runs));
    rules.extend(repeats::learn(&runs));
    let mut draft = Draft {
        conversations: runs.conversations.len(),
        errors_are_text: runs.errors_are_text,
        rules,
        other_tools: Default::default(),
    };
    verify::prune(&mut draft, &runs)?;
    // A rule is left out for another only once that has stood.
    draft.drop_implied_rules();
    // That may have changed which spellings the draft knows, and what is written must be what passed.
    verify::prune(&mut draft, &runs)?;
    if draft.rules.is_empty() {
        return Err(Error::Other(format!(
            "no rule can be learnt from {}: a rule needs {MIN_SUPPORT} that show it, in calls that succeeded",
            counted(draft.conversations, "conversation")
        )));
    }
    Ok((draft.render(), draft.rules.len()))
}
