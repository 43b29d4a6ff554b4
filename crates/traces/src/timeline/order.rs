//! Putting the messages, requests and runs of one conversation in order of time.

use foldhash::{HashMap, HashSet};

use super::{
    dialogue::{Dialogue, Remark, Request},
    matching::{self, TimedRun},
};
use crate::{Event, Message, Role};

/// An event with its time. Until they are sorted, calls are numbered with the requests first.
struct TimedEvent {
    at: i128,
    call: usize,
    event: Event,
}

/// Everything that happened, in order of time.
pub(super) fn events(dialogue: Dialogue, mut runs: Vec<TimedRun>) -> Vec<Event> {
    let has_run = matching::match_up(&dialogue.requests, &mut runs);
    let added_texts = runs.iter().flat_map(|timed| &timed.run.added_texts);
    let added_texts: HashSet<&str> = added_texts.flat_map(|text| text.lines()).collect();

    let mut timed = Vec::new();
    for (at, remark) in dialogue.remarks {
        let request = |index: usize| match has_run.get(index) {
            Some(false) => dialogue.requests.get(index),
            _ => None,
        };
        let (call, event) = match remark {
            Remark::Said(message) if is_by_a_tool(&message, &added_texts) => continue,
            Remark::Said(message) => (0, Some(Event::Said(message))),
            Remark::Asked(index) => (index, request(index).map(beginning)),
            Remark::Answered(index) => (
                index,
                request(index).and_then(|request| end(request, index)),
            ),
        };
        timed.extend(event.map(|event| TimedEvent { at, call, event }));
    }
    for (call, run) in (dialogue.requests.len()..).zip(runs) {
        add_run(run, call, &mut timed);
    }
    // The sort is stable, so a call that ends just as a later one starts has ended.
    timed.sort_by_key(|event| event.at);

    let mut positions = HashMap::default();
    let mut events = Vec::new();
    for TimedEvent {
        call, mut event, ..
    } in timed
    {
        match &mut event {
            Event::Began(_) => {
                positions.insert(call, positions.len());
            }
            Event::Ended(position, _) => *position = *positions.get(&call).unwrap_or(&call),
            Event::Said(_) => {}
        }
        events.push(event);
    }
    events
}

/// Whether a message in the user's role holds a line that a tool gave.
fn is_by_a_tool(message: &Message, added_lines: &HashSet<&str>) -> bool {
    let mut lines = message.text.lines();
    message.role == Role::User && lines.any(|line| !line.is_empty() && added_lines.contains(line))
}

fn add_run(timed: TimedRun, call: usize, events: &mut Vec<TimedEvent>) {
    let TimedRun {
        mut run,
        began,
        ended,
    } = timed;
    let mut add = |at, event| events.push(TimedEvent { at, call, event });
    if let Some(text) = run.reply {
        if !text.is_empty() {
            let role = Role::Assistant;
            add(began, Event::Said(Message { role, text }));
        }
        return;
    }
    run.answer.amend(&mut run.recorded);
    add(began, Event::Began(run.recorded));
    if let Some(ended) = ended {
        // A call cannot end before it begins, whatever the clock said.
        add(began.max(ended), Event::Ended(call, run.answer.end()));
    }
}

fn beginning(request: &Request) -> Event {
    let mut recorded = request.recorded.clone();
    if let Some((_, answer)) = &request.answer {
        answer.amend(&mut recorded);
    }
    Event::Began(recorded)
}

fn end(request: &Request, number: usize) -> Option<Event> {
    let (_, answer) = request.answer.as_ref()?;
    Some(Event::Ended(number, answer.end()))
}
