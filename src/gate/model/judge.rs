//! Asks the real gate, with one of its rules broken if that is wanted. Each answer is kept, since
//! most histories ask the same questions.

use std::collections::HashMap;
use std::rc::Rc;

use tempfile::TempDir;

use super::terraform::{self, Config, ModelEdit, ModelState};
use super::world::{ModelComment, ModelPull, World};
use crate::gate::Effect;
use crate::gate::check::{self, Compared, ReviewedSteps};
use crate::gate::path::{Author, ReviewedStep};
use crate::gate::{self, Base, Fault, OwnChanges, PlannedCode, Present, StackFacts};
use crate::records::entry::Resolved;
use crate::records::record::{Changes, FullPlan, Salt};
use crate::terraform::plan::Plan;
use crate::terraform::secrets::Secrets;
use crate::terraform::source::PlannedModules;

/// A way to break the gate, which the model check must notice.
#[derive(Clone, Copy)]
pub enum Mutant {
    None,
    /// The gate overlooks these faults.
    Overlooks(fn(&Fault) -> bool),
    WholePlanIsOwn,
    KeepsNoUnknownResults,
    OlderRunMayDestroy,
    StatusIgnoresState,
}

/// Records, each with whether an apply of it has begun.
type Steps = Vec<(usize, bool)>;
/// All that the gate gets to see.
type Question = (Steps, ModelState, Config, Resolved);

pub struct Judge {
    mutant: Mutant,
    salt: Salt,
    secrets: Secrets,
    records: Vec<Changes>,
    record_by_json: HashMap<String, usize>,
    folder: TempDir,
    plans: HashMap<(ModelState, Config), Rc<Plan>>,
    sources: HashMap<Config, PlannedModules>,
    reviews: HashMap<(Question, Steps), (usize, ModelComment)>,
    comparisons: HashMap<Question, Rc<Compared>>,
    statuses: HashMap<Question, bool>,
}

impl Judge {
    pub fn new(mutant: Mutant) -> Self {
        Self {
            mutant,
            salt: Salt::random().unwrap(),
            secrets: Secrets::default(),
            records: Vec::new(),
            record_by_json: HashMap::new(),
            folder: tempfile::tempdir().unwrap(),
            plans: HashMap::new(),
            sources: HashMap::new(),
            reviews: HashMap::new(),
            comparisons: HashMap::new(),
            statuses: HashMap::new(),
        }
    }

    /// Plans an edit of the commit `base`.
    pub fn review(
        &mut self,
        world: &World,
        base: usize,
        edit: ModelEdit,
        config: Config,
    ) -> ModelPull {
        let mut waiting = steps(world, &world.covered(base));
        if matches!(self.mutant, Mutant::WholePlanIsOwn) {
            waiting.clear();
        }
        let lacked = steps(world, &world.pulls(base + 1, world.reached));
        let key = (
            (waiting, world.state, config, world.resolved.clone()),
            lacked,
        );
        if !self.reviews.contains_key(&key) {
            let plan = self.plan(world.state, config);
            let base = Base {
                waiting: self.steps(&key.0.0),
                lacked: self.steps(&key.1),
                accepts_merged_code: false,
            };
            let (none, code) = (Changes::none(self.salt, &[], true), PlannedCode::new());
            let own = gate::own_changes(
                self.full(&plan, config),
                &code,
                &base,
                &facts(world),
                none,
                &|_name| false,
            )
            .unwrap();
            let is_stale = base.lacked.iter().any(|step| step.changes.relocate());
            let review = (
                self.store(&own.changes),
                ModelComment {
                    is_stale,
                    ..comment(&own)
                },
            );
            self.reviews.insert(key.clone(), review);
        }
        let (record, comment) = self.reviews[&key];
        ModelPull {
            edit,
            base,
            was_behind: base < world.reached,
            found: world.state,
            comment,
            record,
        }
    }

    /// Whether the apply of a commit passes.
    pub fn passes(&mut self, world: &World, commit: usize) -> bool {
        let Some(compared) = self.compare(world, commit) else {
            return self.plan(world.state, world.main[commit].config).is_empty();
        };
        let mut faults = compared
            .differences
            .iter()
            .map(|difference| &difference.fault);
        faults.all(
            |fault| matches!(self.mutant, Mutant::Overlooks(is_overlooked) if is_overlooked(fault)),
        )
    }

    /// Whether the run of a commit leaves its work to a later one.
    pub fn is_superseded(&mut self, world: &World, commit: usize) -> bool {
        let plan = self.plan(world.state, world.main[commit].config);
        let has_a_say = |pull: ModelPull| {
            pull.comment.replaces_waiting
                || gate::destroys_what_is_in(&plan, &self.records[pull.record])
        };
        !matches!(self.mutant, Mutant::OlderRunMayDestroy)
            && gate::destroys(&plan)
            && world.main[commit + 1..]
                .iter()
                .any(|later| later.pull.is_none_or(has_a_say))
    }

