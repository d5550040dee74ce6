//! Which of the project's functions and layers a stack's configuration may use.

use std::collections::BTreeSet;

use crate::deploy::StackContext;
use crate::deploy::traces;
use crate::name::Name;
use crate::terraform::trace::ArtifactUse;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Usage {
    /// These and no others. A stack without functions has none.
    Named(BTreeSet<String>),
    All,
}

impl Usage {
    pub fn may_use(&self, name: &Name) -> bool {
        match self {
            Self::Named(names) => names.contains(name.as_str()),
            Self::All => true,
        }
    }
}

/// A Terragrunt unit also needs what its dependencies use, since their configuration is read too.
pub fn of(cx: &StackContext<'_>) -> Usage {
    if !cx.run.skips_unchanged() {
        return Usage::All;
    }
    let mut names = BTreeSet::new();
    let stacks = traces::dependencies(cx.run, cx.stack).into_iter();
    for stack in stacks.chain([cx.stack]) {
        match &traces::of(cx.run, stack).artifacts {
            ArtifactUse::Named(own) => names.extend(own.iter().cloned()),
            ArtifactUse::Any => return Usage::All,
        }
    }
    Usage::Named(names)
}
