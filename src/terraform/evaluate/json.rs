//! What is known of a value, as JSON.

use serde_json::Value as Json;

use super::{KnownContents, Value};

/// This bounds the work on locals that repeat each other, level upon level.
const MOST_PARTS: usize = 100_000;

/// Null stands for whatever only Terraform can tell. A map's entries that are null are left out.
pub fn to_json(value: &Value) -> Json {
    fn convert(value: &Value, parts_left: &mut usize) -> Json {
        let Some(left) = parts_left.checked_sub(1) else {
            return Json::Null;
        };
        *parts_left = left;
        match value.known() {
            KnownContents::Bool(switch) => (*switch).into(),
            KnownContents::Integer(number) => (*number).into(),
            KnownContents::Text(text) => text.as_str().into(),
            KnownContents::Set(items) => convert(items, parts_left),
            KnownContents::List(items) => {
                items.iter().map(|item| convert(item, parts_left)).collect()
            }
            KnownContents::Map(entries) => {
                let set = entries.iter().filter(|(_, item)| !item.is_null());
                set.map(|(key, item)| (key.clone(), convert(item, parts_left)))
                    .collect()
            }
            _ => Json::Null,
        }
    }
    convert(value, &mut { MOST_PARTS })
}
