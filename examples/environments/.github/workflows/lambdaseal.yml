# `lambdaseal init --update` rewrites this file from the config, until someone edits it.
# lambdaseal:v1 {"branch":"main","checksum":"9d3ed9c7c23f1453"}
# Put your own steps, secrets and runner in .github/lambdaseal-jobs.yml, which an update copies here.
name: lambdaseal

on:
  pull_request:
    branches: ["main"]
    # `edited` is the only event of a pull request that is moved to this branch.
    # The label `lambdaseal:unpin` changes the plan.
    types: [opened, synchronize, reopened, edited, labeled, unlabeled]
  merge_group:
    branches: ["main"]
  push:
    branches: ["main"]
  workflow_dispatch:
    inputs:
      command:
        description: Make a plan, apply one, undo the last deploy, or look into an interrupted apply
        type: choice
        options: [plan, apply, rollback, recover]
        default: plan
      stack:
        description: Only this stack. A rollback needs it if there are several
        type: string
      names:
        description: "For rollback: only these functions and layers, with commas between"
        type: string
      pin:
        description: "For plan: choose stored code with NAME=HASH or NAME=previous"
        type: string
      unpin:
        description: "For plan: end the pin of this function"
        type: string
      plan-id:
        description: "For apply: the id that a plan or a refusal printed"
        type: string
      recover:
        description: "For apply and rollback: first repair an apply that was interrupted"
        type: boolean
      options:
        description: What a refusal or a recovery advised, such as --yes --import ADDRESS=ID
        type: string

permissions: {}

env:
  AWS_REGION: ${{ vars.AWS_REGION }}

