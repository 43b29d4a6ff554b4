//! Who is told what a replay decides.

use assay_engine::{Decision, json::Json};
use assay_traces::Recorded;

/// Gets the decisions of a replay. A call that waited is heard of after later ones.
pub trait Listener {
    /// Whether calls to this tool are to be judged at all.
    fn wants(&self, tool: &str) -> bool;

    /// `position` is the call's place among those of its conversation.
    fn hear(&mut self, position: usize, recorded: &Recorded, decision: Decision);

    /// Gets what the rules for results say of the result of a call that it has heard of.
    fn hear_of_result(&mut self, position: usize, recorded: &Recorded, verdict: ResultVerdict);
}

/// What the rules for results make of one result.
pub struct ResultVerdict<'a> {
    pub decision: Decision,
    pub recorded: Option<&'a Json>,
    /// What a host would have passed on. `None` if it would have withheld it.
    pub delivered: Option<Json>,
}

/// For a replay that only builds the history, and so can skip the work of judging it.
pub struct NoListener;

impl Listener for NoListener {
    fn wants(&self, _: &str) -> bool {
        false
    }

    fn hear(&mut self, _: usize, _: &Recorded, _: Decision) {}

    fn hear_of_result(&mut self, _: usize, _: &Recorded, _: ResultVerdict) {}
}
