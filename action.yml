name: lambdaseal
description: Package Lambda code under immutable S3 keys, post the Terraform plan, and apply what was reviewed
branding:
  icon: lock
  color: orange

inputs:
  command:
    description: The command to run
    default: package
  working-directory:
    description: The folder to run in. Paths in the other inputs, except `binary`, start there
    default: .
  github-token:
    description: The token for comments. Without it, `GITHUB_TOKEN` from the environment, else the job's own
  binary:
    description: A lambdaseal of your own to run, as a path from the workspace or a name on `PATH`
  download-url:
    description: A mirror of the releases, which serves `<url>/v<version>/lambdaseal-<target>`
  options:
    description: The flags that a refusal or a recovery advises, written as in a shell, such as `--yes --import ADDRESS=ID`
  # begin generated inputs
  stack:
    description: "A stack of the config; repeat it for more [default: all]. One a line (plan, apply, rollback, status, history, drift, recover, comment, verify, sbom, prune). Of the stacks with a bucket of their own, copy only to this one; repeatable. With --deployed, the stack to read. One a line (package)"
  config:
    description: "The config file [default: the nearest lambdaseal.toml, up to the repository's root] (plan, apply, rollback, status, history, drift, recover, invoke, package, comment, verify, diff, sbom, prune)"
  bucket:
    description: "The artifact bucket, to write into the config [default: the workflows read a variable] (init). The S3 bucket, as a name or s3://bucket/prefix/ [default: a local store] (plan, apply, rollback, status, history, drift, recover, invoke, package, comment, verify, diff, sbom, prune)"
  dir:
    description: "One function's folder, file or ready-made zip; no config file is read (package)"
  name:
    description: "With DIR: the function's name [default: that of DIR] (package)"
  runtime:
    description: "With DIR: the Lambda runtime, such as python3.13 (package)"
  handler:
    description: "With DIR: the Lambda handler, such as app.handler (package)"
  architecture:
    description: "With DIR: the architecture [default: x86_64] (package)"
  only:
    description: "Package only this function or layer of the config. One a line (package)"
  plan-id:
    description: "The id of the reviewed plan [default: the one on the merged pull request] (apply, verify). With --yes: apply this plan, which an earlier `rollback` showed, and make no new one (rollback)"
  account:
    description: "The AWS account of an environment or a stack, which then gets roles and a bucket there. One a line (init)"
  action:
    description: "The action that the workflows use, such as a commit or a mirror [default: this release] (init)"
  all:
    description: "Build and plan everything, although the config has skip_unchanged. `true` or `false` (plan, apply). Install all dependencies, and take none from a deployed zip. `true` or `false` (package)"
  all-files:
    description: "List the files of dependencies too. `true` or `false` (diff)"
  apply-arg:
    description: "One more argument for the tool's `apply`. One a line (plan, apply, rollback, status, history, drift, recover, comment, verify, sbom, prune)"
  assume-absent:
    description: "Take a resource whose fate is unknown as never made; `*` matches any text. One a line (recover)"
  assume-ended:
    description: "Take a workflow run as completed when GitHub cannot be asked. `true` or `false` (recover)"
  at:
    description: "List what was live at this time, such as 2027-01-31T14:00Z. Without an offset, it is in UTC (history)"
  aws-credentials:
    description: "Give the function your AWS credentials. `true` or `false` (invoke)"
  backend-config:
    description: "A backend setting, or a file of them. One a line (plan, apply, rollback, status, history, drift, recover, comment, verify, sbom, prune)"
  branch:
    description: "The branch that deploys [default: the repository's default branch] (init)"
  bucket-stack:
    description: "Also write Terraform for the bucket and the workflows' roles, into this folder (init)"
  build:
    description: "With DIR: the builder [default: detected] (package)"
  check-reproducible:
    description: "Build twice, in different places, and fail if any file differs. `true` or `false` (package)"
  comments:
    description: "Also write a workflow that obeys `/lambdaseal plan` and `/lambdaseal apply ID` in comments. `true` or `false` (init)"
  deployed:
    description: "Build nothing, and write the variables from what a stack runs. `true` or `false` (package)"
  destroy:
    description: "Plan to destroy all that the stack manages. Only the plan's id applies it. `true` or `false` (plan)"
  discard-rescued-state:
    description: "Go on without pushing the state that an apply could not save. `true` or `false` (recover)"
  dry-run:
    description: "Show what would be written, and write nothing. `true` or `false` (init). Only say whether every change was reviewed. `true` or `false` (apply, verify). Print the Markdown, and neither record nor post it. `true` or `false` (comment)"
  env:
    description: "Set a variable, over those in the config's `env`. One a line (invoke)"
  event:
    description: "A JSON file with the event, or - for stdin [default: {}] (invoke)"
  exclude:
    description: "With DIR: files to leave out, in gitignore syntax. One a line (package)"
  expected-bucket-owner:
    description: "The account that must own the bucket (plan, apply, rollback, status, history, drift, recover, invoke, package, comment, verify, diff, sbom, prune)"
  function:
    description: "A function of the config (invoke)"
  grace-days:
    description: "Keep everything younger than this (prune)"
  hash:
    description: "Run the stored zip whose hash begins so, and not a new build; repeat it as LAYER/HASH. One a line (invoke)"
  ignore:
    description: "An ADDRESS.ATTRIBUTE pattern whose value changes at every plan. One a line (plan, apply, rollback, status, history, drift, recover, comment, verify, sbom, prune)"
  import:
    description: "Adopt this object, which the interrupted apply made. One a line (recover)"
  init-arg:
    description: "One more argument for the tool's `init`. One a line (plan, apply, rollback, status, history, drift, recover, comment, verify, sbom, prune)"
  json:
    description: "Print the result as JSON. `true` or `false` (init, plan, apply, rollback, status, history, drift, recover, package, comment, verify, diff, prune)"
  keep:
    description: "Of each function and layer, keep this many of the newest zips, and of those last deployed (prune)"
  kms-key-id:
    description: "The KMS key that encrypts what is stored (plan, apply, rollback, status, history, drift, recover, invoke, package, comment, verify, diff, sbom, prune)"
  limit:
    description: "How many applies to list for each stack, newest first (history)"
  lock-id:
    description: "Remove this lock although no journal accounts for it (recover)"
  lock-timeout:
    description: "How long an apply waits for the state lock [default: 5m] (plan, apply, rollback, status, history, drift, recover, comment, verify, sbom, prune)"
  migrate:
    description: "Also rewrite the Terraform, so that it takes its code from lambdaseal. `true` or `false` (init)"
  move-id:
    description: "With --yes: move aliases only as the earlier `rollback` with this output showed (rollback)"
  names:
    description: "A function or layer to roll back [default: all that the last deploy changed]. One a line (rollback)"
  new:
    description: "The new zip (diff)"
  old:
    description: "The old zip: a path, an s3:// URL, a key in the bucket, or NAME/HASH with the start of a hash (diff)"
  output:
    description: "Write the document to this file, and not to standard output (sbom)"
  overwrite-with-placeholder:
    description: "Let a placeholder replace code that another pipeline has deployed. `true` or `false` (apply, verify)"
  package:
    description: "Only list the live functions and layers that hold this package, with its version (status)"
  parallel:
    description: "How many stacks to plan at once [default: 4 with skip_unchanged, else 1] (plan, drift)"
  pin:
    description: "Plan a stored artifact in place of building: NAME=HASH, NAME=OLD/HASH or NAME=previous. One a line (plan)"
  plan:
    description: "A saved plan file or its `show -json` form; `-` reads standard input (comment, verify)"
  plan-arg:
    description: "One more argument for the tool's `plan`. One a line (plan, apply, rollback, status, history, drift, recover, comment, verify, sbom, prune)"
  pr:
    description: "The pull request to comment on [default: the one that started this run] (plan, comment). The pull request that was reviewed [default: the one that this run or commit belongs to] (apply, verify)"
  prefix:
    description: "A folder in the bucket for everything that is stored (plan, apply, rollback, status, history, drift, recover, invoke, package, comment, verify, diff, sbom, prune)"
  protect:
    description: "An address pattern that no plan may destroy or replace. One a line (plan, apply, rollback, status, history, drift, recover, comment, verify, sbom, prune)"
  recover:
    description: "Repair an interrupted apply first, as `recover --yes` does. `true` or `false` (apply, rollback). Repair a dead apply and finish its reviewed plan. Other drift is still only reported. `true` or `false` (drift)"
  region:
    description: "The bucket's region (plan, apply, rollback, status, history, drift, recover, invoke, package, comment, verify, diff, sbom, prune)"
  release:
    description: "Release this function's newest version, although it has failed its checks, or its alias is pinned or behind. One a line (plan)"
  sdk:
    description: "A folder with the AWS SDK, for a function that uses the one in Lambda's runtime (invoke)"
  skip-check:
    description: "Turn off a check before upload. One a line (package)"
  stack-dir:
    description: "A Terraform root or Terragrunt unit that need not be in a config (plan, apply, rollback, status, history, drift, recover, comment, verify, sbom, prune)"
  text:
    description: "Show how the text of each listed file differs. `true` or `false` (diff)"
  timeout:
    description: "The seconds allowed for the start, and again for the call (invoke)"
  tool:
    description: "The tool to run [default: detected] (plan, apply, rollback, status, history, drift, recover, comment, verify, sbom, prune)"
  unpin:
    description: "End a pin: plan the checkout's code for this function or layer. One a line (plan)"
  untaint:
    description: "Keep a tainted resource, which the next apply would replace. One a line (recover)"
  update:
    description: "Write the workflows again from the config, except those that someone has edited. `true` or `false` (init)"
  var:
    description: "A variable. One a line (plan, apply, rollback, status, history, drift, recover, comment, verify, sbom, prune)"
  var-file:
    description: "A file of variables. One a line (plan, apply, rollback, status, history, drift, recover, comment, verify, sbom, prune)"
  verbose:
    description: "Log each tool's command line, each request and each decision, with secrets masked. `true` or `false` (init, plan, apply, rollback, status, history, drift, recover, invoke, package, comment, verify, diff, sbom, prune)"
  versions:
    description: "Also delete the old published versions that nothing names, and then their zips. `true` or `false` (prune)"
  without-state:
    description: "A stack whose state is not to be read, because it is gone or was never applied. One a line (prune)"
  workspace:
    description: "The Terraform workspace (plan, apply, rollback, status, history, drift, recover, comment, verify, sbom, prune)"
  yes:
    description: "Apply the rollback, if it changes only that code and what follows from it. `true` or `false` (rollback). Repair: back up state, unlock, push rescued state and adopt what the run made. `true` or `false` (recover). Delete what is listed. `true` or `false` (prune)"
  zip:
    description: "A path, an s3:// URL, a key in the bucket, or NAME/HASH [default: all that the stack runs] (sbom)"
  # end generated inputs

