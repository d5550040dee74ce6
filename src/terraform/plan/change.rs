//! What a plan does to one resource or output.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::Raw;

#[derive(Clone, Deserialize)]
pub struct ResourceChange {
    #[serde(skip)]
    pub unit: usize,
    pub address: String,
    /// Set for an old object that a failed create-before-destroy left behind.
    pub deposed: Option<String>,
    pub previous_address: Option<String>,
    pub module_address: Option<String>,
    /// `managed`, `data` or `ephemeral`.
    #[serde(default)]
    pub mode: String,
    #[serde(default, rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub name: String,
    pub action_reason: Option<String>,
    pub change: Change,
}

#[derive(Clone, Deserialize)]
pub struct Change {
    pub actions: Vec<String>,
    #[serde(default)]
    pub before: Raw,
    #[serde(default)]
    pub after: Raw,
    #[serde(default)]
    pub after_unknown: Raw,
    #[serde(default)]
    pub before_sensitive: Raw,
    #[serde(default)]
    pub after_sensitive: Raw,
    /// Paths of the attributes that force a replacement, each a list of names and indexes.
    #[serde(default)]
    pub replace_paths: Raw,
    /// Holds `id`, `identity` or `unknown`.
    pub importing: Option<Raw>,
}

/// Secrets are in clear here, and what is unknown is missing from `after`, or null in a list. A
/// mask is `true` for a whole subtree, or has the shape of the value.
pub struct Values {
    pub before: Value,
    pub after: Value,
    pub after_unknown: Value,
    pub before_sensitive: Value,
    pub after_sensitive: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    NoOp,
    Create,
    Read,
    Update,
    Delete,
    DeleteThenCreate,
    CreateThenDelete,
    /// The object lives on, unmanaged.
    Forget,
    /// A replacement that leaves the old object alive and unmanaged.
    CreateAndForget,
    /// An ephemeral resource, which OpenTofu 1.11 lists though it changes nothing.
    Open,
    /// New actions arrive without a new `format_version`. Never take one as harmless.
    Unknown,
}

impl Action {
    pub fn creates(self) -> bool {
        self.replaces() || matches!(self, Self::Create | Self::CreateAndForget)
    }

    pub fn destroys(self) -> bool {
        self.replaces() || self == Self::Delete
    }

    pub fn replaces(self) -> bool {
        matches!(self, Self::DeleteThenCreate | Self::CreateThenDelete)
    }

    pub fn forgets(self) -> bool {
        matches!(self, Self::Forget | Self::CreateAndForget)
    }
}

impl Change {
    pub fn action(&self) -> Action {
        let (first, second) = match &self.actions[..] {
            [only] => (only.as_str(), None),
            [first, second] => (first.as_str(), Some(second.as_str())),
            _ => return Action::Unknown,
        };
        match (first, second) {
            ("no-op", None) => Action::NoOp,
            ("create", None) => Action::Create,
            ("read", None) => Action::Read,
            ("update", None) => Action::Update,
            ("delete", None) => Action::Delete,
            ("forget", None) => Action::Forget,
            ("open", None) => Action::Open,
            ("delete", Some("create")) => Action::DeleteThenCreate,
            ("create", Some("delete")) => Action::CreateThenDelete,
            ("create", Some("forget")) | ("forget", Some("create")) => Action::CreateAndForget,
            _ => Action::Unknown,
        }
    }

    pub fn values(&self) -> Values {
        Values {
            before: self.before.value(),
            after: self.after.value(),
            after_unknown: self.after_unknown.value(),
            before_sensitive: self.before_sensitive.value(),
            after_sensitive: self.after_sensitive.value(),
        }
    }
}

impl ResourceChange {
    pub fn action(&self) -> Action {
        self.change.action()
    }

    /// The names of the module calls that lead to it: `api` and `role` for `module.api["a"].module.role`.
    pub fn module_calls(&self) -> impl Iterator<Item = &str> {
        static MODULE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"module\.([\w-]+)(?:\[(?:\d+|"(?:[^"\\]|\\.)*")\])?"#)
                .expect("a valid pattern")
        });
        let calls = MODULE.captures_iter(self.module_address.as_deref().unwrap_or_default());
        calls.filter_map(|call| Some(call.get(1)?.as_str()))
    }

    pub fn moved_from(&self) -> Option<&str> {
        let previous = self.previous_address.as_deref();
        previous.filter(|previous| *previous != self.address)
    }

    /// Whether apply would change the object or its place in the state, or read it late.
    pub fn is_effective(&self) -> bool {
        match self.action() {
            // A move or an import alone is a no-op.
            Action::NoOp => self.moved_from().is_some() || self.change.importing.is_some(),
            Action::Open => false,
            // A `check` block plans its read every time, and nothing can depend on it.
            Action::Read => self.action_reason.as_deref() != Some("read_because_check_nested"),
            // Old versions list a data source that left the configuration.
            Action::Delete => self.mode != "data",
            _ => true,
        }
    }
}
