//! Finding the earlier trace that the messages of a line go on with.

use assay_engine::json::Text;
use foldhash::HashMap;

use crate::{formats::ResponseIds, fragment::Placed, repeats};

/// What later lines may refer to. A trace is known by its index.
#[derive(Default)]
pub(crate) struct Links {
    by_response: HashMap<Text, usize>,
    /// By the mark of a trace's latest fragment, hashed with the name that its lines must share.
    by_latest: HashMap<u64, Vec<usize>>,
    /// The key under which each trace is in `by_latest`.
    keys: HashMap<usize, u64>,
}

impl Links {
    /// The trace that has the response with this id.
    pub(crate) fn with_response(&self, id: &Text) -> Option<usize> {
        self.by_response.get(id).copied()
    }

    /// The trace that a snapshot goes on from. The snapshot must hold that trace's latest fragment,
    /// and `knows` must say of the trace that it has read the calls up to there.
    pub(crate) fn continued_by(
        &self,
        name: Option<&Text>,
        snapshot: &[Placed],
        knows: impl Fn(usize, &[Placed], &[Option<u64>]) -> bool,
    ) -> Option<usize> {
        let marks = repeats::marks(snapshot);
        let mut is_last = true;
        for (place, (placed, mark)) in snapshot.iter().zip(&marks).enumerate().rev() {
            let Some(mark) = mark else {
                continue;
            };
            // Without ids, the very same messages are the same run made a second time.
            let is_rerun = is_last && placed.message_id.is_none();
            is_last = false;
            if !is_rerun
                && let Some(traces) = self.by_latest.get(&repeats::hash((name, mark)))
                && let Some(&index) = traces.last()
                && knows(index, snapshot.get(..place)?, &marks)
            {
                return Some(index);
            }
        }
        None
    }

    /// Notes where the trace with this index now ends.
    pub(crate) fn note(
        &mut self,
        index: usize,
        name: Option<&Text>,
        latest: Option<u64>,
        ids: Option<&ResponseIds>,
    ) {
        if let Some(id) = ids.and_then(|ids| ids.own.as_ref()) {
            self.by_response.insert(id.clone(), index);
        }
        let Some(latest) = latest else {
            return;
        };
        let key = repeats::hash((name, latest));
        if let Some(old_key) = self.keys.insert(index, key)
            && let Some(traces) = self.by_latest.get_mut(&old_key)
        {
            if let Some(place) = traces.iter().rposition(|trace| *trace == index) {
                traces.remove(place);
            }
            if traces.is_empty() {
                self.by_latest.remove(&old_key);
            }
        }
        self.by_latest.entry(key).or_default().push(index);
    }
}
