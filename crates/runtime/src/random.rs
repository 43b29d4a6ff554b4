//! Names that cannot collide.

use std::{
    io,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use assay_engine::json::Text;

use crate::failure::Failure;

/// An id that nobody can guess, and that no other process makes.
pub fn random_id() -> Result<String, Failure> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|_| Failure::Internal)?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// Short ids that no other process makes. They are cheap, and can be guessed.
pub(crate) struct UniqueIds {
    prefix: String,
    count: AtomicU64,
}

impl UniqueIds {
    pub(crate) fn new() -> io::Result<UniqueIds> {
        let mut prefix =
            random_id().map_err(|_| io::Error::other("the system has no source of randomness"))?;
        prefix.truncate(12);
        Ok(UniqueIds {
            prefix,
            count: AtomicU64::new(1),
        })
    }

    pub(crate) fn next(&self) -> Text {
        format!("{}-{}", self.prefix, self.count.fetch_add(1, Relaxed)).into()
    }
}
