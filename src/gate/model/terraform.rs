//! A Terraform for one object, which writes its plans as the real one does.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use crate::terraform::config::{Dialect, read_tree};
use crate::terraform::plan::Plan;
use crate::terraform::source::PlannedModules;

/// A `size` from here on is not known until it has been applied.
pub const UNKNOWN: u8 = 100;

/// What the configuration says of the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ModelObject {
    /// By [`Field`].
    pub values: [u8; 4],
    /// Whether a `moved` block leads to its address.
    pub is_moved: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    Address,
    Size,
    Tags,
    /// A change takes a replacement.
    Name,
}

pub const FIELDS: [Field; 4] = [Field::Address, Field::Size, Field::Tags, Field::Name];

pub type Config = Option<ModelObject>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ModelLiveObject {
    pub values: [u8; 4],
    pub id: u8,
    pub is_tainted: bool,
}

pub type ModelState = Option<ModelLiveObject>;

/// What a commit does to the configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ModelEdit {
    Readme,
    Set(Field, u8),
    Add,
    Remove,
    /// To a later address, with a `moved` block.
    Move(u8),
    /// To any address with no such block, as when a move is reverted.
    Rename(u8),
}

impl ModelObject {
    pub const FIRST: Self = Self {
        values: [1; 4],
        is_moved: false,
    };
}

impl ModelEdit {
    /// None if git could not merge it.
    pub fn apply_to(self, config: Config) -> Option<Config> {
        let set = |field: Field, value, is_moved: Option<bool>| {
            let mut object = config?;
            if object.values[field as usize] == value {
                return Some(config);
            }
            object.values[field as usize] = value;
            object.is_moved = is_moved.unwrap_or(object.is_moved);
            Some(Some(object))
        };
        match self {
            Self::Readme => Some(config),
            Self::Set(field, value) => set(field, value, None),
            // Terraform refuses `moved` blocks that lead in a circle.
            Self::Move(to) if config?.values[Field::Address as usize] > to => None,
            Self::Move(to) => set(Field::Address, to, Some(true)),
            Self::Rename(to) => set(Field::Address, to, Some(false)),
            Self::Add => config
                .is_none_or(|object| object == ModelObject::FIRST)
                .then_some(Some(ModelObject::FIRST)),
            Self::Remove => Some(None),
        }
    }
}

/// Whether going from a state to a configuration destroys the object, for good or to replace it.
pub fn destroys(state: ModelState, config: Config) -> bool {
    state.is_some_and(|live| {
        config.is_none_or(|object| {
            let differs =
                |field: Field| live.values[field as usize] != object.values[field as usize];
            live.is_tainted || differs(Field::Name) || (differs(Field::Address) && !object.is_moved)
        })
    })
}

/// The state after a whole apply. A new object gets `new_id`.
pub fn applied(state: ModelState, config: Config, new_id: u8) -> ModelState {
    let kept = if destroys(state, config) { None } else { state };
    config.map(|object| ModelLiveObject {
        values: object.values,
        id: kept.map_or(new_id, |live| live.id),
        is_tainted: false,
    })
}

/// The states that an apply can leave when it fails.
pub fn half_applied(state: ModelState, config: Config, new_id: u8) -> Vec<ModelState> {
    let done = applied(state, config, new_id);
    let mut all = vec![state, done];
    match (state, done) {
        (Some(before), Some(after)) if before.id == after.id => {
            let mut half = after;
            half.values[Field::Tags as usize] = before.values[Field::Tags as usize];
            all.push(Some(half));
        }
        (_, Some(after)) => all.extend([
            None,
            Some(ModelLiveObject {
                is_tainted: true,
                ..after
            }),
        ]),
        (_, None) => {}
    }
    all
}

pub fn plan(state: ModelState, config: Config) -> Plan {
    let is_renamed = state.zip(config).is_some_and(|(live, object)| {
        address(live.values) != address(object.values) && !object.is_moved
    });
    let changes = if is_renamed {
        vec![change(state, None), change(None, config)]
    } else {
        vec![change(state, config)]
    };
    let document = json!({
        "format_version": "1.2",
        "planned_values": {},
        "resource_changes": changes.into_iter().flatten().collect::<Vec<_>>(),
    });
    Plan::parse(document.to_string()).unwrap()
}

pub fn source(config: Config, folder: &Path) -> PlannedModules {
    let text = config.map(|object| {
        let [at, size, tags, name] = object.values;
        let later = if size >= UNKNOWN { "other.late.number + " } else { "" };
        format!("resource \"thing\" \"at{at}\" {{\n size = {later}{size}\n tags = {tags}\n name = {name}\n}}")
    });
    fs_err::write(folder.join("main.tf"), text.unwrap_or_default()).unwrap();
    PlannedModules {
        modules: read_tree(folder, Dialect::Terraform, &BTreeMap::new()),
        working_dir: folder.into(),
    }
}

fn address(values: [u8; 4]) -> String {
    format!("thing.at{}", values[Field::Address as usize])
}

/// The provider works out `id` for a new object, and `etag` at every change.
fn attributes([_, size, tags, name]: [u8; 4], id: u8) -> Value {
    json!({"size": size, "tags": tags, "name": name, "id": id, "etag": format!("{size}-{tags}")})
}

fn change(state: ModelState, config: Config) -> Option<Value> {
    let at = address(
        config
            .map(|object| object.values)
            .or(state.map(|live| live.values))?,
    );
    let before = state.map(|live| attributes(live.values, live.id));
    let mut after = config.map(|object| attributes(object.values, state.map_or(0, |live| live.id)));
    let (actions, mut unknown): (&[&str], _) = match (&before, &after) {
        (None, _) => (&["create"], vec!["id", "etag"]),
        (_, None) => (&["delete"], vec![]),
        _ if destroys(state, config) => (&["delete", "create"], vec!["id", "etag"]),
        _ if before == after => (&["no-op"], vec![]),
        _ => (&["update"], vec!["etag"]),
    };
    let mut after_unknown = json!({});
    if let Some(Value::Object(after)) = &mut after {
        let is_new = before
            .as_ref()
            .is_none_or(|before| before["size"] != after["size"]);
        unknown
            .extend((is_new && after["size"].as_u64() >= Some(UNKNOWN.into())).then_some("size"));
        for name in unknown {
            after.remove(name);
            after_unknown[name] = json!(true);
        }
    }
    let is_tainted = actions.len() == 2 && state.is_some_and(|live| live.is_tainted);
    Some(json!({
        "address": at, "mode": "managed", "type": "thing", "name": at["thing.".len()..],
        "previous_address": state.map(|live| address(live.values)).filter(|old| *old != at),
        "action_reason": is_tainted.then_some("replace_because_tainted"),
        "change": {"actions": actions, "before": before, "after": after, "after_unknown": after_unknown},
    }))
}
