//! The steps that remain after `init`, as commands to paste.

use std::collections::BTreeSet;

use serde_json::json;

use super::bucket::BucketStack;
use super::scan::RepositoryFiles;
use super::workflows;
use crate::config::{Project, Stack};

/// What the steps depend on.
pub struct Remaining<'a> {
    pub tree: &'a RepositoryFiles,
    pub project: &'a Project,
    /// Empty if none was asked for.
    pub bucket_stacks: &'a [BucketStack],
    pub branch: &'a str,
    /// `terraform`, or `tofu` where the stacks use that alone.
    pub program: &'static str,
    /// Whether `--migrate` would change the Terraform.
    pub can_migrate: bool,
    /// The Terraform files that it has changed.
    pub migrated: Vec<String>,
    /// Whether `--update` found the workflows current, so that AWS and GitHub need nothing new.
    pub is_set_up: bool,
}

/// A sentence, and the commands that do what it says.
type NextStep = (String, Vec<String>);

/// None if nothing remains.
pub fn text(remaining: &Remaining) -> Option<String> {
    let mut steps: Vec<NextStep> = Vec::new();
    if remaining.can_migrate {
        let command = "lambdaseal init --migrate".to_owned();
        steps.push((
            "Make the changes above to the Terraform".into(),
            vec![command],
        ));
    }
    if !remaining.migrated.is_empty() {
        let files = remaining
            .migrated
            .iter()
            .map(|file| word(file))
            .collect::<Vec<_>>()
            .join(" ");
        let sentence = "Format the files that changed";
        steps.push((
            sentence.into(),
            vec![format!("{} fmt {files}", remaining.program)],
        ));
    }
    if !remaining.is_set_up {
        steps.extend(buckets(remaining));
        steps.extend(approvals(remaining));
        steps.extend(workspaces(remaining));
        steps.extend([required_status(remaining), first_pull_request(remaining)]);
        steps.extend(copy_to_default_branch(remaining));
    }

    let numbered = steps.iter().zip(1..).map(|((sentence, commands), number)| {
        let commands = commands.iter().map(|command| format!("\n       {command}"));
        format!("\n  {number}. {sentence}:{}", commands.collect::<String>())
    });
    (!steps.is_empty()).then(|| format!("Next:{}", numbered.collect::<String>()))
}

fn first_pull_request(remaining: &Remaining) -> NextStep {
    let base = word(remaining.branch);
    let commands = vec![
        "git switch -c lambdaseal && git add -A && git commit -m 'Deploy with lambdaseal'".into(),
        format!("git push -u origin lambdaseal && gh pr create --fill --base {base}"),
    ];
    ("Open a pull request".into(), commands)
}

/// GitHub starts schedules, manual runs and comments' runs only from the default branch's workflows.
fn copy_to_default_branch(remaining: &Remaining) -> Option<NextStep> {
    let default = super::git::default_branch(&remaining.tree.repository);
    if default == remaining.branch {
        return None;
    }
    let sentence = format!(
        "Put the workflows on `{default}` too. Without them there, GitHub offers no manual run, starts no drift check and obeys no comment"
    );
    let base = word(&default);
    let commands = vec![
        format!(
            "git switch -c lambdaseal-workflows {base} && git checkout lambdaseal -- ':/.github/workflows/lambdaseal*.yml'"
        ),
        format!(
            "git commit -m 'Start lambdaseal from this branch' && git push -u origin HEAD && gh pr create --fill --base {base}"
        ),
    ];
    Some((sentence, commands))
}

/// Making a workspace writes its state, which the plan role may not do.
fn workspaces(remaining: &Remaining) -> Option<NextStep> {
    let command = |stack: &Stack| {
        let dir = word(&remaining.tree.show(&stack.dir));
        let program = format!("{} -chdir={dir}", remaining.program);
        let name = word(stack.workspace.as_deref()?);
        Some(format!(
            "{program} init && {program} workspace select -or-create {name}"
        ))
    };
    let commands: Vec<String> = remaining
        .project
        .stacks
        .iter()
        .filter_map(command)
        .collect();
    let sentence = "Make any workspace that is new, since a pull request may not write state";
    (!commands.is_empty()).then(|| (sentence.into(), commands))
}

/// The stack whose bucket the first build goes to, if stacks have their own. Without `--stack`,
/// `package` would copy to every account's bucket with one account's credentials.
fn stack_to_build(project: &Project) -> Option<&Stack> {
    let (shared, own): (Vec<_>, Vec<_>) =
        (project.stacks.iter()).partition(|stack| stack.storage == project.storage);
    // `package` always writes to the project's bucket, so a stack there needs no second one.
    own.first().map(|own| *shared.first().unwrap_or(own))
}

