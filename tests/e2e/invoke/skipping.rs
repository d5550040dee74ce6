//! With `skip_unchanged`, a function that has not changed is still checked with its new layer.

use crate::rig::Repository;

const CONFIG: &str = "bucket = 'artifacts'\nskip_unchanged = true\n\
                      [defaults]\nruntime = 'python3.12'\nhandler = 'app.run'\n\
                      [functions.api]\nsource = 'api'\nlayers = ['shared']\n\
                      [layers.shared]\nsource = 'shared'\n[stacks.shop]\ndir = 'shop'\n";
const STACK: &str = "variable \"lambda_artifacts\" {}\n\
                     resource \"terraform_data\" \"code\" {\n  \
                     input = [var.lambda_artifacts.api.key, var.lambda_artifacts.shared.key]\n}\n";

#[tokio::test]
async fn a_layers_edit_that_breaks_its_functions_import_fails_the_plan() {
    let repo = Repository::new().await;
    repo.ship(|tree| {
        tree.write("lambdaseal.toml", CONFIG)
            .write("api/app.py", "from prices import total as run")
            .write("shared/prices.py", "total = print")
            .write("shop/backend.tf", repo.backend("shop"))
            .write("shop/main.tf", STACK);
    });
    let harmless = repo.open(|tree| _ = tree.write("shared/prices.py", "total = repr"));
    let plan = repo.plan(harmless).success().says("`api` starts");
    assert!(!plan.stderr.lines().any(|line| line.starts_with("api: ")));

    let breaking = repo.open(|tree| _ = tree.write("shared/prices.py", "amount = print"));
    let plan = repo.plan(breaking).exits(1).says("`api` fails to start");
    plan.says("cannot import name 'total'");
}