outputs:
  artifacts:
    description: Every artifact by name, as one line of JSON
    value: ${{ steps.lambdaseal.outputs.artifacts }}
  tfvars-file:
    description: The path of a file that sets `lambda_artifacts`, for `-var-file`
    value: ${{ steps.lambdaseal.outputs.tfvars-file }}
  bucket:
    description: With one artifact, its bucket
    value: ${{ steps.lambdaseal.outputs.bucket }}
  key:
    description: With one artifact, its key
    value: ${{ steps.lambdaseal.outputs.key }}
  sha256:
    description: With one artifact, its SHA-256 in hex
    value: ${{ steps.lambdaseal.outputs.sha256 }}
  source-code-hash:
    description: With one artifact, its SHA-256 in base64, as Terraform takes it
    value: ${{ steps.lambdaseal.outputs.source-code-hash }}
  plans:
    description: Every plan by stack, as one line of JSON
    value: ${{ steps.lambdaseal.outputs.plans }}
  plan-id:
    description: With one stack, the id of the plan's record
    value: ${{ steps.lambdaseal.outputs.plan-id }}
  move-id:
    description: After `rollback` without `yes`, the id of the moves of aliases that it showed, if any
    value: ${{ steps.lambdaseal.outputs.move-id }}
  has-changes:
    description: With one stack, `true` or `false`
    value: ${{ steps.lambdaseal.outputs.has-changes }}
  to-add:
    description: With one stack, the number of resources to add
    value: ${{ steps.lambdaseal.outputs.to-add }}
  to-change:
    description: With one stack, the number of resources to change
    value: ${{ steps.lambdaseal.outputs.to-change }}
  to-destroy:
    description: With one stack, the number of resources to destroy
    value: ${{ steps.lambdaseal.outputs.to-destroy }}
  outcome:
    description: "After `apply` or `rollback`: `applied`, `unchanged`, `passed` (a dry run), `superseded`, `refused`, `unhealthy` or `failed`"
    value: ${{ steps.lambdaseal.outputs.outcome }}
  comment-url:
    description: With one stack, the address of its comment
    value: ${{ steps.lambdaseal.outputs.comment-url }}

