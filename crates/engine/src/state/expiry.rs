//! Removing the cells of a window that has passed. It needs no policy, so it also clears up after
//! rules that no longer exist.

use super::{
    access::{CellsMut, load_ahead},
    cell::{Cell, Content, Stored},
    cell_key::{CellKey, Slot},
    records::{Charge, Total},
    time::Micros,
};
use crate::meter::Halt;

/// A longer queue goes in several rounds, so that no transaction holds up calls for long.
const CHARGES_PER_ROUND: u64 = 1024;

/// Removes the cell under `key` if it has expired by `now`, and the charges that hang on it.
///
/// The cell is written in any case, so that a store's index of expiries catches up with it.
pub fn expire(key: CellKey, now: Micros, cells: &mut dyn CellsMut) -> Result<(), Halt> {
    let kept = match cells.get(&key)? {
        Some(cell) if cell.expires().is_none_or(|expires| now < expires) => Some(cell),
        Some(Cell(Content::Total(total))) => {
            drop_charges(&key, total, cells)?.map(Stored::into_cell)
        }
        _ => None,
    };
    cells.put(key, kept);
    Ok(())
}

/// Gives what is left of `total` for the next round.
fn drop_charges(
    key: &CellKey,
    mut total: Total,
    cells: &mut dyn CellsMut,
) -> Result<Option<Total>, Halt> {
    let end = total.next.min(total.first + CHARGES_PER_ROUND);
    let is_last_round = end == total.next;
    for index in total.first..end {
        let place = key.in_slot(Slot::Item(index));
        // A call may come between two rounds, and must find a total that matches its queue.
        if !is_last_round
            && let Some(charge) = load_ahead::<Charge>(cells, &place, end - index - 1)?
        {
            total.release(charge.amount);
        }
        cells.put(place, None);
    }
    total.first = end;
    Ok(if is_last_round { None } else { Some(total) })
}
