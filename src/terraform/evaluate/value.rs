//! The result of an expression: a digest of what it is made from, and its contents if known.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value as Json;

use super::Outline;

/// The result of an expression. It may hold secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct Value {
    digest: blake3::Hash,
    known: Rc<KnownContents>,
    outline: Option<Rc<Outline>>,
    size: usize,
    /// It is made from a path that may lead out of the stack's folder.
    pub has_path: bool,
    /// It is made from the whole map of artifacts, and not only from entries of it.
    pub has_artifacts: bool,
}

/// What can be told of a value. The items of a collection may be unknown in turn.
pub enum KnownContents {
    /// Only Terraform can tell.
    Nothing,
    /// A key that the collection does not have, which is an error unless `try` catches it.
    Missing,
    Null,
    Bool(bool),
    Integer(i64),
    Text(String),
    List(Vec<Value>),
    Map(BTreeMap<String, Value>),
    /// A map that has each item only if the condition before it holds, which is not known.
    Filtered(BTreeMap<String, [Value; 2]>),
    /// The set of a collection's items.
    Set(Value),
    /// The map of artifacts, whose entries lambdaseal sets.
    Artifacts,
    /// The JSON text of a value.
    Encoded(Value),
}

impl Value {
    /// An unknown value that an operation makes from its parts.
    pub fn derived<'a>(operation: &str, parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&(operation.len() as u64).to_le_bytes());
        hasher.update(operation.as_bytes());
        let (mut has_path, mut has_artifacts) = (false, false);
        for part in parts {
            hasher.update(part.digest.as_bytes());
            has_path |= part.has_path;
            has_artifacts |= part.has_artifacts;
        }
        Self {
            digest: hasher.finalize(),
            known: Rc::new(KnownContents::Nothing),
            outline: None,
            size: 0,
            has_path,
            has_artifacts,
        }
    }

    /// An unknown value that is told from others by its name alone.
    pub fn named(name: &str) -> Self {
        Self::derived(name, [])
    }

    /// Sets the known contents. The digest still says only how the value was made.
    pub fn holding(mut self, known: KnownContents) -> Self {
        let inner = match &known {
            KnownContents::List(items) => Self::size_of_all(items),
            KnownContents::Map(entries) => Self::size_of_all(entries.values()),
            KnownContents::Filtered(entries) => Self::size_of_all(entries.values().flatten()),
            KnownContents::Set(inner) | KnownContents::Encoded(inner) => inner.size,
            _ => 0,
        };
        self.known = Rc::new(known);
        self.size = inner.saturating_add(self.own_size());
        self
    }

    /// About how many bytes it would take if no part of it were shared: `[a, a]` counts `a` twice.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn size_of_all<'a>(values: impl IntoIterator<Item = &'a Self>) -> usize {
        values
            .into_iter()
            .map(Self::size)
            .fold(0, usize::saturating_add)
    }

    /// The bytes of its text or of its list of items, without what the items hold.
    pub fn own_size(&self) -> usize {
        match self.known() {
            KnownContents::Text(text) => text.len(),
            KnownContents::List(items) => items.len() * size_of::<Self>(),
            KnownContents::Map(entries) => entries.len() * size_of::<Self>(),
            KnownContents::Filtered(entries) => entries.len() * size_of::<Self>(),
            KnownContents::Set(items) => items.own_size(),
            _ => 0,
        }
    }

    /// Says which values' text is in this one, in case its own is not known.
    pub(super) fn outlined(mut self, outline: Outline) -> Self {
        if let KnownContents::Nothing = self.known() {
            self.outline = Some(Rc::new(outline));
        }
        self
    }

    pub(super) fn outline(&self) -> Option<&Outline> {
        self.outline.as_deref()
    }

    /// Clears `has_path`, for a value such as a file's contents that was read from a path but is
    /// not one.
    pub fn without_path(mut self) -> Self {
        self.has_path = false;
        self
    }

    pub fn null() -> Self {
        Self::named("null").holding(KnownContents::Null)
    }

    pub fn bool(switch: bool) -> Self {
        Self::named(&switch.to_string()).holding(KnownContents::Bool(switch))
    }

    /// A number as it is written. Only whole ones can select anything, so only they are known.
    pub fn number(written: &str) -> Self {
        let value = Self::named(&format!("number {written}"));
        match written.parse() {
            Ok(integer) => value.holding(KnownContents::Integer(integer)),
            Err(_) => value,
        }
    }

    pub fn integer(integer: usize) -> Self {
        Self::number(&integer.to_string())
    }

    pub fn text(text: &str) -> Self {
        let mut value =
            Self::named(&format!("text {text}")).holding(KnownContents::Text(text.into()));
        value.has_path = text.contains("../") || text == "..";
        value
    }

    /// A folder whose place differs between checkouts, so that only its name is in the digest.
    pub fn folder(name: &str, path: &std::path::Path) -> Self {
        let path = path.to_string_lossy().into_owned();
        let mut value = Self::named(name).holding(KnownContents::Text(path));
        value.has_path = true;
        value
    }

    pub fn list(items: Vec<Self>) -> Self {
        Self::derived("list", &items).holding(KnownContents::List(items))
    }

    pub fn map(entries: BTreeMap<String, Self>) -> Self {
        let keys: Vec<Self> = entries.keys().map(|key| Self::text(key)).collect();
        Self::derived("map", keys.iter().chain(entries.values()))
            .holding(KnownContents::Map(entries))
    }

    pub fn set(items: &Self) -> Self {
        match items.known() {
            KnownContents::Set(_) | KnownContents::Null => items.clone(),
            _ => Self::derived("set", [items]).holding(KnownContents::Set(items.clone())),
        }
    }

    pub fn artifacts() -> Self {
        let mut value = Self::named("artifacts").holding(KnownContents::Artifacts);
        value.has_artifacts = true;
        value
    }

    pub fn of_json(json: &Json) -> Self {
        match json {
            Json::Null => Self::null(),
            Json::Bool(switch) => Self::bool(*switch),
            Json::Number(number) => Self::number(&number.to_string()),
            Json::String(text) => Self::text(text),
            Json::Array(items) => Self::list(items.iter().map(Self::of_json).collect()),
            Json::Object(fields) => {
                let field = |(key, field): (&String, _)| (key.clone(), Self::of_json(field));
                Self::map(fields.iter().map(field).collect())
            }
        }
    }

    /// The digest in hex. It has no salt, so it must not be stored as it is.
    pub fn digest(&self) -> String {
        self.digest.to_hex().to_string()
    }

    pub fn known(&self) -> &KnownContents {
        &self.known
    }

    pub fn is_null(&self) -> bool {
        matches!(self.known(), KnownContents::Null)
    }

    /// Whether it is unknown, and so may turn out to be null.
    pub fn may_be_null(&self) -> bool {
        match self.known() {
            KnownContents::Nothing | KnownContents::Missing => true,
            KnownContents::Set(items) => items.may_be_null(),
            _ => false,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self.known() {
            KnownContents::Bool(switch) => Some(*switch),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self.known() {
            KnownContents::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&[Self]> {
        match self.known() {
            KnownContents::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&BTreeMap<String, Self>> {
        match self.known() {
            KnownContents::Map(entries) => Some(entries),
            _ => None,
        }
    }

    /// The text that it gives in a template, or as a key.
    pub fn to_text(&self) -> Option<String> {
        match self.known() {
            KnownContents::Text(text) => Some(text.clone()),
            KnownContents::Integer(integer) => Some(integer.to_string()),
            KnownContents::Bool(switch) => Some(switch.to_string()),
            _ => None,
        }
    }

    /// The item under a key. If both are known, the result depends on no other item.
    pub fn index(&self, key: &Self) -> Self {
        // An item that cannot be told may be any of them.
        let whole =
            || Self::derived("index", [self, key]).outlined(Outline::Apart(vec![self.clone()]));
        let Some(name) = key.to_text() else {
            return whole();
        };
        let item = match (self.known(), name.parse::<usize>()) {
            (KnownContents::Map(entries), _) => entries.get(&name),
            (KnownContents::List(items), Ok(place)) => items.get(place),
            (KnownContents::Null | KnownContents::Missing, _) => None,
            (KnownContents::Filtered(entries), _) if entries.contains_key(&name) => {
                let kept = &entries[&name];
                return Self::derived("if kept", kept)
                    .outlined(Outline::Joined(vec![kept[1].clone()]));
            }
            _ => return whole(),
        };
        item.cloned()
            .unwrap_or_else(|| whole().holding(KnownContents::Missing))
    }

    /// Each key and item, in the order of a `for` expression. None unless all keys are known.
    pub fn entries(&self) -> Option<Vec<(Self, Self)>> {
        match self.known() {
            KnownContents::List(items) => {
                Some((0..).map(Self::integer).zip(items.clone()).collect())
            }
            KnownContents::Map(entries) => {
                let entry = |(key, item): (&String, &Self)| (Self::text(key), item.clone());
                Some(entries.iter().map(entry).collect())
            }
            KnownContents::Set(items) => {
                let items = items.as_list()?.iter();
                let sorted = items.map(|item| Some((item.as_str()?, item.clone())));
                let sorted = sorted.collect::<Option<BTreeMap<_, _>>>()?.into_values();
                Some(sorted.map(|item| (item.clone(), item)).collect())
            }
            _ => None,
        }
    }
}
