//! Values as salted digests, with holes where a value was not yet known.

mod any_order;

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::any_order::admits_in_any_order;
use crate::digest::Sha256;
use crate::error::Result;

/// Keeps the id in a public comment from being a way to guess a secret in the record.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Salt(Sha256);

/// The first half of a value's keyed hash. It is stored in hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest([u8; 16]);

impl Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        hex::encode(digest.0)
    }
}

impl TryFrom<String> for Digest {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

impl Salt {
    pub fn random() -> Result<Self> {
        Sha256::random().map(Self)
    }

    pub fn value(&self, value: &Value) -> Digest {
        self.digest(|hasher| feed(hasher, value))
    }

    pub fn text(&self, text: &str) -> Digest {
        self.digest(|hasher| feed_text(hasher, b's', text))
    }

    fn digest(&self, content: impl FnOnce(&mut blake3::Hasher)) -> Digest {
        let mut hasher = blake3::Hasher::new_keyed(self.0.as_bytes());
        content(&mut hasher);
        let mut digest = [0; 16];
        hasher.finalize_xof().fill(&mut digest);
        Digest(digest)
    }
}

/// Each part has a tag and a length, so that no two values give the same bytes.
fn feed(hasher: &mut blake3::Hasher, value: &Value) {
    match value {
        Value::String(text) => feed_text(hasher, b's', text),
        Value::Array(items) => {
            feed_length(hasher, b'a', items.len());
            items.iter().for_each(|item| feed(hasher, item));
        }
        Value::Object(fields) => {
            feed_length(hasher, b'o', fields.len());
            for (key, field) in fields.iter().collect::<BTreeMap<_, _>>() {
                feed_text(hasher, b's', key);
                feed(hasher, field);
            }
        }
        literal => feed_text(hasher, b'l', &literal.to_string()),
    }
}

fn feed_text(hasher: &mut blake3::Hasher, tag: u8, text: &str) {
    feed_length(hasher, tag, text.len());
    hasher.update(text.as_bytes());
}

fn feed_length(hasher: &mut blake3::Hasher, tag: u8, length: usize) {
    hasher.update(&[tag]).update(&(length as u64).to_le_bytes());
}

/// A planned value beside its part of the plan's `after_unknown` mask.
#[derive(Clone, Copy)]
pub struct Partial<'a> {
    pub value: &'a Value,
    pub unknown: &'a Value,
}

impl<'a> Partial<'a> {
    /// A value with no unknown part.
    pub fn known(value: &'a Value) -> Self {
        let unknown = &Value::Null;
        Self { value, unknown }
    }

    pub fn is_known(self) -> bool {
        !marks_any(self.unknown)
    }

    /// Another value, with the same parts unknown.
    pub fn with_value(self, value: &'a Value) -> Self {
        Self { value, ..self }
    }

    pub fn is_wholly_unknown(self) -> bool {
        self.unknown == &Value::Bool(true)
    }

    pub fn items(self) -> Option<Vec<Self>> {
        let length = self.value.as_array()?.len();
        let length = length.max(self.unknown.as_array().map_or(0, Vec::len));
        let item = |index| Self {
            value: &self.value[index],
            unknown: &self.unknown[index],
        };
        Some((0..length).map(item).collect())
    }

    /// An unknown field is in the mask alone.
    pub fn fields(self) -> Option<BTreeMap<&'a str, Self>> {
        let masked = self.unknown.as_object().into_iter().flatten();
        let masked = masked.filter(|(_, mask)| marks_any(mask));
        let keys = self.value.as_object()?.iter().chain(masked);
        let field = |(key, _): (&'a String, _)| {
            let (value, unknown) = (&self.value[key], &self.unknown[key]);
            (key.as_str(), Self { value, unknown })
        };
        Some(keys.map(field).collect())
    }
}

fn marks_any(mask: &Value) -> bool {
    match mask {
        Value::Bool(marked) => *marked,
        Value::Array(items) => items.iter().any(marks_any),
        Value::Object(fields) => fields.values().any(marks_any),
        _ => false,
    }
}

