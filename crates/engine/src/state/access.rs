//! Reading and writing cells, wherever they are.

use foldhash::HashMap;

use super::{
    cell::{Cell, Stored},
    cell_key::CellKey,
};
use crate::meter::Halt;

/// The cells of one conversation, together with the global ones.
pub trait Cells {
    /// The cell under `key`, if there is one.
    fn get(&self, key: &CellKey) -> Result<Option<Cell>, Halt>;

    /// Like `get`, for a reader who may go on to the next `ahead` cells of the same list. A distant
    /// store fetches them together.
    fn get_ahead(&self, key: &CellKey, _ahead: u64) -> Result<Option<Cell>, Halt> {
        self.get(key)
    }
}

/// Cells that can be changed.
pub trait CellsMut: Cells {
    /// `None` deletes the cell.
    fn put(&mut self, key: CellKey, cell: Option<Cell>);
}

fn content<T: Stored>(cell: Option<Cell>) -> Result<Option<T>, Halt> {
    cell.map(|cell| T::from_cell(cell).ok_or(Halt::Store))
        .transpose()
}

/// The value under `key`. A cell of another kind is a damaged store.
pub(crate) fn load<T: Stored>(cells: &dyn Cells, key: &CellKey) -> Result<Option<T>, Halt> {
    content(cells.get(key)?)
}

/// [`load`] through [`Cells::get_ahead`].
pub(crate) fn load_ahead<T: Stored>(
    cells: &dyn Cells,
    key: &CellKey,
    ahead: u64,
) -> Result<Option<T>, Halt> {
    content(cells.get_ahead(key, ahead)?)
}

/// Changes the value under `key`, which starts as its default.
pub(crate) fn update<T: Stored + Default, R>(
    cells: &mut dyn CellsMut,
    key: CellKey,
    change: impl FnOnce(&mut T) -> R,
) -> Result<R, Halt> {
    let mut content = load(cells, &key)?.unwrap_or_default();
    let result = change(&mut content);
    cells.put(key, Some(content.into_cell()));
    Ok(result)
}

/// For a caller who brought no history: a decision that reads any halts.
pub struct NoHistory;

impl Cells for NoHistory {
    fn get(&self, _: &CellKey) -> Result<Option<Cell>, Halt> {
        Err(Halt::NoHistory)
    }
}

/// Cells in memory.
#[derive(Clone, Debug, Default)]
pub struct State(pub(super) HashMap<CellKey, Cell>);

impl Cells for State {
    fn get(&self, key: &CellKey) -> Result<Option<Cell>, Halt> {
        Ok(self.0.get(key).cloned())
    }
}

impl CellsMut for State {
    fn put(&mut self, key: CellKey, cell: Option<Cell>) {
        match cell {
            Some(cell) => self.0.insert(key, cell),
            None => self.0.remove(&key),
        };
    }
}

/// Cells to write. `None` deletes one.
pub type Effects = HashMap<CellKey, Option<Cell>>;

/// Changes laid over a store's cells, for the store to commit whole or not at all.
#[derive(Clone)]
pub struct Draft<'a> {
    base: &'a dyn Cells,
    pub effects: Effects,
}

impl<'a> Draft<'a> {
    /// No changes yet.
    pub fn new(base: &'a dyn Cells) -> Self {
        Draft {
            base,
            effects: Effects::default(),
        }
    }
}

impl Cells for Draft<'_> {
    fn get(&self, key: &CellKey) -> Result<Option<Cell>, Halt> {
        self.get_ahead(key, 0)
    }

    fn get_ahead(&self, key: &CellKey, ahead: u64) -> Result<Option<Cell>, Halt> {
        match self.effects.get(key) {
            Some(changed) => Ok(changed.clone()),
            None => self.base.get_ahead(key, ahead),
        }
    }
}

impl CellsMut for Draft<'_> {
    fn put(&mut self, key: CellKey, cell: Option<Cell>) {
        self.effects.insert(key, cell);
    }
}
