//! Bringing the cells of stored format 1 up to format 2.
//!
//! Format 1 counted running calls and did not keep them, so nobody can finish them any more. They
//! end here, with an unknown outcome. It also filed paths as they were written. Every other cell
//! reads the same in both formats.

use std::{collections::BTreeMap, sync::Arc};

use serde::Deserialize;

use super::{
    access::{Cells, CellsMut, Draft, Effects, State, load, update},
    cell::{Cell, Content, Stored},
    cell_key::{CellKey, Slot},
    key_text::{EVERY_KEY, format_1_spelling, loose},
    records::{CallLog, Charge, Debt, Total, Voiding},
    roster::{Absence, Course, Roster, Status, Tallies, Tally},
};
use crate::{
    json::{Json, Text},
    meter::Halt,
};

#[derive(Deserialize)]
struct OldRosterCell {
    roster: OldRoster,
}

#[derive(Deserialize)]
struct OldRoster {
    clock: u64,
    tools: Vec<(Text, OldTally)>,
    /// Some calls are in no tally.
    overflowed: bool,
    watching: Arc<[u64]>,
    /// For each rule that a later policy dropped, the tallies when it did.
    dropped: BTreeMap<u64, Vec<(Text, OldTally)>>,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct OldTally {
    began: u64,
    succeeded: u64,
    failed: u64,
    running: u64,
    /// When the call that ended last began and ended, and whether it succeeded.
    last: (u64, u64, bool),
}

/// The changes that migrate all cells of one conversation, or all global ones, given as the texts
/// of their keys and values.
///
/// A cell that cannot be read is left as it is, so that only the calls that need it are refused.
pub fn migrate_format_1<'a>(
    stored: impl IntoIterator<Item = (&'a str, &'a str)>,
    global: bool,
) -> Result<Effects, Halt> {
    let mut old = State::default();
    let mut old_roster = None;
    for (key, value) in stored {
        let Some(key) = CellKey::parse(key, global) else {
            continue;
        };
        if key == Roster::key() {
            old_roster = serde_json::from_str::<OldRosterCell>(value).ok();
        } else {
            old.put(key, serde_json::from_str(value).ok());
        }
    }
    let mut cells = Draft::new(&old);
    for (key, cell) in &old.0 {
        end_running_calls(key, cell, &mut cells)?;
    }
    for key in old.0.keys() {
        if let Some(normal) = normal_key(key) {
            refile(key, normal, &mut cells)?;
        }
    }
    if let Some(OldRosterCell { roster }) = old_roster {
        cells.put(
            Roster::key(),
            Some(Box::new(new_roster(&roster)).into_cell()),
        );
    }
    Ok(cells.effects)
}

fn for_every_key(key: &CellKey) -> CellKey {
    CellKey {
        key: EVERY_KEY,
        ..key.clone()
    }
}

fn end_running_calls(key: &CellKey, cell: &Cell, cells: &mut Draft) -> Result<(), Halt> {
    match &cell.0 {
        // The mark of an open call.
        Content::Flag(_) if key.fingerprint == CellKey::NO_RULE => cells.put(key.clone(), None),
        Content::CallLog(log) if log.running > 0 => {
            update(cells, key.clone(), |log: &mut CallLog| {
                log.running = 0;
                log.doubted = true;
            })?
        }
        Content::Voiding(voiding) if voiding.is_under_way() => {
            let now = update(cells, for_every_key(key), |all: &mut Voiding| {
                all.clock += 1;
                all.clock
            })?;
            update(cells, key.clone(), |voiding: &mut Voiding| {
                if std::mem::take(&mut voiding.resetting) > 0 {
                    voiding.reset_at = now;
                }
                if std::mem::take(&mut voiding.updating) > 0 {
                    voiding.updated_at = now;
                    voiding.changed_at = now;
                }
            })?;
        }
        _ => {}
    }
    Ok(())
}

/// Where a cell belongs now, if its loose key can be read back and holds a path that is not normal.
fn normal_key(key: &CellKey) -> Option<CellKey> {
    if key.slot != Slot::Main || !key.key.contains("\"/") {
        return None;
    }
    let written = key.key.strip_prefix('=')?.strip_suffix(',')?;
    let list = Json::parse(format!("[{written}]").as_bytes()).ok()?;
    let parts: Vec<_> = list.as_array()?.iter().collect();
    let normal = loose(&parts);
    format_1_spelling(&parts, &normal)?;
    Some(CellKey {
        key: normal,
        ..key.clone()
    })
}

