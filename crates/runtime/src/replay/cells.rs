//! The cells of a replay. The global ones are kept apart, so that several replays can share them.

use assay_engine::{Cell, CellKey, Cells, CellsMut, Halt, State};

#[derive(Default)]
pub(super) struct ReplayCells {
    own: State,
    pub(super) global: State,
}

impl Cells for ReplayCells {
    fn get(&self, key: &CellKey) -> Result<Option<Cell>, Halt> {
        if key.global {
            self.global.get(key)
        } else {
            self.own.get(key)
        }
    }
}

impl CellsMut for ReplayCells {
    fn put(&mut self, key: CellKey, cell: Option<Cell>) {
        if key.global {
            self.global.put(key, cell);
        } else {
            self.own.put(key, cell);
        }
    }
}
