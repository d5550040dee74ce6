//! How a block in an override file changes the block of the same address.

use hcl_edit::structure::{Body, Structure};

use super::file::name_set_by;

/// Nested blocks that are overridden one argument at a time. Any other is replaced whole.
const MERGED: [&str; 2] = ["lifecycle", "required_providers"];

/// Takes out of a body all that an override sets anew.
pub fn remove_replaced(original: &mut Body, overriding: &Body) {
    for kind in MERGED {
        for block in original.get_blocks_mut(kind) {
            for newer in overriding.get_blocks(kind) {
                remove_replaced(&mut block.body, &newer.body);
            }
        }
    }
    let is_kept = |old: &Structure| !overriding.iter().any(|new| replaces(new, old));
    *original = std::mem::take(original)
        .into_iter()
        .filter(is_kept)
        .collect();
}

/// Adds an override's settings to a body that has been through [`remove_replaced`].
pub fn add(original: &mut Body, overriding: Body) {
    for structure in overriding {
        let kind = MERGED.into_iter().find(|kind| is_block(&structure, kind));
        let older = kind.and_then(|kind| original.get_blocks_mut(kind).next());
        match (structure, older) {
            (Structure::Block(newer), Some(older)) => add(&mut older.body, newer.body),
            (structure, _) => original.push(structure),
        }
    }
}

fn replaces(new: &Structure, old: &Structure) -> bool {
    let is_backend = |structure| is_block(structure, "backend") || is_block(structure, "cloud");
    // In JSON a nested block looks like an attribute, and an empty list of them replaces none.
    let is_no_block = new.as_attribute().is_some_and(|attribute| {
        let value = &attribute.value;
        value.is_null() || value.as_array().is_some_and(|list| list.is_empty())
    });
    if MERGED.iter().any(|kind| is_block(new, kind)) || (is_no_block && old.is_block()) {
        return false;
    }
    name_set_by(new) == name_set_by(old) || (is_backend(new) && is_backend(old))
}

fn is_block(structure: &Structure, kind: &str) -> bool {
    structure
        .as_block()
        .is_some_and(|block| block.has_ident(kind))
}
