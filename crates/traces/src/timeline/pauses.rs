//! One call that waited for a person.
//!
//! Frameworks end a tool's span when the call has to wait, and start another once the answer is there.

use foldhash::HashMap;

use super::{group::Member, span::Work};
use crate::repeats::{hash, hash_json};

/// Drops the span of each pause whose call was taken up again. The spans are in order of time.
pub(super) fn drop_resumed(members: &mut [Member]) {
    // The index and the end of each call that may be waiting.
    let mut waiting = HashMap::default();
    let mut resumed = Vec::new();
    let mut has_model = false;
    for (index, member) in members.iter().enumerate() {
        match &member.timed.span.work {
            // A call that follows a request to the model is one that the model has asked for anew.
            Work::Model(_) => {
                waiting = HashMap::default();
                has_model = true;
            }
            Work::Tool(run) if has_model => {
                let call = &run.recorded.call;
                let key = hash((&run.call_id, &call.tool, hash_json(call.args.as_ref())));
                // Where no span has a result, none can be told from a pause.
                if !run.may_be_paused {
                    let pauses: Vec<_> = waiting.remove(&key).unwrap_or_default();
                    let is_over = |(_, ended): &(usize, i128)| *ended <= member.timed.began;
                    resumed.extend(pauses.into_iter().filter(is_over));
                } else if let Some(ended) = member.timed.ended {
                    waiting
                        .entry(key)
                        .or_insert_with(Vec::new)
                        .push((index, ended));
                }
            }
            _ => {}
        }
    }
    for (index, _) in resumed {
        if let Some(pause) = members.get_mut(index) {
            pause.timed.span.work = Work::Other;
        }
    }
}