jobs:
  plan:
    name: Plan
    # A fork's pull request cannot assume a role.
    if: >-
      inputs.command == 'plan' ||
      (github.event.pull_request.head.repo.full_name == github.repository &&
      (github.event.action != 'edited' || github.event.changes.base) &&
      (!github.event.label || github.event.label.name == 'lambdaseal:unpin'))
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      id-token: write # to assume the role
      pull-requests: write # to post the plan
      statuses: write # to say whether the plan is up to date
    concurrency:
      group: lambdaseal-plan-${{ github.ref }}
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: hashicorp/setup-terraform@dfe3c3f87815947d99a8997f908cb6525fc44e9e # v4.0.1
        with:
          terraform_version: "1.15.5"
          terraform_wrapper: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      - run: echo "LAMBDASEAL_PROVIDER_CACHE=$HOME/.cache/lambdaseal/providers" >> "$GITHUB_ENV"
      - uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ~/.cache/lambdaseal/providers
          key: lambdaseal-providers-${{ runner.arch }}-${{ hashFiles('**/.terraform.lock.hcl') }}
      - uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: |
            ~/.cache/uv
          key: lambdaseal-downloads-${{ runner.arch }}-${{ hashFiles('**/requirements*.txt', '**/uv.lock', '**/poetry.lock', '**/Pipfile.lock', '**/pylock*.toml') }}
          restore-keys: lambdaseal-downloads-${{ runner.arch }}-
      - uses: lambdaseal/lambdaseal@v0.1.0 # zizmor: ignore[unpinned-uses] or pin it by commit
        with:
          command: plan
          stack: ${{ inputs.stack }}
          pin: ${{ inputs.pin }}
          unpin: ${{ inputs.unpin }}
          options: ${{ inputs.options }}

  queue:
    name: Check the merge queue
    if: github.event_name == 'merge_group'
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      id-token: write # to assume the role
      pull-requests: read # to find the reviewed plans
      statuses: write # to say whether they will apply
    concurrency:
      group: lambdaseal-queue-${{ github.ref }}
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: hashicorp/setup-terraform@dfe3c3f87815947d99a8997f908cb6525fc44e9e # v4.0.1
        with:
          terraform_version: "1.15.5"
          terraform_wrapper: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      - run: echo "LAMBDASEAL_PROVIDER_CACHE=$HOME/.cache/lambdaseal/providers" >> "$GITHUB_ENV"
      - uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ~/.cache/lambdaseal/providers
          key: lambdaseal-providers-${{ runner.arch }}-${{ hashFiles('**/.terraform.lock.hcl') }}
      - uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: |
            ~/.cache/uv
          key: lambdaseal-downloads-${{ runner.arch }}-${{ hashFiles('**/requirements*.txt', '**/uv.lock', '**/poetry.lock', '**/Pipfile.lock', '**/pylock*.toml') }}
          restore-keys: lambdaseal-downloads-${{ runner.arch }}-
      - uses: lambdaseal/lambdaseal@v0.1.0 # zizmor: ignore[unpinned-uses] or pin it by commit
        with:
          command: apply
          dry-run: true

  apply-dev:
    name: Apply dev
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    permissions:
      actions: read # to learn whether an interrupted run has ended
      contents: read
      id-token: write # to assume the role
      pull-requests: write # to find the reviewed plan and post the outcome
      statuses: write # to mark the open pull requests whose plans have gone stale
    concurrency:
      group: lambdaseal-apply-dev
      cancel-in-progress: false
      queue: max
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: hashicorp/setup-terraform@dfe3c3f87815947d99a8997f908cb6525fc44e9e # v4.0.1
        with:
          terraform_version: "1.15.5"
          terraform_wrapper: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      - run: echo "LAMBDASEAL_PROVIDER_CACHE=$HOME/.cache/lambdaseal/providers" >> "$GITHUB_ENV"
      - uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5 # zizmor: ignore[cache-poisoning] only merged code saves it
        with:
          path: ~/.cache/lambdaseal/providers
          key: lambdaseal-providers-${{ runner.arch }}-${{ hashFiles('**/.terraform.lock.hcl') }}
      - uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5 # zizmor: ignore[cache-poisoning] only merged code saves it
        with:
          path: |
            ~/.cache/uv
          key: lambdaseal-downloads-${{ runner.arch }}-${{ hashFiles('**/requirements*.txt', '**/uv.lock', '**/poetry.lock', '**/Pipfile.lock', '**/pylock*.toml') }}
          restore-keys: lambdaseal-downloads-${{ runner.arch }}-
      - uses: lambdaseal/lambdaseal@v0.1.0 # zizmor: ignore[unpinned-uses] or pin it by commit
        with:
          command: apply
          stack: "dev"

  apply-staging:
    name: Apply staging
    needs: [apply-dev]
    if: github.event_name == 'push' && !failure() && !cancelled()
    runs-on: ubuntu-24.04
    permissions:
      actions: read # to learn whether an interrupted run has ended
      contents: read
      id-token: write # to assume the role
      pull-requests: write # to find the reviewed plan and post the outcome
      statuses: write # to mark the open pull requests whose plans have gone stale
    concurrency:
      group: lambdaseal-apply-staging
      cancel-in-progress: false
      queue: max
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: hashicorp/setup-terraform@dfe3c3f87815947d99a8997f908cb6525fc44e9e # v4.0.1
        with:
          terraform_version: "1.15.5"
          terraform_wrapper: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      - run: echo "LAMBDASEAL_PROVIDER_CACHE=$HOME/.cache/lambdaseal/providers" >> "$GITHUB_ENV"
      - uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5 # zizmor: ignore[cache-poisoning] only merged code saves it
        with:
          path: ~/.cache/lambdaseal/providers
          key: lambdaseal-providers-${{ runner.arch }}-${{ hashFiles('**/.terraform.lock.hcl') }}
      - uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5 # zizmor: ignore[cache-poisoning] only merged code saves it
        with:
          path: |
            ~/.cache/uv
          key: lambdaseal-downloads-${{ runner.arch }}-${{ hashFiles('**/requirements*.txt', '**/uv.lock', '**/poetry.lock', '**/Pipfile.lock', '**/pylock*.toml') }}
          restore-keys: lambdaseal-downloads-${{ runner.arch }}-
      - uses: lambdaseal/lambdaseal@v0.1.0 # zizmor: ignore[unpinned-uses] or pin it by commit
        with:
          command: apply
          stack: "staging"

  plan-prod:
    name: Plan prod
    needs: [apply-staging]
    if: (github.event_name == 'push' || (inputs.command == 'rollback' && inputs.stack == 'prod')) && !failure() && !cancelled()
    runs-on: ubuntu-24.04
    permissions:
      actions: write # to learn whether the environment has reviewers, and withdraw older requests
      contents: read
      id-token: write # to assume the role
      pull-requests: read # to list the pull requests that the plan brings
    concurrency:
      group: lambdaseal-plan-prod-${{ github.event_name }}
      cancel-in-progress: false
    outputs:
      plan-id: ${{ steps.plan.outputs.plan-id }}
      move-id: ${{ steps.plan.outputs.move-id }}
      has-changes: ${{ steps.plan.outputs.has-changes }}
      has-reviewers: ${{ steps.reviewers.outputs.found }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: hashicorp/setup-terraform@dfe3c3f87815947d99a8997f908cb6525fc44e9e # v4.0.1
        with:
          terraform_version: "1.15.5"
          terraform_wrapper: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      - run: echo "LAMBDASEAL_PROVIDER_CACHE=$HOME/.cache/lambdaseal/providers" >> "$GITHUB_ENV"
      - uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ~/.cache/lambdaseal/providers
          key: lambdaseal-providers-${{ runner.arch }}-${{ hashFiles('**/.terraform.lock.hcl') }}
      - uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: |
            ~/.cache/uv
          key: lambdaseal-downloads-${{ runner.arch }}-${{ hashFiles('**/requirements*.txt', '**/uv.lock', '**/poetry.lock', '**/Pipfile.lock', '**/pylock*.toml') }}
          restore-keys: lambdaseal-downloads-${{ runner.arch }}-
      - id: plan
        uses: lambdaseal/lambdaseal@v0.1.0 # zizmor: ignore[unpinned-uses] or pin it by commit
        with:
          command: ${{ inputs.command || 'plan' }}
          stack: "prod"
          names: ${{ inputs.names }}
      # GitHub starts a job unasked if its environment is missing or has no reviewers.
      - id: reviewers
        name: Check that the environment has reviewers
        if: github.event_name == 'push' && steps.plan.outputs.has-changes == 'true'
        env:
          TOKEN: ${{ github.token }}
          ENVIRONMENT: "production"
          STACK: "prod"
          PLAN_ID: ${{ steps.plan.outputs.plan-id }}
        shell: bash
        run: |
          url=$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/environments/$(jq -rn 'env.ENVIRONMENT | @uri')
          if curl -fsS --retry 3 --max-time 30 -H "Authorization: Bearer $TOKEN" "$url" |
            jq -e 'any(.protection_rules[]?; .type == "required_reviewers")' > /dev/null; then
            echo found=true >> "$GITHUB_OUTPUT"
          else
            echo found=false >> "$GITHUB_OUTPUT"
            echo "::warning::$STACK was planned and not applied, because GitHub shows no required reviewers for" \
              "the environment $ENVIRONMENT. To apply it, start this workflow by hand with the command apply," \
              "the stack $STACK and the plan-id $PLAN_ID."
          fi
      # This plan has taken the place of the older ones, so their reviewers need not be asked any more.
      - name: Cancel the older runs that wait for approval
        continue-on-error: true
        env:
          TOKEN: ${{ github.token }}
          WORKFLOW: lambdaseal.yml
          JOB: "Apply prod"
        shell: bash
        run: |
          api() {
            curl -fsS --retry 3 --max-time 30 -X "$1" -H "Authorization: Bearer $TOKEN" \
              "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/$2"
          }
          older='.workflow_runs[] | select(.run_number < (env.GITHUB_RUN_NUMBER | tonumber)) | .id'
          only_waits='any(.jobs[]; .name == env.JOB and .status == "waiting") and all(.jobs[]; .status != "in_progress")'
          api GET "workflows/$WORKFLOW/runs?event=push&status=waiting&per_page=100" | jq "$older" | while read -r run; do
            if api GET "runs/$run/jobs?per_page=100" | jq -e "$only_waits" > /dev/null; then
              api POST "runs/$run/cancel" > /dev/null
            fi
          done

  apply-prod:
    name: Apply prod
    needs: [plan-prod]
    if: >-
      !failure() && !cancelled() &&
      ((needs.plan-prod.outputs.has-changes == 'true' && (needs.plan-prod.outputs.has-reviewers == 'true' || inputs.command == 'rollback')) ||
      ((inputs.command == 'apply' || inputs.command == 'recover') && inputs.stack == 'prod'))
    environment: "production"
    runs-on: ubuntu-24.04
    permissions:
      actions: read # to learn whether an interrupted run has ended
      contents: read
      id-token: write # to assume the role
      pull-requests: write # to find the reviewed plan and post the outcome
      statuses: write # to mark the open pull requests whose plans have gone stale
    # Each run waits by itself, so that no other queues behind its approval.
    concurrency:
      group: lambdaseal-apply-prod-${{ github.run_id }}
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: hashicorp/setup-terraform@dfe3c3f87815947d99a8997f908cb6525fc44e9e # v4.0.1
        with:
          terraform_version: "1.15.5"
          terraform_wrapper: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      - run: echo "LAMBDASEAL_PROVIDER_CACHE=$HOME/.cache/lambdaseal/providers" >> "$GITHUB_ENV"
      - uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5 # zizmor: ignore[cache-poisoning] only merged code saves it
        with:
          path: ~/.cache/lambdaseal/providers
          key: lambdaseal-providers-${{ runner.arch }}-${{ hashFiles('**/.terraform.lock.hcl') }}
      - uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5 # zizmor: ignore[cache-poisoning] only merged code saves it
        with:
          path: |
            ~/.cache/uv
          key: lambdaseal-downloads-${{ runner.arch }}-${{ hashFiles('**/requirements*.txt', '**/uv.lock', '**/poetry.lock', '**/Pipfile.lock', '**/pylock*.toml') }}
          restore-keys: lambdaseal-downloads-${{ runner.arch }}-
      - uses: lambdaseal/lambdaseal@v0.1.0 # zizmor: ignore[unpinned-uses] or pin it by commit
        with:
          command: ${{ inputs.command || 'apply' }}
          stack: "prod"
          names: ${{ inputs.names }}
          plan-id: ${{ needs.plan-prod.outputs.plan-id || inputs.plan-id }}
          move-id: ${{ needs.plan-prod.outputs.move-id }}
          recover: ${{ inputs.recover }}
          options: ${{ inputs.options }}
          "yes": ${{ inputs.command == 'rollback' }}

  apply:
    name: Apply by hand
    if: (inputs.command && inputs.command != 'plan') && inputs.stack != 'prod'
    runs-on: ubuntu-24.04
    permissions:
      actions: read # to learn whether an interrupted run has ended
      contents: read
      id-token: write # to assume the role
      pull-requests: write # to find the reviewed plan and post the outcome
      statuses: write # to mark the open pull requests whose plans have gone stale
    concurrency:
      group: lambdaseal-apply
      cancel-in-progress: false
      queue: max
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: hashicorp/setup-terraform@dfe3c3f87815947d99a8997f908cb6525fc44e9e # v4.0.1
        with:
          terraform_version: "1.15.5"
          terraform_wrapper: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      - run: echo "LAMBDASEAL_PROVIDER_CACHE=$HOME/.cache/lambdaseal/providers" >> "$GITHUB_ENV"
      - uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5 # zizmor: ignore[cache-poisoning] only merged code saves it
        with:
          path: ~/.cache/lambdaseal/providers
          key: lambdaseal-providers-${{ runner.arch }}-${{ hashFiles('**/.terraform.lock.hcl') }}
      - uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5 # zizmor: ignore[cache-poisoning] only merged code saves it
        with:
          path: |
            ~/.cache/uv
          key: lambdaseal-downloads-${{ runner.arch }}-${{ hashFiles('**/requirements*.txt', '**/uv.lock', '**/poetry.lock', '**/Pipfile.lock', '**/pylock*.toml') }}
          restore-keys: lambdaseal-downloads-${{ runner.arch }}-
      - uses: lambdaseal/lambdaseal@v0.1.0 # zizmor: ignore[unpinned-uses] or pin it by commit
        with:
          command: ${{ inputs.command || 'apply' }}
          stack: ${{ inputs.stack }}
          names: ${{ inputs.names }}
          plan-id: ${{ inputs.plan-id }}
          recover: ${{ inputs.recover }}
          options: ${{ inputs.options }}
          "yes": ${{ inputs.command == 'rollback' }}