runs:
  using: composite
  steps:
    - id: lambdaseal
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/action/run"
      env:
        ACTION_COMMAND: ${{ inputs.command }}
        ACTION_DIRECTORY: ${{ inputs.working-directory }}
        ACTION_OPTIONS: ${{ inputs.options }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_TOKEN: ${{ inputs.github-token }}
        ACTION_DEFAULT_TOKEN: ${{ github.token }}
        ACTION_INPUT_BINARY: ${{ inputs.binary }}
        ACTION_INPUT_DOWNLOAD_URL: ${{ inputs.download-url }}
        # begin generated variables
        ACTION_INPUT_STACK: ${{ inputs.stack }}
        ACTION_INPUT_CONFIG: ${{ inputs.config }}
        ACTION_INPUT_BUCKET: ${{ inputs.bucket }}
        ACTION_INPUT_DIR: ${{ inputs.dir }}
        ACTION_INPUT_NAME: ${{ inputs.name }}
        ACTION_INPUT_RUNTIME: ${{ inputs.runtime }}
        ACTION_INPUT_HANDLER: ${{ inputs.handler }}
        ACTION_INPUT_ARCHITECTURE: ${{ inputs.architecture }}
        ACTION_INPUT_ONLY: ${{ inputs.only }}
        ACTION_INPUT_PLAN_ID: ${{ inputs.plan-id }}
        ACTION_INPUT_ACCOUNT: ${{ inputs.account }}
        ACTION_INPUT_ACTION: ${{ inputs.action }}
        ACTION_INPUT_ALL: ${{ inputs.all }}
        ACTION_INPUT_ALL_FILES: ${{ inputs.all-files }}
        ACTION_INPUT_APPLY_ARG: ${{ inputs.apply-arg }}
        ACTION_INPUT_ASSUME_ABSENT: ${{ inputs.assume-absent }}
        ACTION_INPUT_ASSUME_ENDED: ${{ inputs.assume-ended }}
        ACTION_INPUT_AT: ${{ inputs.at }}
        ACTION_INPUT_AWS_CREDENTIALS: ${{ inputs.aws-credentials }}
        ACTION_INPUT_BACKEND_CONFIG: ${{ inputs.backend-config }}
        ACTION_INPUT_BRANCH: ${{ inputs.branch }}
        ACTION_INPUT_BUCKET_STACK: ${{ inputs.bucket-stack }}
        ACTION_INPUT_BUILD: ${{ inputs.build }}
        ACTION_INPUT_CHECK_REPRODUCIBLE: ${{ inputs.check-reproducible }}
        ACTION_INPUT_COMMENTS: ${{ inputs.comments }}
        ACTION_INPUT_DEPLOYED: ${{ inputs.deployed }}
        ACTION_INPUT_DESTROY: ${{ inputs.destroy }}
        ACTION_INPUT_DISCARD_RESCUED_STATE: ${{ inputs.discard-rescued-state }}
        ACTION_INPUT_DRY_RUN: ${{ inputs.dry-run }}
        ACTION_INPUT_ENV: ${{ inputs.env }}
        ACTION_INPUT_EVENT: ${{ inputs.event }}
        ACTION_INPUT_EXCLUDE: ${{ inputs.exclude }}
        ACTION_INPUT_EXPECTED_BUCKET_OWNER: ${{ inputs.expected-bucket-owner }}
        ACTION_INPUT_FUNCTION: ${{ inputs.function }}
        ACTION_INPUT_GRACE_DAYS: ${{ inputs.grace-days }}
        ACTION_INPUT_HASH: ${{ inputs.hash }}
        ACTION_INPUT_IGNORE: ${{ inputs.ignore }}
        ACTION_INPUT_IMPORT: ${{ inputs.import }}
        ACTION_INPUT_INIT_ARG: ${{ inputs.init-arg }}
        ACTION_INPUT_JSON: ${{ inputs.json }}
        ACTION_INPUT_KEEP: ${{ inputs.keep }}
        ACTION_INPUT_KMS_KEY_ID: ${{ inputs.kms-key-id }}
        ACTION_INPUT_LIMIT: ${{ inputs.limit }}
        ACTION_INPUT_LOCK_ID: ${{ inputs.lock-id }}
        ACTION_INPUT_LOCK_TIMEOUT: ${{ inputs.lock-timeout }}
        ACTION_INPUT_MIGRATE: ${{ inputs.migrate }}
        ACTION_INPUT_MOVE_ID: ${{ inputs.move-id }}
        ACTION_INPUT_NAMES: ${{ inputs.names }}
        ACTION_INPUT_NEW: ${{ inputs.new }}
        ACTION_INPUT_OLD: ${{ inputs.old }}
        ACTION_INPUT_OUTPUT: ${{ inputs.output }}
        ACTION_INPUT_OVERWRITE_WITH_PLACEHOLDER: ${{ inputs.overwrite-with-placeholder }}
        ACTION_INPUT_PACKAGE: ${{ inputs.package }}
        ACTION_INPUT_PARALLEL: ${{ inputs.parallel }}
        ACTION_INPUT_PIN: ${{ inputs.pin }}
        ACTION_INPUT_PLAN: ${{ inputs.plan }}
        ACTION_INPUT_PLAN_ARG: ${{ inputs.plan-arg }}
        ACTION_INPUT_PR: ${{ inputs.pr }}
        ACTION_INPUT_PREFIX: ${{ inputs.prefix }}
        ACTION_INPUT_PROTECT: ${{ inputs.protect }}
        ACTION_INPUT_RECOVER: ${{ inputs.recover }}
        ACTION_INPUT_REGION: ${{ inputs.region }}
        ACTION_INPUT_RELEASE: ${{ inputs.release }}
        ACTION_INPUT_SDK: ${{ inputs.sdk }}
        ACTION_INPUT_SKIP_CHECK: ${{ inputs.skip-check }}
        ACTION_INPUT_STACK_DIR: ${{ inputs.stack-dir }}
        ACTION_INPUT_TEXT: ${{ inputs.text }}
        ACTION_INPUT_TIMEOUT: ${{ inputs.timeout }}
        ACTION_INPUT_TOOL: ${{ inputs.tool }}
        ACTION_INPUT_UNPIN: ${{ inputs.unpin }}
        ACTION_INPUT_UNTAINT: ${{ inputs.untaint }}
        ACTION_INPUT_UPDATE: ${{ inputs.update }}
        ACTION_INPUT_VAR: ${{ inputs.var }}
        ACTION_INPUT_VAR_FILE: ${{ inputs.var-file }}
        ACTION_INPUT_VERBOSE: ${{ inputs.verbose }}
        ACTION_INPUT_VERSIONS: ${{ inputs.versions }}
        ACTION_INPUT_WITHOUT_STATE: ${{ inputs.without-state }}
        ACTION_INPUT_WORKSPACE: ${{ inputs.workspace }}
        ACTION_INPUT_YES: ${{ inputs.yes }}
        ACTION_INPUT_ZIP: ${{ inputs.zip }}
        # end generated variables
