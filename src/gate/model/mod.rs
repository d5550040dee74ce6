//! Tries every short history of one object against the real gate.
//!
//! A history has pull requests that are planned and merged in any order, direct pushes, a change by
//! hand, and applies that come late, are dropped or fail halfway. `MODEL_COMMITS=4` tries longer ones.

mod judge;
mod oracle;
mod stories;
mod terraform;
mod world;

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::rc::Rc;

use self::judge::{Judge, Mutant};
use self::terraform::Field::{Name, Size, Tags};
use self::terraform::ModelEdit::{self, Add, Move, Readme, Remove, Rename, Set};
use self::terraform::{ModelLiveObject, ModelObject, UNKNOWN};
use self::world::{ModelCommit, World};
use super::Fault;

const VALUES: &[ModelEdit] = &[Readme, Set(Size, 1), Set(Size, 2), Set(Size, 3)];
const CREATES: &[ModelEdit] = &[Readme, Add, Remove, Set(Size, 1), Set(Size, 2)];
const TWO_ATTRIBUTES: &[ModelEdit] = &[Set(Size, 1), Set(Size, 2), Set(Tags, 1), Set(Tags, 2)];
const UNKNOWNS: &[ModelEdit] = &[
    Set(Size, 1),
    Set(Size, UNKNOWN),
    Set(Size, UNKNOWN + 1),
    Set(Tags, 2),
];
const REPLACEMENTS: &[ModelEdit] = &[Set(Name, 1), Set(Name, 2), Set(Size, 2), Add, Remove];
const MOVES: &[ModelEdit] = &[Move(2), Move(3), Rename(1), Set(Size, 2), Remove];

/// One thing that happens. A number is that of a commit.
#[derive(Clone, Copy, Debug)]
#[expect(dead_code, reason = "the fields are for the message of a failure")]
enum ModelEvent {
    Start {
        has_object: bool,
    },
    Plan {
        edit: ModelEdit,
        base: usize,
    },
    Merge {
        edit: ModelEdit,
        base: usize,
    },
    Push(ModelEdit),
    ByHand(ModelEdit),
    Apply(usize),
    Fail(usize, Option<ModelLiveObject>),
    /// It is refused, and someone applies the fresh plan by its id.
    Accept(usize),
}

/// The events that led to a world, newest first.
struct ModelTrail(ModelEvent, Option<Rc<ModelTrail>>);

struct ModelSearch {
    edits: &'static [ModelEdit],
    commits: usize,
    judge: Judge,
    next: Vec<(ModelEvent, World, Option<String>)>,
}

/// Returns the shortest history for each kind of fault. With a mutant, it stops at the first.
fn explore(edits: &'static [ModelEdit], mutant: Mutant) -> BTreeMap<String, String> {
    let commits = std::env::var("MODEL_COMMITS").map_or(3, |number| number.parse().unwrap());
    let mut search = ModelSearch {
        edits,
        commits,
        judge: Judge::new(mutant),
        next: Vec::new(),
    };
    let mut queue = VecDeque::new();
    for config in [Some(ModelObject::FIRST)]
        .into_iter()
        .chain(edits.contains(&Add).then_some(None))
    {
        let world = World::settled_at(config);
        let event = ModelEvent::Start {
            has_object: config.is_some(),
        };
        queue.push_back((world, Rc::new(ModelTrail(event, None))));
    }
    let (mut seen, mut faults) = (HashSet::new(), BTreeMap::new());
    while let Some((world, trail)) = queue.pop_front() {
        search.write(&world);
        search.merge(&world);
        search.apply(&world);
        for (event, world, fault) in search.next.drain(..) {
            let trail = Rc::new(ModelTrail(event, Some(Rc::clone(&trail))));
            if let Some(fault) = fault {
                faults.entry(fault).or_insert_with(|| trail.describe());
            } else if !seen.contains(&world) {
                seen.insert(world.clone());
                queue.push_back((world, trail));
            }
        }
        if !faults.is_empty() && !matches!(mutant, Mutant::None) {
            break;
        }
    }
    println!("{} states", seen.len());
    faults
}

impl ModelSearch {
    /// Someone opens a pull request, pushes, or changes the object by hand.
    fn write(&mut self, world: &World) {
        let head = world.head();
        let is_tampered = !oracle::is_clean(world, head);
        // An apply of the head may end while a plan of the commit before it runs.
        let behind = head.checked_sub(1).filter(|base| {
            world.settled == head
                && !is_tampered
                && world.main[*base].config != world.main[head].config
        });
        for &edit in self.edits {
            for base in [head].into_iter().chain(behind) {
                let before = world.main[base].config;
                let after = edit
                    .apply_to(before)
                    .filter(|after| *after != before || edit == Readme);
                let Some(config) = after else {
                    continue;
                };
                if head + world.open.len() >= self.commits {
                    continue;
                }
                let mut next = world.clone();
                next.open.push(self.judge.review(world, base, edit, config));
                self.next
                    .push((ModelEvent::Plan { edit, base }, next, None));
                if base == head && edit != Readme && !is_tampered {
                    let mut next = world.clone();
                    next.main.push(ModelCommit { config, pull: None });
                    self.next.push((ModelEvent::Push(edit), next, None));
                }
            }
            let mut next = World {
                has_changed_by_hand: true,
                ..world.clone()
            };
            match (edit, &mut next.state) {
                (Set(field, value), Some(live)) if value < UNKNOWN => {
                    live.values[field as usize] = value
                }
                (Remove, state) => *state = None,
                _ => {}
            }
            if next.state != world.state && !is_tampered && !world.has_failed {
                self.next.push((ModelEvent::ByHand(edit), next, None));
            }
        }
    }