fn check_the_build(stack: Option<&Stack>) -> NextStep {
    let only = stack.iter().map(|stack| format!(" --stack {}", stack.name));
    (
        "Check that every function builds, with credentials for that bucket".into(),
        vec![format!("lambdaseal package{}", only.collect::<String>())],
    )
}

/// The build is checked as soon as its bucket exists, while the user has that account's credentials.
fn buckets(remaining: &Remaining) -> Vec<NextStep> {
    let project = remaining.project;
    let to_build = stack_to_build(project);
    if remaining.bucket_stacks.is_empty() {
        let sentence = "Write Terraform for the bucket and the roles, unless you have them";
        let command = "lambdaseal init --bucket-stack bootstrap".into();
        return vec![(sentence.into(), vec![command]), check_the_build(to_build)];
    }
    let reads_outputs =
        workflows::needs_role_variables(project) || workflows::needs_bucket_variable(project);
    let (mut steps, mut variables) = (
        Vec::new(),
        r#"gh variable set AWS_REGION --body "$AWS_REGION""#.to_owned(),
    );
    let has_the_build =
        |bucket: &BucketStack| to_build.is_some_and(|it| bucket.stacks.contains(&it.name));
    let build_after = remaining.bucket_stacks.iter().position(has_the_build);
    for (at, stack) in remaining.bucket_stacks.iter().enumerate() {
        let terraform = format!(
            "{} -chdir={}",
            remaining.program,
            word(&remaining.tree.show(&stack.dir))
        );
        let account = stack.account.iter().map(|id| format!(" of account {id}"));
        let (place, mut commands) = match &stack.region {
            Some(region) => (
                "in the functions' region",
                vec![format!("export AWS_REGION={}", word(region))],
            ),
            None => ("with AWS_REGION set to the functions' region", Vec::new()),
        };
        commands.push(format!("{terraform} init && {terraform} apply"));
        let sentence = format!(
            "Make the bucket and the roles, as an administrator{} and {place}",
            account.collect::<String>()
        );
        steps.push((sentence, commands));
        if at == build_after.unwrap_or(0) {
            steps.push(check_the_build(to_build));
        }
        if reads_outputs && (stack.account.is_none() || remaining.bucket_stacks.len() == 1) {
            variables =
                format!("{terraform} output -raw github_env_file | gh variable set --env-file -");
        }
    }
    steps.push(("Set the workflows' variables".into(), vec![variables]));
    steps
}

/// A token's subject names the environment and not the branch, so the environment must check that.
fn approvals(remaining: &Remaining) -> Vec<NextStep> {
    let stacks = remaining.project.stacks.iter();
    let names: BTreeSet<&str> = stacks
        .filter_map(|stack| stack.environment.as_deref())
        .collect();
    let step = |name: &str| {
        let encoded =
            percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC);
        let path = format!("repos/{{owner}}/{{repo}}/environments/{encoded}");
        let put = format!(
            "gh api -X PUT '{path}' -F 'deployment_branch_policy[protected_branches]=false' \
             -F 'deployment_branch_policy[custom_branch_policies]=true'"
        );
        let branch = format!(
            "gh api '{path}/deployment-branch-policies' -f name={}",
            word(remaining.branch)
        );
        let reviewer = format!(
            "{put} -f 'reviewers[][type]=User' -F \"reviewers[][id]=$(gh api user --jq .id)\""
        );
        // Two steps, since a GitHub plan that refuses reviewers can still have the branch rule.
        [
            (
                format!("Make the environment `{name}`, for the branch that deploys alone"),
                vec![put, branch],
            ),
            (
                "Make yourself its reviewer. A private repository needs GitHub Enterprise for this. \
                 Without a reviewer, a merge only plans there, and you apply with a manual run"
                    .into(),
                vec![reviewer],
            ),
        ]
    };
    names.into_iter().flat_map(step).collect()
}

fn required_status(remaining: &Remaining) -> NextStep {
    let folder = super::scan::relative(&remaining.tree.root, &remaining.tree.repository);
    let context = crate::github::status_context(&folder);
    let ruleset = json!({
        "name": context,
        "target": "branch",
        "enforcement": "active",
        "conditions": {"ref_name": {"include": [format!("refs/heads/{}", remaining.branch)], "exclude": []}},
        "rules": [{"type": "required_status_checks", "parameters": {
            "required_status_checks": [{"context": context}],
            "strict_required_status_checks_policy": false,
        }}],
    });
    let command = format!(
        "gh api 'repos/{{owner}}/{{repo}}/rulesets' --input - <<< {}",
        word(&ruleset.to_string())
    );
    (
        "Let a pull request merge only while its plan is up to date. A private repository needs a paid plan for this".into(),
        vec![command],
    )
}

/// Text as one word of a shell command.
fn word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    if text.chars().all(is_plain) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
