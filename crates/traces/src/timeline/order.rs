//! Putting the messages, requests and runs of one conversation in order of time.

use foldhash::HashMap;

use super::{
    dialogue::{Dialogue, Request, Step},
    matching::{self, TimedRun},
};
use crate::{Event, Message, Role};

/// Everything that happened, in order of time.
pub(super) fn events(dialogue: Dialogue, mut runs: Vec<TimedRun>) -> Vec<Event> {
    let Dialogue {
        steps, requests, ..
    } = dialogue;
    let has_run = matching::match_up(&requests, &mut runs);

    // Until they are sorted, calls are numbered with the requests first.
    let mut timed = Vec::new();
    for (at, step) in steps {
        let (number, event) = match step {
            Step::Said(message) => (0, Some(Event::Said(message))),
            Step::Asked(index) | Step::Answered(index) if has_run.get(index) == Some(&true) => {
                continue;
            }
            Step::Asked(index) => (index, requests.get(index).map(beginning)),
            Step::Answered(index) => (
                index,
                requests.get(index).and_then(|request| end(request, index)),
            ),
        };
        timed.extend(event.map(|event| (at, number, event)));
    }
    for (
        number,
        TimedRun {
            mut run,
            began,
            ended,
        },
    ) in (requests.len()..).zip(runs)
    {
        if let Some(text) = run.reply {
            if !text.is_empty() {
                let role = Role::Assistant;
                timed.push((began, number, Event::Said(Message { role, text })));
            }
            continue;
        }
        run.answer.amend(&mut run.recorded);
        timed.push((began, number, Event::Began(run.recorded)));
        if let Some(ended) = ended {
            // A call cannot end before it begins, whatever the clock said.
            timed.push((
                began.max(ended),
                number,
                Event::Ended(number, run.answer.outcome),
            ));
        }
    }
    // The sort is stable, so a call that ends just as a later one starts has ended.
    timed.sort_by_key(|(at, ..)| *at);

    let mut positions = HashMap::default();
    let mut events = Vec::new();
    for (_, number, mut event) in timed {
        match &mut event {
            Event::Began(_) => {
                positions.insert(number, positions.len());
            }
            Event::Ended(position, _) => *position = *positions.get(&number).unwrap_or(&number),
            Event::Said(_) => {}
        }
        events.push(event);
    }
    events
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
    Some(Event::Ended(number, answer.outcome.clone()))
}
