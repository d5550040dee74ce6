//! An older pull request never deploys a zip that lacks what was merged since its plan.

use super::{assert_applies, configure, deployed_with, live_file, readme};
use crate::team::shop::{self, code, file, resource};

const HANDLER: &str = "def handler(event, context):\n    return 1\n";

#[tokio::test]
async fn a_first_use_of_a_function_inside_an_unknown_value_does_not_deploy_its_older_zip() {
    let repo = deployed_with(|tree| {
        configure(tree, "bucket = \"artifacts\"", "skip_unchanged = true");
        configure(
            tree,
            "source = \"mail\"",
            "[functions.report]\nsource = 'report'",
        );
        tree.write("report/app.py", HANDLER);
    })
    .await;
    let first_use = repo.review(|tree| {
        tree.write("infra/queue.tf", resource("queue", "reports"));
        let input = r#"${terraform_data.queue.id} ${var.lambda_artifacts["report"].key}"#;
        tree.write("infra/report.tf", resource("report", input));
    });
    repo.ship(code("report", "fix"));

    let run = repo.apply(&repo.merge(first_use));
    let Some(input) = repo.inputs("prod").remove("report") else {
        run.exits(3);
        return;
    };
    run.success();
    let (_, key) = input.as_str().unwrap().split_once(' ').unwrap();
    assert!(
        repo.file_in_zip(key, "fix.py").is_some(),
        "the zip lacks the fix"
    );
}

#[tokio::test]
async fn an_older_readme_change_does_not_undo_a_fix_to_a_build_that_is_not_reproducible() {
    let repo = deployed_with(|tree| {
        let copy = r#"cp *.py ../library/*.py "$LAMBDASEAL_OUT""#;
        let command = format!(r#"command = '{copy}; date +%s%N > "$LAMBDASEAL_OUT/stamp"'"#);
        configure(tree, "source = \"orders\"", &command);
        tree.write("library/common.py", "VERSION = 1\n");
    })
    .await;
    let older = repo.review(readme());
    repo.ship(file("library/common.py", "VERSION = 2\n"));
    let library = || live_file(&repo, "orders", "common.py").unwrap();
    assert_eq!(library(), "VERSION = 2\n");

    let run = repo.apply(&repo.merge(older));
    assert!(matches!(run.code, Some(0 | 3)), "{}", run.log());
    assert_eq!(library(), "VERSION = 2\n");
}

#[tokio::test]
async fn with_merged_code_built_an_older_edit_of_a_library_reaches_a_newer_function() {
    const INCLUDE: &str = "include = [{ from = 'library' }]";
    let repo = deployed_with(|tree| {
        configure(tree, "dir = \"infra\"", "merged_code = 'build'");
        configure(tree, "source = \"orders\"", INCLUDE);
        tree.write("library/common.py", "VERSION = 1\n");
    })
    .await;
    let edit = repo.review(file("library/common.py", "VERSION = 2\n"));
    repo.ship(|tree| {
        let function = format!("[functions.report]\nsource = 'report'\n{INCLUDE}");
        configure(tree, "source = \"mail\"", &function);
        tree.write("report/app.py", HANDLER);
        let key = r#"${var.lambda_artifacts["report"].key}"#;
        tree.write("infra/report.tf", resource("report", key));
    });

    assert_applies(&repo, edit);
    let report = repo.inputs("prod")["report"].as_str().unwrap().to_owned();
    for key in [report, shop::live(&repo, "orders")] {
        let library = repo.file_in_zip(&key, "library/common.py");
        assert_eq!(library.unwrap(), "VERSION = 2\n", "in {key}");
    }
}
