//! What each stack's configuration reads, worked out once in a run.

use std::collections::VecDeque;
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
    reachable(run, stack, |later| {
        let dependencies = &of(run, later).dependencies;
        places(run, |other| dependencies.contains(&other.dir))
    })
}

/// The stacks whose outputs this one may read: all that come before it, and its dependencies.
pub fn earlier<'a>(run: &'a RunContext, stack: &Stack) -> Vec<&'a Stack> {
    reachable(run, stack, |later| followed(run, later))
}

/// Whether any stack may read this one's outputs.
pub fn has_later(run: &RunContext, stack: &Stack) -> bool {
    let stacks = &run.project.stacks;
    let is_it = |place: &usize| stacks[*place].name == stack.name;
    stacks
        .iter()
        .any(|later| followed(run, later).iter().any(is_it))
}

/// The places in the config of the stacks that one follows directly.
fn followed(run: &RunContext, later: &Stack) -> Arc<[usize]> {
    run.known.followed.get_now(later.name.clone(), || {
        let dependencies = &of(run, later).dependencies;
        places(run, |other| {
            later.after.contains(&other.name) || dependencies.contains(&other.dir)
        })
    })
}

fn places(run: &RunContext, is_wanted: impl Fn(&Stack) -> bool) -> Arc<[usize]> {
    let stacks = run.project.stacks.iter().enumerate();
    stacks
        .filter(|(_, stack)| is_wanted(stack))
        .map(|(place, _)| place)
        .collect()
}

/// The stacks that `next` leads to from `start`, the nearest first.
fn reachable<'a>(
    run: &'a RunContext,
    start: &Stack,
    next: impl Fn(&Stack) -> Arc<[usize]>,
) -> Vec<&'a Stack> {
    let stacks = &run.project.stacks;
    let mut is_seen: Vec<bool> = stacks
        .iter()
        .map(|stack| stack.name == start.name)
        .collect();
    let (mut found, mut queue) = (Vec::new(), VecDeque::from([next(start)]));
    while let Some(places) = queue.pop_front() {
        for &place in places.iter() {
            if !std::mem::replace(&mut is_seen[place], true) {
                found.push(&stacks[place]);
                queue.push_back(next(&stacks[place]));
            }
        }
    }
    found
}
