//! Sorting spans into conversations.
//!
//! A conversation's id may stand on any span of a trace, and joins several traces into one. Without
//! an id, a trace still joins an earlier one that it plainly goes on from. That matters where only a
//! model's client is traced, since each request is then a trace of its own.

use assay_engine::{Call, json::Text};
use foldhash::HashMap;

use super::{
    collect::Timed,
    span::{Exchange, Work},
};
use crate::{fragment::Fragment, repeats};

/// The spans of one conversation that are not mere steps.
pub(super) struct Group {
    pub(super) name: Text,
    /// The line of its first span.
    pub(super) line: usize,
    has_own_name: bool,
    /// In the order in which they began.
    pub(super) members: Vec<Member>,
}

/// A span of a group.
pub(super) struct Member {
    pub(super) timed: Timed,
    /// It lies within a tool's span, as those of an agent that serves as a tool do.
    pub(super) is_within_tool: bool,
    /// It lies within a model's span.
    pub(super) is_within_model: bool,
}

impl Member {
    /// The conversation that it names. An agent that serves as a tool names one of its own, but its
    /// calls are part of the outer one.
    fn conversation(&self) -> Option<&Text> {
        if self.is_within_tool {
            return None;
        }
        self.timed.span.conversation.as_ref()
    }
}

/// The conversations, in the order of the file.
pub(super) fn group(members: Vec<Member>) -> Vec<Group> {
    let mut names = HashMap::default();
    for member in &members {
        if let Some(name) = member.conversation() {
            let trace_id = member.timed.span.trace_id.clone();
            names.entry(trace_id).or_insert_with(|| name.clone());
        }
    }
    let mut groups: Vec<Group> = Vec::new();
    let mut indices = HashMap::default();
    for member in members {
        let span = &member.timed.span;
        if !matches!(span.work, Work::Tool(_) | Work::Model(_) | Work::Agent(_)) {
            continue;
        }
        let own_name = member.conversation().or(names.get(&span.trace_id));
        let name = own_name.unwrap_or(&span.trace_id);
        let index = *indices.entry(name.clone()).or_insert(groups.len());
        if index == groups.len() {
            groups.push(Group {
                name: name.clone(),
                line: span.line,
                has_own_name: own_name.is_some(),
                members: Vec::new(),
            });
        }
        if let Some(group) = groups.get_mut(index) {
            group.members.push(member);
        }
    }
    groups.iter_mut().for_each(Group::sort);
    join_continuations(&mut groups);
    groups.retain(|group| !group.members.is_empty());
    groups.iter_mut().for_each(Group::sort);
    groups
}

impl Group {
    fn sort(&mut self) {
        self.members.sort_by_key(|member| member.timed.began);
    }

    fn exchanges(&self) -> impl DoubleEndedIterator<Item = &Exchange> {
        self.members
            .iter()
            .filter_map(|member| match &member.timed.span.work {
                Work::Model(exchange) if !member.is_within_tool => Some(exchange),
                _ => None,
            })
    }

    /// What an earlier trace may have ended with for this one to go on from it, best first.
    fn openings(&self) -> Vec<Ending> {
        if let Some(first) = self.exchanges().next() {
            if let Some(previous) = &first.ids.previous {
                return vec![Ending::Response(previous.clone())];
            }
            let sums = running_sums(first.input.iter().map(|fragment| &**fragment));
            return sums.into_iter().rev().map(Ending::History).collect();
        }
        let mut openings = Vec::new();
        for member in &self.members {
            if let Work::Tool(run) = &member.timed.span.work
                && let Some(id) = &run.call_id
            {
                openings.push(Ending::of_call(id, &run.recorded.call));
            }
        }
        openings
    }

    fn endings(&self) -> Vec<Ending> {
        // Two runs may start with the same prompt, so only a response makes a history its own.
        let Some(last) = self.exchanges().next_back() else {
            return Vec::new();
        };
        if running_sums(last.output.iter()).is_empty() {
            return Vec::new();
        }
        let input = last.input.iter().map(|fragment| &**fragment);
        let sums = running_sums(input.chain(&last.output));
        let mut endings = Vec::from_iter(sums.last().copied().map(Ending::History));
        endings.extend(last.ids.own.clone().map(Ending::Response));
        // Where tools have spans in the model's trace, they have none elsewhere.
        if self
            .members
            .iter()
            .all(|member| !member.timed.span.work.is_tool())
        {
            for fragment in &last.output {
                if let Fragment::Call(id, recorded) = fragment {
                    endings.push(Ending::of_call(id, &recorded.call));
                }
            }
        }
        endings
    }
}

/// Something that a trace ends with, and that a later one can take up.
#[derive(PartialEq, Eq, Hash)]
enum Ending {
    /// All that was said and called, which the next request repeats.
    History(u64),
    /// The id of a response that the provider keeps.
    Response(Text),
    /// A call that the model asked for.
    Call(u64),
}

impl Ending {
    fn of_call(id: &str, call: &Call) -> Ending {
        let args = repeats::hash_json(call.args.as_ref());
        Ending::Call(repeats::hash((id, &call.tool, args)))
    }
}

/// Moves the spans of each nameless group that goes on from another into that one.
fn join_continuations(groups: &mut [Group]) {
    let mut order = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        if !group.has_own_name {
            order.push((
                group.members.first().map(|member| member.timed.began),
                index,
            ));
        }
    }
    order.sort_unstable();
    let mut waiting: HashMap<Ending, Vec<usize>> = HashMap::default();
    for (_, index) in order {
        let Some(group) = groups.get(index) else {
            continue;
        };
        let mut openings = group.openings().into_iter();
        let earlier = openings.find_map(|opening| waiting.get_mut(&opening)?.pop());
        for ending in group.endings() {
            waiting
                .entry(ending)
                .or_default()
                .push(earlier.unwrap_or(index));
        }
        if let Some(earlier) = earlier
            && let Ok([earlier, later]) = groups.get_disjoint_mut([earlier, index])
        {
            earlier.members.append(&mut later.members);
        }
    }
}

/// A hash of each beginning of a history. It is a sum, since a response and its repeat in the next
/// request may have their parts in another order.
fn running_sums<'a>(fragments: impl Iterator<Item = &'a Fragment>) -> Vec<u64> {
    let mut sums = Vec::new();
    let mut sum = 0_u64;
    for fragment in fragments {
        if !repeats::is_system(fragment)
            && !matches!(fragment, Fragment::Result(..))
            && let Some(content) = repeats::content(fragment)
        {
            sum = sum.wrapping_add(content);
            sums.push(sum);
        }
    }
    sums
}