/// What a reviewer saw of a value. Only the parts that hold an unknown are spelled out.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Shape {
    Unknown,
    Known(Digest),
    List(Vec<Shape>),
    /// Keys can be secrets too.
    Map(BTreeMap<Digest, Shape>),
}

impl Shape {
    pub fn of(planned: Partial<'_>, salt: &Salt) -> Self {
        if planned.is_known() {
            Self::Known(salt.value(planned.value))
        } else if let Some(items) = planned.items() {
            Self::List(items.into_iter().map(|item| Self::of(item, salt)).collect())
        } else if let Some(fields) = planned.fields() {
            let field = |(key, field)| (salt.text(key), Self::of(field, salt));
            Self::Map(fields.into_iter().map(field).collect())
        } else {
            Self::Unknown
        }
    }

    pub fn is_known(&self) -> bool {
        matches!(self, Self::Known(_))
    }

    /// Whether a fresh value is this one, with any of its holes filled.
    pub fn admits(&self, fresh: Partial<'_>, salt: &Salt) -> bool {
        match self {
            Self::Unknown => true,
            Self::Known(digest) => fresh.is_known() && salt.value(fresh.value) == *digest,
            Self::List(shapes) => fresh
                .items()
                .is_some_and(|items| admits_in_any_order(shapes, &items, salt)),
            Self::Map(shapes) => fresh.fields().is_some_and(|fields| {
                fields.len() == shapes.len()
                    && fields.into_iter().all(|(key, field)| {
                        let shape = shapes.get(&salt.text(key));
                        shape.is_some_and(|shape| shape.admits(field, salt))
                    })
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn admits(value: Value, unknown: Value, fresh: Value) -> bool {
        let salt = Salt(Sha256::of("salt"));
        let (value, unknown) = (&value, &unknown);
        let stored = serde_json::to_string(&Shape::of(Partial { value, unknown }, &salt)).unwrap();
        let (value, unknown) = (&fresh, &Value::Null);
        let shape: Shape = serde_json::from_str(&stored).unwrap();
        shape.admits(Partial { value, unknown }, &salt)
    }

    #[test]
    fn a_known_list_keeps_its_order() {
        assert!(admits(json!([1, 2]), json!([false, false]), json!([1, 2])));
        assert!(!admits(json!([1, 2]), json!([false, false]), json!([2, 1])));
    }

    #[test]
    fn a_list_with_holes_may_reorder_but_not_change() {
        let reviewed = |fresh| admits(json!(["a", null]), json!([false, true]), fresh);
        assert!(reviewed(json!(["z", "a"])));
        assert!(reviewed(json!(["a", "a"])));
        assert!(!reviewed(json!(["z", "b"])));
        assert!(!reviewed(json!(["a", "z", "y"])));
    }

    #[test]
    fn a_loose_element_gives_way_to_a_strict_one() {
        let value = json!([null, {"port": 443}]);
        let unknown = json!([true, {"group": true}]);
        let fresh = |port| json!([{"port": port, "group": "a"}, {"port": 22, "group": "b"}]);
        assert!(admits(value.clone(), unknown.clone(), fresh(443)));
        assert!(!admits(value, unknown, fresh(80)));
    }

    #[test]
    fn a_map_with_holes_keeps_its_keys() {
        let reviewed = |fresh| admits(json!({"a": 1}), json!({"b": true}), fresh);
        assert!(reviewed(json!({"a": 1, "b": 2})));
        assert!(!reviewed(json!({"a": 1, "c": 2})));
        assert!(!reviewed(json!({"a": 1, "b": 2, "c": 3})));
    }

    #[test]
    fn values_that_print_alike_differ() {
        let salt = Salt(Sha256::of("salt"));
        assert_ne!(salt.value(&json!("1")), salt.value(&json!(1)));
        assert_ne!(salt.value(&json!(["a", "b"])), salt.value(&json!(["ab"])));
        assert_ne!(salt.value(&json!(null)), salt.value(&json!("null")));
    }
}
