//! Several stacks in one repository.

use std::os::unix::fs::PermissionsExt;

use super::team::Team;

const NOTED: &str = r#"
variable "note" {}
resource "terraform_data" "noted" {
  input = var.note
  provisioner "local-exec" { command = "echo ${terraform.workspace} >> $HOME/order" }
}
"#;

const STACKS: &str = r#"
[stacks.app]
dir = "infra"
workspace = "app"
vars = { note = "app" }
after = ["network"]

[stacks.network]
dir = "infra"
workspace = "network"
var_files = ["network.tfvars"]
lock_timeout = "5s"
"#;

#[tokio::test]
async fn stacks_keep_their_own_comments_and_apply_in_order() {
    let mut team = Team::new(NOTED).await;
    team.edit("lambdaseal.toml", "[stacks.prod]\ndir = \"infra\"", STACKS);
    team.repo.write("network.tfvars", "note = \"network\"");
    let pr = team.open();
    team.repo.run(&["plan", "--stack", "app"]).success();
    let first = team.github.comment(pr);
    team.repo.run(&["plan", "--stack", "network"]).success();
    let comments = team.github.comments(pr);
    assert_eq!((comments.len(), &comments[0].body), (2, &first));
    let writes = team.github.comment_writes();
    let plans = team.repo.run(&["plan", "--json"]).success().json();
    assert_eq!(plans["plans"]["network"]["to_add"], 1);
    assert_eq!(team.github.comment_writes(), writes);

    team.merge(pr);
    team.repo.write("network.tfvars", "note = \"edited\"");
    team.apply()
        .exits(3)
        .says("`app` was not applied, because `network` did not succeed");
    team.repo.write("network.tfvars", "note = \"network\"");
    team.apply().success();
    let order = std::fs::read_to_string(team.repo.outside("home/order")).unwrap();
    assert_eq!(order, "network\napp\n");
}

#[tokio::test]
async fn setup_terraforms_wrapper_is_never_run() {
    let mut team = Team::new(NOTED).await;
    let folder = team.repo.outside("setup-terraform");
    std::fs::create_dir(&folder).unwrap();
    let real = which::which_in("terraform", Some(&team.repo.env["PATH"]), ".").unwrap();
    std::os::unix::fs::symlink(real, folder.join("terraform-bin")).unwrap();
    let wrapper = folder.join("terraform");
    std::fs::write(&wrapper, "#!/usr/bin/env node\nprocess.exit(9)\n").unwrap();
    std::fs::set_permissions(wrapper, std::fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", folder.display(), team.repo.env["PATH"]);
    team.repo
        .set("PATH", path)
        .set("TERRAFORM_CLI_PATH", folder.display());
    team.repo.set("LAMBDASEAL_VAR", "note=a");
    team.ship();
    assert_eq!(team.instances("noted").len(), 1);
}
