//! What each stack's configuration reads, worked out once in a run.

use std::sync::Arc;

use super::RunContext;
use crate::config::Stack;
use crate::name::Name;
use crate::terraform::trace::{self, ArtifactUse, Trace};

pub fn of(run: &RunContext, stack: &Stack) -> Arc<Trace> {
    let trace = || Arc::new(trace::trace(&run.project, stack));
    run.known.traces.get_now(stack.name.clone(), trace)
}

/// Whether a stack's configuration can reach a function's or layer's artifact.
pub fn may_use(run: &RunContext, stack: &Stack, name: &Name) -> bool {
    match &of(run, stack).artifacts {
        ArtifactUse::Named(names) => names.contains(name.as_str()),
        ArtifactUse::Any => true,
    }
}

/// The stacks that are the unit's Terragrunt dependencies, however indirectly.
pub fn dependencies<'a>(run: &'a RunContext, stack: &Stack) -> Vec<&'a Stack> {
    reachable(run, stack, |one, other| {
        of(run, one).dependencies.contains(&other.dir)
    })
}

/// The stacks whose outputs this one may read: all that come before it, and its dependencies.
pub fn earlier<'a>(run: &'a RunContext, stack: &Stack) -> Vec<&'a Stack> {
    reachable(run, stack, |one, other| follows(run, one, other))
}

/// Whether any stack may read this one's outputs.
pub fn has_later(run: &RunContext, stack: &Stack) -> bool {
    let mut stacks = run.project.stacks.iter();
    stacks.any(|other| follows(run, other, stack))
}

fn follows(run: &RunContext, later: &Stack, earlier: &Stack) -> bool {
    later.after.contains(&earlier.name) || of(run, later).dependencies.contains(&earlier.dir)
}

fn reachable<'a>(
    run: &'a RunContext,
    start: &Stack,
    leads_to: impl Fn(&Stack, &Stack) -> bool,
) -> Vec<&'a Stack> {
    let others = run.project.stacks.iter();
    let mut rest = Vec::from_iter(others.filter(|other| other.name != start.name));
    let mut found = Vec::from_iter(rest.extract_if(.., |other| leads_to(start, other)));
    let mut next = 0;
    while let Some(one) = found.get(next).copied() {
        found.extend(rest.extract_if(.., |other| leads_to(one, other)));
        next += 1;
    }
    found
}
