# Put your own steps, secrets and runner in .github/%NAME%-jobs.yml, which an update copies here.
name: %NAME%

on:
  pull_request:
    branches: [%BRANCH%]
    # `edited` is the only event of a pull request that is moved to this branch.
    # The label `lambdaseal:unpin` changes the plan.
    types: [opened, synchronize, reopened, edited, labeled, unlabeled]
  merge_group:
    branches: [%BRANCH%]
  push:
    branches: [%BRANCH%]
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

# %ENV%
jobs:
  plan:
    name: Plan
    # A fork's pull request cannot assume a role.
    if: >-
      inputs.command == 'plan' ||
      (github.event.pull_request.head.repo.full_name == github.repository &&
      (github.event.action != 'edited' || github.event.changes.base) &&
      (!github.event.label || github.event.label.name == 'lambdaseal:unpin'))
    # %RUNS_ON%
    permissions:
      contents: read
      id-token: write # to assume the role
      # %OWN_PERMISSIONS%
      pull-requests: write # to post the plan
      statuses: write # to say whether the plan is up to date
    concurrency:
      group: %NAME%-plan-${{ github.ref }}
      cancel-in-progress: false
    steps:
      # %PLAN_SETUP%
      - uses: %ACTION%
        # %OWN_ENV%
        with:
          command: plan
          # %DIRECTORY%
          stack: ${{ inputs.stack }}
          pin: ${{ inputs.pin }}
          unpin: ${{ inputs.unpin }}
          options: ${{ inputs.options }}

  queue:
    name: Check the merge queue
    if: github.event_name == 'merge_group'
    # %RUNS_ON%
    permissions:
      contents: read
      id-token: write # to assume the role
      # %OWN_PERMISSIONS%
      pull-requests: read # to find the reviewed plans
      statuses: write # to say whether they will apply
    concurrency:
      group: %NAME%-queue-${{ github.ref }}
      cancel-in-progress: false
    steps:
      # %PLAN_SETUP%
      - uses: %ACTION%
        # %OWN_ENV%
        with:
          command: apply
          # %DIRECTORY%
          dry-run: true
  # %JOBS%
