use super::super::journal::JournalEvent;
use super::super::journal::samples::apply;
use super::*;
use crate::terraform::tool::StepAction;

const ROLE: &str = "aws_iam_role.r";

/// One interrupted apply, built up a fact at a time.
struct Case {
    run: JournalledRun,
    resources: Vec<PlannedResource>,
    answers: Answers,
    state: Option<State>,
    absent: Vec<String>,
}

fn named(name: &str, parents: &[&str]) -> ImportIdentity {
    let parents = parents.iter().map(|name| name.to_string()).collect();
    ImportIdentity::Named {
        by: By::ImportId(name.into()),
        parents,
    }
}

fn killed() -> Case {
    Case {
        run: apply(None),
        resources: Vec::new(),
        answers: Answers::new(),
        state: None,
        absent: Vec::new(),
    }
}

/// A role that was absent before the run, and is there now.
fn role_appeared() -> Case {
    killed()
        .creating(ROLE, named("r", &[]))
        .cleared()
        .found("r")
}

fn orphan(id: &str) -> ResourceStanding {
    ResourceStanding::Orphan(id.into())
}

impl Case {
    fn creating(mut self, address: &str, identity: ImportIdentity) -> Self {
        self.resources.push(PlannedResource {
            address: address.into(),
            label: address.into(),
            kind: address.split('.').next().unwrap().into(),
            action: Action::Create,
            effective: true,
            identity,
            vacates: None,
            region: None,
            provider: None,
            needs: Vec::new(),
        });
        let (address, clearance) = (address.into(), Clearance::None);
        self.run.intent.changes.push(PlannedStep {
            address,
            creates: true,
            clearance,
        });
        self
    }

    fn edit(mut self, edit: impl FnOnce(&mut PlannedResource, &mut PlannedStep)) -> Self {
        let planned = self.run.intent.changes.last_mut().unwrap();
        edit(self.resources.last_mut().unwrap(), planned);
        self
    }

    fn cleared(self) -> Self {
        let digest = self
            .resources
            .last()
            .unwrap()
            .name_digest(self.run.intent.plan_id)
            .unwrap();
        self.edit(|_, planned| planned.clearance = Clearance::Absent(digest))
    }

    fn answer(mut self, answer: Answer) -> Self {
        self.answers
            .insert(self.resources.last().unwrap().address.clone(), answer);
        self
    }

    fn found(self, id: &str) -> Self {
        self.answer(Answer::Found(id.into()))
    }

    fn reached(mut self, stage: JournalStage, id: Option<&str>) -> Self {
        self.run.entries[0].events.push(JournalEvent {
            address: self.resources.last().unwrap().label.clone(),
            action: StepAction::Create,
            stage,
            id: id.map(str::to_owned),
        });
        self
    }

    fn started(self) -> Self {
        self.reached(JournalStage::Started, None)
    }

    fn ended(mut self) -> Self {
        self.run.entries[0].end = Some(End::Interrupted);
        self
    }

