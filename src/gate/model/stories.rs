//! Histories that are longer than the search tries, each told step by step against the real gate.

use super::judge::{Judge, Mutant};
use super::terraform::Field::{Name, Size, Tags};
use super::terraform::ModelEdit::{self, Add, Readme, Remove, Set};
use super::terraform::{self, Config, ModelObject, UNKNOWN};
use super::world::{ModelCommit, ModelPull, World};

struct Story {
    world: World,
    judge: Judge,
}

impl Story {
    fn with_object() -> Self {
        Self::at(Some(ModelObject::FIRST))
    }

    fn at(config: Config) -> Self {
        Self {
            world: World::settled_at(config),
            judge: Judge::new(Mutant::None),
        }
    }

    /// Opens a pull request on the head, and plans it.
    fn review(&mut self, edit: ModelEdit) -> ModelPull {
        let config = self.edited(edit);
        self.judge
            .review(&self.world, self.world.head(), edit, config)
    }

    fn edited(&self, edit: ModelEdit) -> Config {
        edit.apply_to(self.world.main[self.world.head()].config)
            .unwrap()
    }

    /// Returns the new commit.
    fn merge(&mut self, pull: ModelPull) -> usize {
        let config = self.edited(pull.edit);
        self.world.main.push(ModelCommit {
            config,
            pull: Some(pull),
        });
        self.world.head()
    }

    fn review_and_merge(&mut self, edit: ModelEdit) -> usize {
        let pull = self.review(edit);
        self.merge(pull)
    }

    fn push(&mut self, edit: ModelEdit) -> usize {
        let config = self.edited(edit);
        self.world.main.push(ModelCommit { config, pull: None });
        self.world.head()
    }

    fn is_refused(&mut self, commit: usize) -> bool {
        !self.judge.passes(&self.world, commit)
    }

    #[track_caller]
    fn apply(&mut self, commit: usize) {
        assert!(
            !self.is_refused(commit),
            "{:?}",
            self.judge.reasons(&self.world, commit)
        );
        let state = terraform::applied(
            self.world.state,
            self.world.main[commit].config,
            commit as u8,
        );
        self.world.resolved = self.judge.resolved(&self.world, commit, state, false);
        (self.world.state, self.world.settled, self.world.reached) = (state, commit, commit);
    }

    /// Checks that a pull request's status is green, and that its merge is applied.
    #[track_caller]
    fn applies(&mut self, pull: ModelPull) {
        assert!(self.judge.is_green(&self.world, &pull));
        let commit = self.merge(pull);
        self.apply(commit);
    }

    #[track_caller]
    fn ship(&mut self, edit: ModelEdit) {
        let pull = self.review(edit);
        self.applies(pull);
    }

    /// Applies an edit, and returns a revert that was planned before that, and so is empty.
    fn empty_revert(&mut self, edit: ModelEdit, revert: ModelEdit) -> ModelPull {
        let merged = self.review_and_merge(edit);
        let revert = self.review(revert);
        self.apply(merged);
        revert
    }
}

#[test]
fn an_empty_revert_applies_whatever_it_takes_back() {
    for (edit, revert) in [
        (Set(Size, 2), Set(Size, 1)),
        (Set(Name, 2), Set(Name, 1)),
        (Remove, Add),
    ] {
        let mut story = Story::with_object();
        let revert = story.empty_revert(edit, revert);
        story.applies(revert);
    }
}

#[test]
fn a_fix_or_a_second_revert_that_was_planned_while_an_empty_revert_waited_applies() {
    for next in [Set(Size, 3), Set(Size, 2)] {
        let mut story = Story::with_object();
        let revert = story.empty_revert(Set(Size, 2), Set(Size, 1));
        let reverted = story.merge(revert);
        let next = story.review(next);
        story.apply(reverted);
        story.applies(next);
    }
}

#[test]
fn a_revert_goes_back_to_a_value_that_an_empty_revert_left() {
    let mut story = Story::with_object();
    story.review_and_merge(Set(Size, 2));
    let reverted = story.review_and_merge(Set(Size, 1));
    let second = story.review(Set(Size, 3));
    story.apply(reverted);
    let second = story.merge(second);
    let revert = story.review(Set(Size, 1));
    story.apply(second);
    story.applies(revert);
}

#[test]
fn a_revert_goes_back_to_the_state_that_its_own_plan_saw() {
    let mut story = Story::with_object();
    let first = story.review_and_merge(Set(Size, 2));
    let on_top = story.review(Set(Size, 3));
    story.apply(first);
    let before = story.world.state;
    let second = story.merge(on_top);
    let revert = story.review(Set(Size, 2));
    story.apply(second);
    story.applies(revert);
    assert!(story.world.state == before);
}

#[test]
fn a_revert_to_the_value_of_a_waiting_merge_goes_stale() {
    let mut story = Story::with_object();
    story.review_and_merge(Set(Size, 2));
    let revert = story.empty_revert(Set(Size, 3), Set(Size, 2));
    story.ship(Set(Size, 1));
    assert!(!story.judge.is_green(&story.world, &revert));
}

#[test]
fn a_change_that_lands_again_makes_other_plans_stale() {
    let mut story = Story::with_object();
    story.review_and_merge(Set(Size, 2));
    let again = story.empty_revert(Set(Size, 1), Set(Size, 2));
    let open = story.review(Set(Size, 3));
    story.applies(again);
    assert!(!story.judge.is_green(&story.world, &open));
}

#[test]
fn what_a_plan_only_repeated_is_not_its_own() {
    for (start, edits) in [
        (None, [Add, Set(Size, 2)]),
        (Some(ModelObject::FIRST), [Set(Tags, 2), Set(Size, UNKNOWN)]),
    ] {
        let mut story = Story::at(start);
        let waiting = edits.map(|edit| story.review_and_merge(edit));
        let unrelated = story.review(Readme);
        waiting.into_iter().for_each(|commit| story.apply(commit));
        story.ship(Set(Size, 3));
        story.applies(unrelated);
    }
}

#[test]
fn a_plan_does_not_take_back_what_a_waiting_one_only_repeated() {
    let mut story = Story::with_object();
    let first = story.review_and_merge(Set(Size, 2));
    let repeats_it = story.review(Readme);
    story.apply(first);
    let waiting = story.merge(repeats_it);
    let on_top = story.review(Set(Tags, 2));
    story.apply(waiting);
    let open = story.review(Set(Size, 3));
    story.applies(on_top);
    story.applies(open);
}

#[test]
fn a_direct_push_cannot_undo_a_create_that_a_waiting_plan_only_repeated() {
    let mut story = Story::at(None);
    let first = story.review_and_merge(Add);
    let repeats_it = story.review(Readme);
    story.apply(first);
    let waiting = story.merge(repeats_it);
    let on_top = story.review(Readme);
    story.apply(waiting);
    story.push(Remove);
    let merged = story.merge(on_top);
    assert!(story.is_refused(merged));
}

#[test]
fn a_direct_push_cannot_bring_back_a_value_that_a_plan_only_repeated() {
    let mut story = Story::with_object();
    let first = story.review_and_merge(Set(Size, 2));
    let on_top = story.review(Set(Tags, 2));
    let second = story.review(Set(Size, 3));
    story.apply(first);
    story.applies(second);
    story.push(Set(Size, 2));
    let merged = story.merge(on_top);
    assert!(story.is_refused(merged));
}
