//! What `messages("user")` lists: the texts of one role, oldest first.
//!
//! The lists belong to the conversation and not to a rule, so that every policy finds the same.

use crate::{
    json::Json,
    message::{Message, MessageId, Role},
    meter::Halt,
    state::{CellKey, Cells, CellsMut, Slot, Stored, key_text::exact, load, load_ahead, update},
};

fn cell(role: Role, slot: Slot) -> CellKey {
    CellKey::new(CellKey::MESSAGES, slot, &role.as_str().into())
}

/// Tells the list of `role` of a message. Even another role's shows that the host knows messages.
pub(crate) fn note(role: Role, message: &Message, cells: &mut dyn CellsMut) -> Result<(), Halt> {
    let is_listed = message.role == role;
    let index = update(cells, cell(role, Slot::Main), |len: &mut u64| {
        std::mem::replace(len, *len + u64::from(is_listed))
    })?;
    if is_listed {
        let text = Json::from(&message.text);
        cells.put(cell(role, Slot::Item(index)), Some(text.into_cell()));
    }
    Ok(())
}

/// The cell that is there once a message with this id has been told.
pub(crate) fn told_key(message: &Message, id: MessageId) -> CellKey {
    // An edited message keeps its id.
    let identity = exact(&[&id.id.into(), &Json::from(&message.text)]);
    CellKey::new(CellKey::MESSAGES, Slot::Proof, &identity)
}

/// Notes that a message with this id is told, and says whether it counts as a new one.
pub(crate) fn is_new(
    message: &Message,
    id: MessageId,
    cells: &mut dyn CellsMut,
) -> Result<bool, Halt> {
    let told = told_key(message, id);
    let latest = cell(message.role, Slot::Proof);
    let identity = Json::from(&told.key);
    let is_overtaken = id.is_latest && load::<Json>(cells, &latest)?.as_ref() != Some(&identity);
    if cells.get(&told)?.is_some() && !is_overtaken {
        return Ok(false);
    }
    cells.put(told, Some(true.into_cell()));
    cells.put(latest, Some(identity.into_cell()));
    Ok(true)
}

/// How long the list is. `None` if it has been told of no message at all.
pub(super) fn len(role: Role, cells: &dyn Cells) -> Result<Option<usize>, Halt> {
    Ok(load(cells, &cell(role, Slot::Main))?.map(|len: u64| len as usize))
}

/// The text at `index` of a list of `len`.
pub(super) fn item(role: Role, index: usize, len: usize, cells: &dyn Cells) -> Result<Json, Halt> {
    let later_items = len.saturating_sub(index + 1) as u64;
    load_ahead(cells, &cell(role, Slot::Item(index as u64)), later_items)?.ok_or(Halt::Store)
}
