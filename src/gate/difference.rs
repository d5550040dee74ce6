//! The ways in which a stack or a fresh plan can differ from a review, and their wording.

use std::fmt::{self, Display};

use super::action::ObjectAction;
use crate::name::Name;
use crate::records::record::planned::{VALUE, is_entry, is_output};
use crate::records::record::{Changes, Digest};

/// One thing that differs. It names a place and never a value, so it is safe to post.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Difference {
    pub spot: Spot,
    pub fault: Fault,
}

/// Where a difference is. Code sorts first, since that is what people recognise.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spot {
    Code(Name),
    Object {
        address: String,
        key: Digest,
        /// None if it is about the object as a whole.
        attribute: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// Two reviewed changes do not follow from each other.
    Conflict,
    /// The stack's value is none that a reviewed change starts from or ends at.
    OffPath,
    /// The plan takes this action, and no review has the object.
    NotReviewed(ObjectAction),
    Action {
        reviewed: ObjectAction,
        fresh: ObjectAction,
    },
    /// This reviewed action is neither in the plan nor done.
    Missing(ObjectAction),
    Origin,
    /// The attribute changes, and no review has it.
    Extra,
    /// The attribute changes to another value.
    OtherValue,
    /// The attribute would name other code, and is otherwise as reviewed.
    OtherCode,
    /// The attribute lacks its reviewed value, and does not change.
    Unchanged,
    Provisioners,
    /// This root variable feeds it, and has changed.
    Variable(String),
    Expression,
    /// Its inputs cannot be followed, for this reason.
    Unreadable(String),
    /// It would be destroyed against the stack's `protect`.
    Protected,
}

impl Difference {
    /// A difference in an object, or in one of its attributes.
    pub(super) fn at(key: Digest, address: &str, attribute: Option<&str>, fault: Fault) -> Self {
        let spot = Spot::Object {
            address: address.to_owned(),
            key,
            attribute: attribute.map(str::to_owned),
        };
        Self { spot, fault }
    }

    /// A difference in the code of a function or layer.
    pub(super) fn in_code(name: &Name, fault: Fault) -> Self {
        let spot = Spot::Code(name.clone());
        Self { spot, fault }
    }

    pub fn key(&self) -> Option<Digest> {
        match &self.spot {
            Spot::Object { key, .. } => Some(*key),
            Spot::Code(_) => None,
        }
    }

    pub fn attribute(&self) -> Option<&str> {
        match &self.spot {
            Spot::Object { attribute, .. } => attribute.as_deref(),
            Spot::Code(_) => None,
        }
    }

    /// Whether the plan lacks something, and does nothing wrong.
    pub fn is_omission(&self) -> bool {
        matches!(self.fault, Fault::Missing(_) | Fault::Unchanged)
    }

    /// Whether these changes have a say in what differs.
    pub fn concerns(&self, changes: &Changes) -> bool {
        let (key, attribute) = match &self.spot {
            Spot::Code(name) => return changes.code.contains_key(name),
            Spot::Object { key, attribute, .. } => (key, attribute),
        };
        match (changes.objects.get(key), attribute) {
            (Some(change), Some(name)) => change.removes() || change.attributes.contains_key(name),
            _ => changes.touch(*key),
        }
    }
}

impl Spot {
    /// The function's name or the object's address, and the attribute if a reader can use that.
    pub fn names(&self) -> (&str, Option<&str>) {
        match self {
            Self::Code(name) => (name.as_str(), None),
            Self::Object { address, .. } if is_output(address) => (address, None),
            Self::Object {
                address, attribute, ..
            } => (address, attribute.as_deref()),
        }
    }
}

impl Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (subject, _) = self.spot.names();
        if matches!(self.spot, Spot::Code(_)) {
            return match self.fault {
                Fault::Conflict => write!(f, "`{subject}`: two plans deploy different code"),
                Fault::OffPath => write!(f, "`{subject}`: its code has changed since the review"),
                _ => write!(
                    f,
                    "the sources of `{subject}` are not the ones that were reviewed"
                ),
            };
        }
        // The keys of an output's entries are digests, which tell a reader nothing.
        let what = match self.attribute() {
            Some(name) if is_entry(name) => format!("`{VALUE}`"),
            Some(name) => format!("`{name}`"),
            None => "it".to_owned(),
        };
        write!(f, "`{subject}`: ")?;
        match &self.fault {
            Fault::Conflict => write!(f, "two plans change {what} in different ways"),
            Fault::OffPath => write!(f, "{what} has changed since the review"),
            Fault::NotReviewed(action) => write!(f, "its {action} was not reviewed"),
            Fault::Action { reviewed, fresh } => write!(f, "reviewed as {reviewed}, now {fresh}"),
            Fault::Missing(action) => {
                write!(f, "its {action} was reviewed, and is not in the plan")
            }
            Fault::Origin => write!(f, "it is not moved or imported as reviewed"),
            Fault::Extra => write!(f, "{what} changes, which was not reviewed"),
            Fault::OtherValue => write!(f, "{what} would get another value than was reviewed"),
            Fault::OtherCode => write!(f, "{what} would get other code than was reviewed"),
            Fault::Unchanged => write!(f, "{what} would not get the value that was reviewed"),
            Fault::Provisioners => write!(f, "its provisioners differ from the reviewed ones"),
            Fault::Variable(name) => write!(f, "variable `{name}` has changed, and feeds {what}"),
            Fault::Expression => write!(f, "the source of {what} was edited"),
            Fault::Unreadable(why) => write!(
                f,
                "its inputs may have changed, and cannot be followed: {why}"
            ),
            Fault::Protected => write!(f, "it is protected, and would be destroyed"),
        }
    }
}
