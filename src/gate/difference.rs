//! The ways in which a fresh change can differ from the reviewed one, and their wording.

use std::fmt::{self, Display};

/// Names a place and never a value.
#[derive(Debug, PartialEq, Eq)]
pub struct Difference {
    pub address: String,
    pub fault: Fault,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Fault {
    NotReviewed {
        action: String,
    },
    Action {
        reviewed: String,
        fresh: String,
    },
    Origin,
    Extra(String),
    Missing(String),
    Before(String),
    After(String),
    Provisioners,
    Variable {
        name: String,
        used_by: String,
    },
    Expression(String),
    /// Its inputs cannot be followed, for this reason.
    Unreadable(String),
}

impl Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`: ", self.address)?;
        match &self.fault {
            Fault::NotReviewed { action } => write!(f, "its {action} was not reviewed"),
            Fault::Action { reviewed, fresh } => write!(f, "reviewed as {reviewed}, now {fresh}"),
            Fault::Origin => write!(f, "it is not moved or imported as reviewed"),
            Fault::Extra(name) => write!(f, "`{name}` changes, which was not reviewed"),
            Fault::Missing(name) => write!(f, "`{name}` was reviewed as changing, and does not"),
            Fault::Before(name) => write!(f, "`{name}` has changed since the review"),
            Fault::After(name) => write!(f, "`{name}` would get another value than was reviewed"),
            Fault::Provisioners => write!(f, "its provisioners differ from the reviewed ones"),
            Fault::Variable { name, used_by } => {
                write!(f, "variable `{name}` has changed, and feeds `{used_by}`")
            }
            Fault::Expression(name) => write!(f, "the source of `{name}` was edited"),
            Fault::Unreadable(why) => write!(
                f,
                "its inputs may have changed, and cannot be followed: {why}"
            ),
        }
    }
}