    fn merge(&mut self, world: &World) {
        let head = world.head();
        for (index, &pull) in world.open.iter().enumerate() {
            let Some(config) = pull.edit.apply_to(world.main[head].config) else {
                continue;
            };
            let mut next = world.clone();
            next.open.remove(index);
            next.main.push(ModelCommit {
                config,
                pull: Some(pull),
            });
            let mut fault = None;
            if oracle::must_agree(world, &pull) && self.judge.passes(world, head) {
                let (is_green, passes) = (
                    self.judge.is_green(world, &pull),
                    self.judge.passes(&next, head + 1),
                );
                let reasons = || self.judge.reasons(&next, head + 1);
                fault = (is_green != passes)
                    .then(reasons)
                    .map(|reasons| format!("the status and the gate disagree: {reasons:?}"));
            }
            self.next.push((
                ModelEvent::Merge {
                    edit: pull.edit,
                    base: pull.base,
                },
                next,
                fault,
            ));
        }
    }

    /// Any run may be dropped, late or repeated.
    fn apply(&mut self, world: &World) {
        for commit in (world.settled + 1).max(world.reached)..=world.head() {
            let (config, new_id) = (
                world.main[commit].config,
                commit as u8 * 2 + u8::from(world.has_failed),
            );
            let state = terraform::applied(world.state, config, new_id);
            let done = World {
                settled: commit,
                reached: commit,
                state,
                ..world.clone()
            };
            if !self.judge.passes(world, commit) {
                let fault = oracle::is_honest(world, commit).then(|| {
                    format!(
                        "an honest merge is refused: {:?}",
                        self.judge.reasons(world, commit)
                    )
                });
                self.next.push((ModelEvent::Accept(commit), done, fault));
                continue;
            }
            if self.judge.is_superseded(world, commit) {
                continue;
            }
            let fault = oracle::fault_of_apply(world, commit).map(str::to_owned);
            let resolved = self.judge.resolved(world, commit, state, false);
            self.next
                .push((ModelEvent::Apply(commit), World { resolved, ..done }, fault));
            if state != world.state && !world.has_failed && oracle::is_clean(world, world.head()) {
                for state in terraform::half_applied(world.state, config, new_id) {
                    let resolved = self.judge.resolved(world, commit, state, true);
                    let failed = World {
                        reached: commit,
                        state,
                        resolved,
                        has_failed: true,
                        ..world.clone()
                    };
                    self.next
                        .push((ModelEvent::Fail(commit, state), failed, None));
                }
            }
        }
    }
}

impl ModelTrail {
    fn describe(&self) -> String {
        let earlier = self.1.as_ref().map(|trail| trail.describe() + "; ");
        format!("{}{:?}", earlier.unwrap_or_default(), self.0)
    }
}

fn holds(edits: &'static [ModelEdit]) {
    let faults = explore(edits, Mutant::None);
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_promise_holds_for_one_value() {
    holds(VALUES);
}

#[test]
fn the_promise_holds_for_creates_and_destroys() {
    holds(CREATES);
}

#[test]
fn the_promise_holds_for_two_attributes() {
    holds(TWO_ATTRIBUTES);
}

#[test]
fn the_promise_holds_for_unknown_values() {
    holds(UNKNOWNS);
}

#[test]
fn the_promise_holds_for_replacements() {
    holds(REPLACEMENTS);
}

#[test]
fn the_promise_holds_for_moves() {
    holds(MOVES);
}

#[test]
fn breaking_any_one_rule_is_noticed() {
    use Mutant::Overlooks;
    let mutants = [
        (VALUES, Overlooks(|fault| *fault == Fault::Conflict)),
        (VALUES, Overlooks(|fault| *fault == Fault::OffPath)),
        (VALUES, Overlooks(|fault| *fault == Fault::OtherValue)),
        (VALUES, Overlooks(|fault| *fault == Fault::Unchanged)),
        (TWO_ATTRIBUTES, Overlooks(|fault| *fault == Fault::Extra)),
        (
            CREATES,
            Overlooks(|fault| matches!(fault, Fault::NotReviewed(_))),
        ),
        (
            CREATES,
            Overlooks(|fault| matches!(fault, Fault::Missing(_))),
        ),
        (
            REPLACEMENTS,
            Overlooks(|fault| matches!(fault, Fault::Action { .. })),
        ),
        (UNKNOWNS, Overlooks(|fault| *fault == Fault::Expression)),
        (UNKNOWNS, Mutant::KeepsNoUnknownResults),
        (VALUES, Mutant::WholePlanIsOwn),
        (CREATES, Mutant::OlderRunMayDestroy),
        (VALUES, Mutant::StatusIgnoresState),
    ];
    for (index, (edits, mutant)) in mutants.into_iter().enumerate() {
        let faults = explore(edits, mutant);
        assert!(!faults.is_empty(), "mutant {index} goes unnoticed");
    }
}
