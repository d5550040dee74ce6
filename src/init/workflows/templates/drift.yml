# Put your own steps, secrets and runner in .github/%NAME%-jobs.yml, which an update copies here.
name: %NAME%-drift

on:
  schedule:
    - cron: "17 6 * * *"
  workflow_dispatch:

permissions: {}

# %ENV%
jobs:
  # A schedule runs on the default branch. If another one deploys, this starts a run there.
  forward:
    name: Start on the branch that deploys
    if: github.ref_name != %BRANCH_IN_EXPRESSION%
    # %RUNS_ON%
    permissions:
      actions: write # to start this workflow
    concurrency:
      group: %NAME%-drift-forward
    steps:
      - run: gh workflow run %NAME%-drift.yml --ref "$BRANCH"
        env:
          BRANCH: %BRANCH%
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
  # %JOBS%