    fn role_in_state(mut self, status: &str) -> Self {
        let role = format!(
            r#""type":"aws_iam_role","name":"r","instances":[{{"status":"{status}","attributes":{{"id":"r"}}}}]"#
        );
        let text =
            format!(r#"{{"lineage":"l","serial":1,"resources":[{{"mode":"managed",{role}}}]}}"#);
        self.state = State::parse(text).ok();
        self
    }

    fn last(&self) -> ResourceStanding {
        let evidence = DiagnosisEvidence {
            run: &self.run,
            resources: &self.resources,
            answers: &self.answers,
            state: self.state.as_ref(),
            rescued: None,
            imports: &[],
            absent: &self.absent,
        };
        diagnose(&evidence).pop().unwrap().standing
    }
}

#[test]
fn what_was_absent_and_now_exists_is_adopted_even_if_the_journal_lags() {
    assert_eq!(role_appeared().last(), orphan("r"));
    assert_eq!(
        role_appeared().answer(Answer::Absent).started().last(),
        ResourceStanding::NotStarted
    );
}

#[test]
fn a_matching_name_alone_adopts_nothing() {
    let unproved = ResourceStanding::Unknown(ResourceDoubt::Unproved("r".into()));
    let never_probed = killed()
        .creating(ROLE, named("r", &[]))
        .found("r")
        .started();
    assert_eq!(never_probed.last(), unproved);
    assert_eq!(
        role_appeared()
            .started()
            .reached(JournalStage::Collided, None)
            .last(),
        unproved
    );
    assert_eq!(
        role_appeared().ended().last(),
        ResourceStanding::Foreign("r".into())
    );
    let renamed = role_appeared().edit(|resource, _| resource.identity = named("other", &[]));
    assert_eq!(
        renamed.last(),
        ResourceStanding::Unknown(ResourceDoubt::Reconfigured)
    );
}

#[test]
fn a_failed_lookup_is_not_absence() {
    let case = role_appeared().answer(Answer::Unsure("denied".into()));
    assert_eq!(
        case.last(),
        ResourceStanding::Unknown(ResourceDoubt::LookupFailed("denied".into()))
    );
}

#[test]
fn a_generated_name_needs_its_id_or_the_users_word() {
    let vpc = |identity| killed().creating("aws_vpc.v", identity);
    assert_eq!(
        vpc(ImportIdentity::Nameless).last(),
        ResourceStanding::Unknown(ResourceDoubt::Nameless)
    );
    assert_eq!(
        vpc(ImportIdentity::Nameless).ended().last(),
        ResourceStanding::NotStarted
    );
    assert_eq!(
        vpc(ImportIdentity::Guess("vpc-1".into())).last(),
        orphan("vpc-1")
    );
    let mut said = vpc(ImportIdentity::Nameless).started();
    said.absent.push("aws_vpc.*".into());
    assert_eq!(said.last(), ResourceStanding::NotStarted);
    let local = killed()
        .creating("terraform_data.d", ImportIdentity::Nameless)
        .started();
    assert_eq!(local.last(), ResourceStanding::Repeatable);
}

#[test]
fn nothing_is_made_before_what_it_depends_on() {
    let after = |case: Case| {
        let case = case.creating("aws_vpc.v", ImportIdentity::Nameless);
        let case = case.edit(|resource, _| resource.needs = vec![ROLE.into()]);
        let case = case.creating("aws_subnet.s", ImportIdentity::Nameless);
        case.edit(|resource, _| resource.needs = vec!["aws_vpc.v".into()])
            .last()
    };
    assert_eq!(
        after(role_appeared().answer(Answer::Absent)),
        ResourceStanding::NotStarted
    );
    assert_eq!(
        after(role_appeared()),
        ResourceStanding::Unknown(ResourceDoubt::Nameless)
    );
}

#[test]
fn a_child_is_adopted_only_under_a_parent_that_the_run_made() {
    let policy = |case: Case, identity| {
        let case = case.creating("aws_iam_role_policy.p", identity);
        case.edit(|_, planned| planned.clearance = Clearance::NewParent)
    };
    assert_eq!(
        policy(role_appeared(), ImportIdentity::AwaitsParent).last(),
        ResourceStanding::Pending
    );
    let no_role = role_appeared().answer(Answer::Absent);
    assert_eq!(
        policy(no_role, ImportIdentity::AwaitsParent).last(),
        ResourceStanding::NotStarted
    );

    let adopted = || {
        role_appeared()
            .edit(|role, _| role.action = Action::Update)
            .role_in_state("")
    };
    assert_eq!(adopted().last(), ResourceStanding::Done);
    assert_eq!(
        policy(adopted(), named("r:p", &["r"])).found("r:p").last(),
        orphan("r:p")
    );
    let elsewhere = policy(adopted(), named("old:p", &["old"])).found("old:p");
    assert_eq!(
        elsewhere.last(),
        ResourceStanding::Unknown(ResourceDoubt::Unproved("old:p".into()))
    );
}

#[test]
fn replacements_are_never_imported_over_a_living_object() {
    let replacing = |action| role_appeared().edit(|role, _| role.action = action);
    let tainted = replacing(Action::DeleteThenCreate).role_in_state("tainted");
    assert_eq!(tainted.last(), ResourceStanding::Tainted);
    let beside = replacing(Action::CreateThenDelete).role_in_state("");
    assert_eq!(
        beside.last(),
        ResourceStanding::Unknown(ResourceDoubt::Beside)
    );
}
