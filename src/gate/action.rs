//! What a plan or a review does to an object, as a refusal names it.

use std::fmt::{self, Display};

use crate::records::record::planned::PlannedObject;
use crate::terraform::plan::Action;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ObjectAction {
    Create,
    Update,
    Delete,
    Forget,
    Replace,
    /// A replacement that makes the new object before it destroys the old one.
    ReplaceCreatingFirst,
    /// The object leaves this address for another.
    MoveAway,
    /// An object that exists already arrives at this address.
    MoveOrImport,
    Read,
    Invoke,
    Unknown,
}

impl ObjectAction {
    /// What a fresh plan does to an object.
    pub(super) fn of(planned: &PlannedObject<'_>) -> Self {
        match planned.action {
            Action::Read => Self::Read,
            _ if planned.is_event() => Self::Invoke,
            Action::Create => Self::Create,
            Action::Update => Self::Update,
            Action::Delete => Self::Delete,
            Action::Forget => Self::Forget,
            Action::DeleteThenCreate | Action::CreateAndForget => Self::Replace,
            Action::CreateThenDelete => Self::ReplaceCreatingFirst,
            Action::NoOp => Self::MoveOrImport,
            Action::Open | Action::Unknown => Self::Unknown,
        }
    }
}

impl Display for ObjectAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Forget => "forget",
            Self::Replace => "replacement",
            Self::ReplaceCreatingFirst => "replacement (create first)",
            Self::MoveAway => "move",
            Self::MoveOrImport => "move or import",
            Self::Read => "read",
            Self::Invoke => "invocation",
            Self::Unknown => "unknown action",
        })
    }
}