    /// The notes of unknown values, once the apply of a commit has left this state.
    pub fn resolved(
        &mut self,
        world: &World,
        commit: usize,
        state: ModelState,
        has_failed: bool,
    ) -> Resolved {
        let mut resolved = world.resolved.clone();
        let compared = self.compare(world, commit);
        if let Some(compared) = compared
            && !matches!(self.mutant, Mutant::KeepsNoUnknownResults)
        {
            let plan = self.plan(state, None);
            compared.unknowns.resolve(
                Some(&Present::before(&plan, self.salt)),
                has_failed,
                &mut resolved,
            );
        }
        resolved
    }

    /// The status of an open pull request.
    pub fn is_green(&mut self, world: &World, pull: &ModelPull) -> bool {
        let mut earlier = world.covered(world.head());
        earlier.retain(|(at, _)| !pull.comment.replaces_waiting || *at > pull.base);
        let mut all = steps(world, &earlier);
        all.push((pull.record, false));
        let key = (all, world.state, None, world.resolved.clone());
        if !self.statuses.contains_key(&key) {
            let plan = self.plan(world.state, None);
            let present = Present::before(&plan, self.salt);
            let present = match self.mutant {
                Mutant::StatusIgnoresState => None,
                _ => Some(&present),
            };
            let differences =
                gate::check_open(&self.reviewed(&key.0), present, &facts(world)).unwrap();
            self.statuses.insert(key.clone(), differences.is_empty());
        }
        self.statuses[&key]
    }

    /// What the gate has against the apply of a commit, for the message of a failure.
    pub fn reasons(&mut self, world: &World, commit: usize) -> Vec<String> {
        let compared = self.compare(world, commit);
        compared
            .iter()
            .flat_map(|all| &all.differences)
            .map(ToString::to_string)
            .collect()
    }

    /// None if no plan was reviewed.
    fn compare(&mut self, world: &World, commit: usize) -> Option<Rc<Compared>> {
        let (covered, config) = (
            steps(world, &world.covered(commit)),
            world.main[commit].config,
        );
        let key = (covered, world.state, config, world.resolved.clone());
        if !key.0.is_empty() && !self.comparisons.contains_key(&key) {
            let (plan, code) = (self.plan(world.state, config), PlannedCode::new());
            let compared = check::compare(
                &self.reviewed(&key.0),
                self.full(&plan, config),
                &code,
                &facts(world),
            );
            self.comparisons
                .insert(key.clone(), compared.unwrap().into());
        }
        self.comparisons.get(&key).cloned()
    }

    /// Keeps changes as they are read back from their stored form.
    fn store(&mut self, changes: &Changes) -> usize {
        let json = serde_json::to_string(changes).unwrap();
        *self.record_by_json.entry(json).or_insert_with_key(|json| {
            self.records.push(serde_json::from_str(json).unwrap());
            self.records.len() - 1
        })
    }

    fn plan(&mut self, state: ModelState, config: Config) -> Rc<Plan> {
        let source = || terraform::source(config, self.folder.path());
        self.sources.entry(config).or_insert_with(source);
        let known = self.plans.entry((state, config));
        Rc::clone(known.or_insert_with(|| terraform::plan(state, config).into()))
    }

    fn full<'a>(&'a self, plan: &'a Plan, config: Config) -> FullPlan<'a> {
        FullPlan {
            plan,
            secrets: &self.secrets,
            source: Some(&self.sources[&config]),
        }
    }

    fn reviewed(&self, steps: &Steps) -> ReviewedSteps<'_> {
        ReviewedSteps {
            steps: self.steps(steps),
            accepts_merged_code: false,
        }
    }

    fn steps(&self, steps: &Steps) -> Vec<ReviewedStep<'_>> {
        let step = |(number, &(record, has_begun)): (u64, _)| ReviewedStep {
            changes: &self.records[record],
            author: Author::Pull(number),
            has_begun,
        };
        (1..).zip(steps).map(step).collect()
    }
}

fn steps(world: &World, pulls: &[(usize, ModelPull)]) -> Steps {
    pulls
        .iter()
        .map(|(at, pull)| (pull.record, *at <= world.reached))
        .collect()
}

fn facts(world: &World) -> StackFacts {
    StackFacts {
        resolved: world.resolved.clone(),
        ..StackFacts::default()
    }
}

fn comment(own: &OwnChanges) -> ModelComment {
    let is_whole = !own.inherited.is_empty() && own.changes.objects.is_empty();
    let is_inherited = |name: &str| {
        is_whole
            || own
                .inherited
                .iter()
                .any(|change| change.attributes.iter().any(|theirs| theirs == name))
    };
    let mut effects = own.taken_back.iter().map(|change| change.effect);
    ModelComment {
        inherited: ["address", "size", "tags", "name"].map(is_inherited),
        takes_back: !own.taken_back.is_empty(),
        warns_of_destroy: effects.any(|effect| {
            matches!(
                effect,
                Effect::Destroys
                    | Effect::Replaces
                    | Effect::MayReplace
                    | Effect::MayChangeOrReplace
            )
        }),
        replaces_waiting: own.replaces_waiting,
        is_stale: false,
    }
}