/// Merges the cell under `old` into the one under `new`.
fn refile(old: &CellKey, new: CellKey, cells: &mut Draft) -> Result<(), Halt> {
    let Some(Cell(content)) = cells.get(old)? else {
        return Ok(());
    };
    cells.put(old.clone(), None);
    match content {
        Content::Voiding(moved) => {
            update(cells, new, |voiding: &mut Voiding| voiding.merge(&moved))?
        }
        Content::Total(moved) => merge_ledger(old, &moved, new, cells)?,
        Content::Debt(mut moved) => {
            if let Some(twin) = load::<Debt>(cells, &new)? {
                moved.triggers = moved.triggers.max(twin.triggers);
                update(cells, for_every_key(old), |all: &mut Debt| {
                    all.open = all.open.saturating_sub(1)
                })?;
            }
            cells.put(new, Some(moved.into_cell()));
        }
        trigger => cells.put(new, Some(Cell(trigger))),
    }
    Ok(())
}

fn merge_ledger(old: &CellKey, moved: &Total, new: CellKey, cells: &mut Draft) -> Result<(), Halt> {
    let mut total: Total = load(cells, &new)?.unwrap_or_default();
    total.absorb(moved);
    total.latest = total.latest.max(moved.latest);
    for index in moved.first..moved.next {
        let place = old.in_slot(Slot::Item(index));
        if let Some(charge) = load::<Charge>(cells, &place)? {
            cells.put(place, None);
            cells.put(
                new.in_slot(Slot::Item(total.next)),
                Some(charge.into_cell()),
            );
            total.next += 1;
        }
    }
    total.unordered_until = total.next;
    cells.put(new, Some(total.into_cell()));
    Ok(())
}

fn new_roster(old: &OldRoster) -> Roster {
    // The calls that were running begin and end in these two ticks.
    let clock = old.clock + 2;
    let any_tool: Arc<[Text]> = Arc::new(["*".into()]);
    let absences = old.dropped.iter().map(|(rule, seen)| Absence {
        rules: vec![*rule],
        tools: any_tool.clone(),
        since: clock,
        room: 0,
        missed: tallies_since(old, seen),
    });
    let running = old.tools.iter().filter(|(_, tally)| tally.running > 0);
    Roster {
        lost_at: None,
        clock,
        open: Vec::new(),
        ended: tallies_since(old, &[]),
        present: old.watching.clone(),
        absences: absences.collect(),
        watched_tools: any_tool,
        message_uses: Default::default(),
        longest_window: 0,
        untold: Vec::new(),
        unanswered: running.map(|(tool, _)| tool.clone()).collect(),
        overdue: Vec::new(),
        heard: Vec::new(),
    }
}

/// The calls of `old` that are not among those `seen`.
fn tallies_since(old: &OldRoster, seen: &[(Text, OldTally)]) -> Tallies {
    let left_running = Course {
        began_at: old.clock + 1,
        ended_at: old.clock + 2,
        status: Status::Unknown,
    };
    let mut tallies = Tallies::default();
    for (tool, all) in &old.tools {
        let seen = seen
            .iter()
            .find(|(name, _)| name == tool)
            .map_or(OldTally::default(), |(_, tally)| *tally);
        let missed = all.began.saturating_sub(seen.began);
        let succeeded = all.succeeded.saturating_sub(seen.succeeded).min(missed);
        let failed = all
            .failed
            .saturating_sub(seen.failed)
            .min(missed - succeeded);
        let (began_at, ended_at, last_succeeded) = all.last;
        let status = if last_succeeded && succeeded > 0 {
            Status::Succeeded
        } else if failed > 0 {
            Status::Failed
        } else {
            Status::Unknown
        };
        let last = if all.running > 0 {
            left_running
        } else {
            Course {
                began_at,
                ended_at,
                status,
            }
        };
        let tally = Tally {
            succeeded,
            failed,
            unknown: missed - succeeded - failed,
            last,
            sorted_by: None,
        };
        tallies.tools.push((tool.clone(), tally));
    }
    if old.overflowed {
        // Nobody counted them, so they are taken to be more than any limit allows.
        tallies.unnamed = Some(Tally {
            unknown: u32::MAX.into(),
            last: left_running,
            ..Tally::default()
        });
    }
    tallies
}
