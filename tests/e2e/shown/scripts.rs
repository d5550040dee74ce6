//! A script that a provisioner names is held to the review, and a file that it writes is not.

use crate::rig::Repository;

const MAIN: &str = r#"
resource "terraform_data" "migrate" {
  provisioner "local-exec" {
    working_dir = "${path.module}/../scripts"
    command     = "sh './migrate.sh' ${self.id} report.txt"
  }
}
"#;

#[tokio::test]
async fn a_script_that_is_edited_after_the_review_does_not_run() {
    let repo = Repository::new().await;
    let ran = repo.state_file("ran");
    let script = |word: &str| format!("echo {word} | tee \"$2\" > {}\n", ran.display());
    repo.ship(|tree| {
        tree.write(
            "lambdaseal.toml",
            "bucket = 'artifacts'\nstacks.prod.dir = 'infra'",
        );
        tree.write("infra/backend.tf", repo.backend("prod"));
        tree.write("infra/main.tf", "resource \"terraform_data\" \"base\" {}");
    });
    let pr = repo.review(|tree| {
        tree.write("infra/migrate.tf", MAIN);
        tree.write("scripts/migrate.sh", script("reviewed"));
    });
    repo.merge(pr);
    let push = |word| {
        repo.push_to_main(|tree| {
            tree.write("scripts/migrate.sh", script(word));
        })
    };
    let refused = repo.apply(&push("pushed")).exits(3);
    refused.says("`terraform_data.migrate`: its provisioners differ");
    assert!(!ran.exists());

    let job = repo.push_job(&push("reviewed"));
    job.write("scripts/report.txt", "left by an earlier try");
    job.run(&["apply"]).success();
    assert_eq!(std::fs::read_to_string(ran).unwrap(), "reviewed\n");
}
