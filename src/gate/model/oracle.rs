//! The promise, judged from git, the state and the comments alone.

use super::terraform::{self, Config, FIELDS, Field, ModelEdit, ModelState};
use super::world::{ModelPull, World};

fn written(config: Config, field: Field) -> Option<u8> {
    config.map(|object| object.values[field as usize])
}

fn live(state: ModelState, field: Field) -> Option<u8> {
    state.map(|live| live.values[field as usize])
}

/// Whether a comment shows a field as the pull request's own, ending as its configuration has it.
fn shows(world: &World, pull: &ModelPull, field: Field) -> bool {
    let (planned, base) = (world.planned(pull), world.main[pull.base].config);
    let differs = live(pull.found, field) != written(planned, field);
    let is_made_anew = terraform::destroys(pull.found, planned);
    let is_in_plan = (differs || is_made_anew) && !pull.comment.inherited[field as usize];
    // Its comment says that the merge leaves alone what the plan only seems to undo.
    let is_disowned = pull.was_behind
        && !pull.comment.is_stale
        && !is_made_anew
        && written(planned, field) == written(base, field);
    (is_in_plan && !is_disowned) || pull.comment.takes_back
}

fn shows_destroy(world: &World, pull: &ModelPull) -> bool {
    let is_in_plan = terraform::destroys(pull.found, world.planned(pull));
    (is_in_plan && pull.comment.inherited != [true; 4]) || pull.comment.warns_of_destroy
}

/// What is wrong with applying a commit now.
pub fn fault_of_apply(world: &World, commit: usize) -> Option<&'static str> {
    let (end, covered) = (
        world.main[commit].config,
        world.pulls(world.settled + 1, commit),
    );
    let any = |holds: &dyn Fn(&ModelPull) -> bool| covered.iter().any(|(_, pull)| holds(pull));
    let is_tainted = world.state.is_some_and(|live| live.is_tainted);
    if terraform::destroys(world.state, end) && !is_tainted {
        if !any(&|pull| shows_destroy(world, pull)) {
            return Some("a destroy that no comment showed");
        }
        if end.is_none()
            && world.main[world.head()].config.is_some()
            && is_clean(world, world.head())
        {
            return Some("an older run destroys what the head keeps");
        }
    }
    for field in FIELDS {
        let (from, to) = (live(world.state, field), written(end, field));
        // A failed replacement leaves no object, and its settled values come back with the new one.
        let is_put_back = world.has_failed
            && from.is_none()
            && to == written(world.main[world.settled].config, field);
        if from != to && !is_put_back {
            if !any(&|pull| written(world.planned(pull), field) == to && shows(world, pull, field))
            {
                return Some("a change that no comment showed");
            }
            let has_seen = |pull: &ModelPull| {
                let merged = world
                    .pulls(1, pull.base)
                    .into_iter()
                    .map(|(at, _)| world.main[at].config);
                let mut seen = merged.chain([
                    world.main[0].config,
                    world.main[pull.base].config,
                    world.planned(pull),
                ]);
                from == live(pull.found, field) || seen.any(|config| written(config, field) == from)
            };
            if from.is_some() && !any(&has_seen) {
                return Some("it overwrites a value that no plan had seen");
            }
        }
        if let Some(fault) = fault_of_order(world, commit, field) {
            return Some(fault);
        }
    }
    None
}

/// Whether the last edit of a field that a comment showed is lost, or was made blind.
fn fault_of_order(world: &World, commit: usize, field: Field) -> Option<&'static str> {
    let covered = world.covered(commit);
    let edits = |pull: &ModelPull| {
        written(world.planned(pull), field) != written(world.main[pull.base].config, field)
    };
    let &(at, last) = covered
        .iter()
        .rfind(|(_, pull)| edits(pull) && shows(world, pull, field))?;
    // A plan that was made on top of it shows where the two end.
    if covered.iter().any(|(_, pull)| pull.base >= at) {
        return None;
    }
    let (wanted, end) = (
        written(world.planned(&last), field),
        written(world.main[commit].config, field),
    );
    let is_shown_later = covered
        .iter()
        .any(|(later, pull)| *later > at && shows(world, pull, field));
    if wanted != end && !is_shown_later {
        return Some("a reviewed edit is lost");
    }
    let overwritten = written(world.main[at - 1].config, field);
    let seen = [
        written(world.main[last.base].config, field),
        wanted,
        live(last.found, field),
    ];
    let is_reviewed = |(earlier, pull): &(usize, ModelPull)| {
        *earlier < at && edits(pull) && shows(world, pull, field)
    };
    let is_blind =
        is_clean(world, commit) && !seen.contains(&overwritten) && covered.iter().any(is_reviewed);
    is_blind.then_some("one merge overwrites another that it had not seen")
}

/// Nothing was changed by hand or pushed.
pub fn is_clean(world: &World, commit: usize) -> bool {
    !world.has_changed_by_hand && world.pulls(1, commit).len() == commit
}

/// Whether the status of a pull request has to say exactly what the gate will, if it is merged now.
pub fn must_agree(world: &World, pull: &ModelPull) -> bool {
    let is_half_replaced = world.has_failed && world.state.is_none() && pull.base < world.head();
    let head = world.main[world.head()].config;
    let is_repeat = pull.edit != ModelEdit::Readme && pull.edit.apply_to(head) == Some(head);
    let is_moved = world
        .main
        .iter()
        .any(|commit| commit.config.is_some_and(|object| object.is_moved));
    let is_late_repeat = (pull.was_behind && pull.comment.takes_back)
        || (is_repeat && (world.has_failed || is_moved));
    let edits = world
        .pulls(1, world.head())
        .into_iter()
        .map(|(_, other)| other.edit);
    let takes_back_a_move = matches!(pull.edit, ModelEdit::Rename(_)) && pull.comment.takes_back;
    let is_exempt = takes_back_a_move
        || pull.comment.is_stale
        || is_half_replaced
        || is_late_repeat
        || crowds_a_rename(edits.chain([pull.edit]));
    is_honest(world, world.head()) && !is_exempt
}

/// Whether a move, its revert and a third edit meet, which the gate may refuse.
fn crowds_a_rename(edits: impl Iterator<Item = ModelEdit>) -> bool {
    let edits: Vec<ModelEdit> = edits.collect();
    edits.len() > 2
        && edits
            .iter()
            .any(|edit| matches!(edit, ModelEdit::Rename(_)))
}

/// The history is clean, and each edit was planned on what it overwrote.
pub fn is_honest(world: &World, commit: usize) -> bool {
    let is_informed = |&(at, pull): &(usize, ModelPull)| {
        let between = world.pulls(pull.base + 1, at - 1);
        let mut others = between
            .iter()
            .map(|(_, other)| other.edit)
            .filter(|edit| *edit != ModelEdit::Readme);
        match pull.edit {
            ModelEdit::Readme => true,
            _ if pull.was_behind => false,
            // Nothing tells what an object had once a replacement has destroyed it and failed.
            ModelEdit::Set(Field::Name, _) if world.has_failed => others.next().is_none(),
            ModelEdit::Set(field, value) => others.all(|other| match other {
                ModelEdit::Set(theirs, their_value) => {
                    theirs != field || (their_value == value && field != Field::Name)
                }
                _ => false,
            }),
            // What is done to an object as a whole conflicts with any other change to it.
            _ => others.next().is_none(),
        }
    };
    let pulls = world.pulls(1, commit);
    is_clean(world, commit)
        && pulls.iter().all(is_informed)
        && !crowds_a_rename(pulls.iter().map(|(_, pull)| pull.edit))
}
