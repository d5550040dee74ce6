//! Rolling back and promoting.

use super::team::{STAND_INS, Team};

#[tokio::test]
async fn a_rollback_needs_no_sources_and_holds_until_someone_chooses_otherwise() {
    let mut team = Team::deployed(STAND_INS).await;
    let first = team.deployed_key("orders");
    team.by_hand(&["plan", "--pin", "orders=previous"])
        .exits(1)
        .says("no earlier code");
    team.code("orders", 2);
    team.code("billing", 2);
    let bad = team.ship();
    let (second, billing) = (team.deployed_key("orders"), team.deployed_key("billing"));

    std::fs::remove_dir_all(team.repo.path("orders")).unwrap();
    team.code("billing", 3);
    team.by_hand(&["plan", "--pin", "orders=previous"])
        .success();
    let rollback = team.plan_id();
    team.by_hand(&["apply", "--plan-id", &rollback]).success();
    assert_eq!(team.deployed_key("orders"), first);
    assert_eq!(team.deployed_key("billing"), billing);
    let hash = &first["orders/".len()..][..7];
    team.repo
        .run(&["history"])
        .success()
        .says(&format!("orders={hash} (pinned)"));

    team.rerun_at(&bad);
    team.apply().success().says("Nothing to apply");
    assert_eq!(team.deployed_key("orders"), first);

    team.code("orders", 3);
    let pr = team.review();
    let comment = team.github.comment(pr);
    let top: String = comment.lines().take(6).collect();
    assert!(
        top.contains(&format!(
            "is not deployed, because it is pinned to `{hash}`"
        )),
        "{comment}"
    );

    team.by_hand(&["plan", "--pin", "orders=ffff0000"])
        .exits(1)
        .says("no stored artifact");
    let pin = format!(
        "billing=previous,orders={}",
        &second["orders/".len()..][..6]
    );
    team.by_hand(&["plan", "--pin", &pin]).success();
    let id = team.plan_id();
    team.by_hand(&["apply", "--plan-id", &id]).success();
    assert_eq!(team.deployed_key("orders"), second);
    team.by_hand(&["apply", "--plan-id", &rollback])
        .exits(3)
        .says("has been applied already");
    // The fresh plan is still that rollback, and leaves alone what was deployed since.
    assert_ne!(team.deployed_key("billing"), billing);
    assert_eq!(
        team.artifact("billing", "key"),
        team.deployed_key("billing")
    );
    assert_eq!(team.artifact("orders", "key"), first);
}

#[tokio::test]
async fn a_promotion_copies_from_another_stacks_bucket() {
    let mut team = Team::new(STAND_INS).await;
    team.aws.create_bucket("live");
    let stacks = "[stacks.dev]\ndir = 'infra'\nworkspace = 'dev'\n[stacks.prod]\nbucket = 'live'";
    team.edit("lambdaseal.toml", "[stacks.prod]", stacks);
    team.ship();

    team.code("orders", 2);
    team.by_hand(&["plan", "--stack", "dev"]).success();
    let (id, hash) = (team.plan_id(), team.artifact("orders", "sha256"));
    team.by_hand(&["apply", "--plan-id", &id]).success();
    let key = format!("orders/{hash}.zip");
    assert!(!team.aws.keys("live").contains(&key));

    let pin = format!("orders={}", &hash[..8]);
    team.by_hand(&["plan", "--pin", &pin])
        .exits(2)
        .says("--stack");
    team.by_hand(&["plan", "--stack", "prod", "--pin", &pin])
        .success();
    let id = team.plan_id();
    team.by_hand(&["apply", "--plan-id", &id]).success();
    assert!(team.aws.keys("live").contains(&key));
    assert_eq!(team.deployed_key("orders"), key);
}
