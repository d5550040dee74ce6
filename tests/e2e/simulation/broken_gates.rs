//! Shows that the oracle can fail: each test gives the team a broken `apply`.

use super::edits::edit;
use super::oracle::Violation;
use super::review::Unshown;
use super::shown::Action;
use super::tally::Event;
use super::team::{Apply, Policy, Settings, Team};

async fn team_with(apply: Apply) -> Team {
    Team::new(Settings {
        policy: Policy::StatusRequired,
        apply,
        seed: 1,
    })
    .await
}

/// Runs a commit's job, and returns what the oracle found wrong with it.
fn violations_of(team: &mut Team, position: usize) -> Vec<Violation> {
    team.run(position);
    let found = std::mem::take(&mut team.tally.violations).into_iter();
    found.map(|(_, violation)| violation).collect()
}

#[track_caller]
fn assert_unshown(violations: &[Violation], expected: &Unshown) {
    let is_it = |violation: &Violation| matches!(violation, Violation::Unshown(part, _) if part == expected);
    assert!(
        violations.iter().any(is_it),
        "no {expected:?} in {violations:#?}"
    );
}

#[tokio::test]
async fn each_kind_of_change_is_noticed_if_it_was_pushed_directly() {
    let mut team = team_with(Apply::WithoutTheGate).await;
    let cases = [
        ("shop/workers.tf", "2", Action::Create),
        ("shop/route_api.tf", "none", Action::Destroy),
        ("shop/key.tf", "2", Action::Replace),
        ("orders/first.py", "2", Action::Update),
    ];
    for (path, value, action) in cases {
        let position = team.push_directly(&edit(path, value));
        assert_unshown(
            &violations_of(&mut team, position),
            &Unshown::Action(action),
        );
    }
    assert_eq!(team.tally.count(Event::FalseApplied), 4);
}

#[tokio::test]
async fn a_plan_that_shows_an_update_covers_no_other_value_no_replacement_and_no_move() {
    let mut team = team_with(Apply::WithoutTheGate).await;
    let cases = [
        ("shop/table_tier.tf", "2", Unshown::Value("input".into())),
        (
            "shop/table_engine.tf",
            "2",
            Unshown::Action(Action::Replace),
        ),
        ("shop/table.tf", "green from blue", Unshown::Move),
    ];
    for (size, (path, value, unshown)) in ["2", "3", "1"].into_iter().zip(cases) {
        let update = team.review(edit("shop/table_size.tf", size));
        team.push_directly(&edit(path, value));
        let position = team.merge(update);
        assert_unshown(&violations_of(&mut team, position), &unshown);
    }
}

#[tokio::test]
async fn an_unknown_value_that_overwrites_a_change_by_hand_is_noticed() {
    let mut team = team_with(Apply::WithoutTheGate).await;
    let rotation = team.review(edit("shop/key.tf", "2"));
    team.change_by_hand("terraform_data.policy");
    let position = team.merge(rotation);
    let overwritten = Unshown::Overwritten("input".into());
    assert_unshown(&violations_of(&mut team, position), &overwritten);
}

#[tokio::test]
async fn an_update_that_another_merges_destroy_swallows_is_noticed() {
    let mut team = team_with(Apply::WithoutTheGate).await;
    let destroy = team.review(edit("shop/table.tf", "none"));
    let update = team.review(edit("shop/table_size.tf", "2"));
    team.merge(destroy);
    let position = team.merge(update);
    let found = violations_of(&mut team, position);
    assert!(matches!(found[..], [Violation::EditLost(_)]), "{found:#?}");
}

#[tokio::test]
async fn an_old_run_that_destroys_or_goes_back_is_noticed() {
    let mut team = team_with(Apply::WithoutTheGate).await;
    let destroy = team.review(edit("shop/route_api.tf", "none"));
    let older = team.merge(destroy);
    let newer = team.push_directly(&edit("shop/route_api.tf", "1"));
    let found = violations_of(&mut team, older);
    assert!(
        matches!(found[..], [Violation::DestroyedWhatTheHeadKeeps(_)]),
        "{found:#?}"
    );

    violations_of(&mut team, newer);
    let found = violations_of(&mut team, older);
    assert!(
        matches!(found[..], [Violation::WentBackInTime(_), ..]),
        "{found:#?}"
    );
}

#[tokio::test]
async fn a_success_that_applies_nothing_is_noticed() {
    let mut team = team_with(Apply::OnlyChecks).await;
    let change = team.review(edit("orders/first.py", "2"));
    let position = team.merge(change);
    let found = violations_of(&mut team, position);
    assert!(
        matches!(found[..], [Violation::NotAsDescribed(_)]),
        "{found:#?}"
    );
}

#[tokio::test]
async fn a_needless_refusal_is_not_excused_by_an_unrelated_merge_that_was_waiting() {
    let mut team = team_with(Apply::BelievesNoComment).await;
    let [orders, mail] =
        ["orders", "mail"].map(|name| team.review(edit(&format!("{name}/first.py"), "2")));
    team.merge(orders);
    let position = team.merge(mail);
    let found = violations_of(&mut team, position);
    assert!(
        matches!(found[..], [Violation::NeedlessRefusal(_)]),
        "{found:#?}"
    );
    assert_eq!(team.tally.count(Event::GreenMergeRefused(None)), 2);
}
