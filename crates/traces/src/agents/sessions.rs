//! The sessions in one file: a log for each agent and subagent, and from those one trace a session.

use assay_engine::json::{Json, Text};
use foldhash::HashMap;

use super::{
    Agent, Thread, claude, codex, gemini,
    log::{Deed, DeedKind, Log},
};
use crate::{Event, Recorded, timeline::Timeline};

/// Reads the lines of transcripts, in order.
#[derive(Default)]
pub(crate) struct Sessions {
    logs: Vec<Log>,
    /// The position of the log that the last line went to.
    current: Option<usize>,
    /// The positions of Claude Code's logs, by session and subagent. Its lines may alternate.
    of_claude: HashMap<(Text, Option<Text>), usize>,
    codex: codex::Reader,
    gemini: gemini::Reader,
    /// Set once the lines are those of a subagent's own file: the session that it belongs to.
    parent: Option<Text>,
}

impl Sessions {
    /// Says that the next lines are from the file of a subagent of the first session.
    pub(crate) fn enter_subagent(&mut self) {
        self.parent = self.logs.first().map(|log| log.thread.session.clone());
        self.current = None;
    }

    /// Reads the line with this `number`.
    pub(crate) fn add(&mut self, agent: Agent, line: &Json, number: usize) -> Result<(), String> {
        let named = Thread::named_by(line);
        let position = match (named, self.current) {
            (Some(thread), _) if agent == Agent::Claude => self.log_of_claude(thread, line, number),
            (Some(thread), _) => self.start(thread, number),
            (None, Some(current)) => current,
            (None, None) if agent == Agent::Claude => return Ok(()),
            (None, None) => self.start(
                Thread {
                    session: Text::default(),
                    is_subagent: false,
                },
                number,
            ),
        };
        self.current = Some(position);
        let Some(log) = self.logs.get_mut(position) else {
            return Ok(());
        };
        log.move_to(number);
        match agent {
            Agent::Claude => claude::read(line, log),
            Agent::Codex => self.codex.read(line, log),
            Agent::Gemini => self.gemini.read(line, log),
        }
    }

    fn log_of_claude(&mut self, thread: Thread, line: &Json, number: usize) -> usize {
        let subagent = if thread.is_subagent {
            Some(line.text("agentId").cloned().unwrap_or_default())
        } else {
            None
        };
        let key = (thread.session.clone(), subagent);
        if let Some(position) = self.of_claude.get(&key) {
            return *position;
        }
        let position = self.start(thread, number);
        self.of_claude.insert(key, position);
        position
    }

    fn start(&mut self, mut thread: Thread, number: usize) -> usize {
        if let Some(parent) = &self.parent {
            thread = Thread {
                session: parent.clone(),
                is_subagent: true,
            };
        }
        self.codex = codex::Reader::default();
        self.gemini = gemini::Reader::default();
        self.logs.push(Log::new(thread, number));
        self.logs.len() - 1
    }

    /// One trace for each session, in the order in which they start.
    pub(crate) fn timelines(self) -> Vec<Timeline> {
        let mut sessions: Vec<Vec<Log>> = Vec::new();
        let mut positions = HashMap::default();
        for log in self.logs {
            let position = *positions
                .entry(log.thread.session.clone())
                .or_insert(sessions.len());
            match sessions.get_mut(position) {
                Some(logs) => logs.push(log),
                None => sessions.push(vec![log]),
            }
        }
        sessions.iter_mut().filter_map(|logs| merge(logs)).collect()
    }
}

/// The deeds of a session's logs in order of time.
fn merge(logs: &mut [Log]) -> Option<Timeline> {
    let mut deeds: Vec<(usize, Deed)> = Vec::new();
    for (owner, log) in logs.iter_mut().enumerate() {
        log.begin_foretold();
        deeds.extend(log.deeds.drain(..).map(|deed| (owner, deed)));
    }
    deeds.sort_by_key(|(_, deed)| deed.time);

    let first = logs.first()?;
    let mut events = Vec::new();
    // From the position of a call in its log to that in the trace.
    let mut positions = HashMap::default();
    let mut line = first.first_line;
    for (owner, deed) in deeds {
        let log = logs.get(owner)?;
        // A report names one file, so a subagent's call stands on the line that its parent was at.
        let is_helper = log.thread.is_subagent && !first.thread.is_subagent;
        if !is_helper {
            line = deed.line;
        }
        match deed.kind {
            DeedKind::Said(message) => events.push(Event::Said(message)),
            DeedKind::Began(position) => {
                let call = log.calls.get(position)?;
                // A subagent may start with a copy of its parent's history.
                if is_helper && first.has(&call.id, &call.recorded.call) {
                    continue;
                }
                positions.insert((owner, position), positions.len());
                events.push(Event::Began(Recorded {
                    line,
                    ..call.recorded.clone()
                }));
            }
            DeedKind::Ended(position, end) => {
                if let Some(position) = positions.get(&(owner, position)) {
                    events.push(Event::Ended(*position, end));
                }
            }
        }
    }
    Some(Timeline {
        name: first.thread.session.clone(),
        line: first.first_line,
        events,
    })
}
