//! Counting the conversations that show something.

/// A rule needs this many conversations, so that one agent's habit in one task makes none.
pub(super) const MIN_SUPPORT: usize = 5;

/// How often something was seen. Conversations must be noted in order.
#[derive(Clone, Copy, Default)]
pub(super) struct Support {
    pub(super) conversations: usize,
    pub(super) calls: usize,
    last_conversation: Option<usize>,
}

impl Support {
    /// Counts one call of the conversation with this number.
    pub(super) fn note(&mut self, conversation: usize) {
        self.calls += 1;
        if self.last_conversation != Some(conversation) {
            self.last_conversation = Some(conversation);
            self.conversations += 1;
        }
    }

    pub(super) fn is_enough(self) -> bool {
        self.conversations >= MIN_SUPPORT
    }
}
