//! A value as it may be shown. Secrets go no further than this file: a node keeps only a digest of
//! one, to tell whether it changed.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::digest::Sha256;
use crate::terraform::secrets::{EMBEDDINGS, Secrets, embedded_json};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Node {
    Unknown,
    Hidden(Sha256),
    Null,
    /// A number or a boolean.
    Literal(String),
    Text(Text),
    /// A string that holds JSON, with the digest of its exact text.
    Json(Box<Node>, Sha256),
    List(Vec<Node>),
    Map(Fields),
}

pub type Fields = BTreeMap<Text, Node>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text {
    pub shown: String,
    /// A digest of the secrets that were taken out.
    pub hidden: Option<Sha256>,
}

impl Text {
    pub fn of(text: &str, secrets: &Secrets) -> Self {
        let places = secrets.find(text);
        if places.is_empty() {
            let shown = text.to_owned();
            return Self {
                shown,
                hidden: None,
            };
        }
        let found: Vec<&str> = places.into_iter().map(|place| &text[place]).collect();
        Self {
            shown: secrets.scrub(text),
            hidden: Some(Sha256::of(found.join("\0"))),
        }
    }

    /// The name of a resource's own attribute, which comes from the provider.
    pub fn attribute(name: &str, secrets: &Secrets) -> Self {
        let shown = secrets.scrub_address(name);
        let hidden = (shown != name).then(|| Sha256::of(name));
        Self { shown, hidden }
    }
}

/// One side of a change, with the masks that apply at this depth.
#[derive(Clone, Copy)]
pub struct ChangeSide<'a> {
    value: &'a Value,
    unknown: &'a Value,
    /// Both sides' masks: a path is hidden if either marks it.
    sensitive: [&'a Value; 2],
    embeddings: usize,
}

impl<'a> ChangeSide<'a> {
    pub fn new(value: &'a Value, unknown: &'a Value, sensitive: [&'a Value; 2]) -> Self {
        Self {
            value,
            unknown,
            sensitive,
            embeddings: 0,
        }
    }

    /// A resource's attributes, each on its own even if the whole is sensitive.
    pub fn attributes(self, secrets: &Secrets) -> Fields {
        let attribute = |name| (Text::attribute(name, secrets), self.at(name).node(secrets));
        self.keys().map(attribute).collect()
    }

    pub fn node(self, secrets: &Secrets) -> Node {
        if *self.unknown == true {
            return Node::Unknown;
        }
        let is_marked = self.sensitive.iter().any(|mask| **mask == true);
        match self.value {
            Value::Null if !self.unknown.is_object() => Node::Null,
            value if is_marked || secrets.is_copy(value) => {
                Node::Hidden(Sha256::of(format!("{value}{}", self.unknown)))
            }
            Value::Bool(_) | Value::Number(_) => Node::Literal(self.value.to_string()),
            Value::String(text) => self.string(text, secrets),
            Value::Array(items) => {
                let items = (0..items.len()).map(|index| self.at(index).node(secrets));
                Node::List(items.collect())
            }
            Value::Object(_) | Value::Null => {
                let field = |key| (Text::of(key, secrets), self.at(key).node(secrets));
                Node::Map(self.keys().map(field).collect())
            }
        }
    }

    fn string(self, text: &str, secrets: &Secrets) -> Node {
        let document = (self.embeddings < EMBEDDINGS).then(|| embedded_json(text));
        let Some(document) = document.flatten() else {
            return Node::Text(Text::of(text, secrets));
        };
        let inside = ChangeSide {
            embeddings: self.embeddings + 1,
            ..ChangeSide::new(&document, &Value::Null, [&Value::Null; 2])
        };
        Node::Json(Box::new(inside.node(secrets)), Sha256::of(text))
    }

    /// An unknown key is missing from the value, and present only in the mask.
    fn keys(self) -> impl Iterator<Item = &'a str> {
        let known = self.value.as_object().into_iter().flatten();
        let unknown = self.unknown.as_object().into_iter().flatten();
        let unknown = unknown.filter(|(key, mask)| **mask == true && self.value.get(key).is_none());
        known.chain(unknown).map(|(key, _)| key.as_str())
    }

    fn at(self, index: impl serde_json::value::Index + Copy) -> Self {
        let below = |mask: &'a Value| if *mask == true { mask } else { &mask[index] };
        Self {
            value: &self.value[index],
            unknown: below(self.unknown),
            sensitive: self.sensitive.map(below),
            embeddings: self.embeddings,
        }
    }
}

impl Node {
    /// Whether it shows a value that [`is_empty`](crate::records::record::planned::is_empty). A
    /// hidden value never does.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Text(text) => text.shown.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Map(fields) => fields.is_empty(),
            _ => false,
        }
    }

    /// The items of a list of objects, which is how the JSON has nested blocks.
    pub fn blocks(&self) -> Option<&[Node]> {
        match self {
            Self::List(items) if items.iter().all(|item| matches!(item, Self::Map(_))) => {
                Some(items)
            }
            _ => None,
        }
    }
}
