//! Names that cannot collide.

use crate::Failure;

/// Nobody can guess it, and no other process makes the same.
pub fn random_id() -> Result<String, Failure> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|_| Failure::Internal)?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
