//! Mistakes in the arguments, which are found before any command runs.

use crate::support::sandbox::Sandbox;

#[test]
fn in_a_workflow_a_wrong_input_is_one_annotation_and_help_is_still_help() {
    let mut sandbox = Sandbox::new();
    sandbox.set("LAMBDASEAL_KEEP", "many\n::warning::text");
    sandbox
        .run(&["prune"])
        .exits(2)
        .says("error: invalid value");

    let run = sandbox.in_actions().run(&["prune"]).exits(2);
    assert!(
        run.stderr.starts_with("::error::invalid value 'many"),
        "{run:?}"
    );
    assert_eq!(run.stderr.lines().count(), 1);
    sandbox.run(&["plan", "--help"]).success().says("Usage:");
}
