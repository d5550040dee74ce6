# `lambdaseal init --update` rewrites this file from the config, until someone edits it.
# lambdaseal:v1 {"branch":"main","checksum":"f92f745a80748dea"}
# Put your own steps, secrets and runner in .github/lambdaseal-jobs.yml, which an update copies here.
name: lambdaseal-drift

on:
  schedule:
    - cron: "17 6 * * *"
  workflow_dispatch:

permissions: {}

env:
  AWS_REGION: ${{ vars.AWS_REGION }}

jobs:
  # A schedule runs on the default branch. If another one deploys, this starts a run there.
  forward:
    name: Start on the branch that deploys
    if: github.ref_name != 'main'
    runs-on: ubuntu-24.04
    permissions:
      actions: write # to start this workflow
    concurrency:
      group: lambdaseal-drift-forward
    steps:
      - run: gh workflow run lambdaseal-drift.yml --ref "$BRANCH"
        env:
          BRANCH: "main"
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}

  drift-dev:
    name: Drift in dev
    if: github.ref_name == 'main'
    runs-on: ubuntu-24.04
    permissions:
      actions: read # to learn whether an interrupted run has ended
      contents: read
      id-token: write # to assume the role
      issues: write # to keep one issue for each stack that has drifted
    concurrency:
      group: lambdaseal-drift-dev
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
          command: drift
          stack: "dev"

  drift-staging:
    name: Drift in staging
    if: github.ref_name == 'main'
    runs-on: ubuntu-24.04
    permissions:
      actions: read # to learn whether an interrupted run has ended
      contents: read
      id-token: write # to assume the role
      issues: write # to keep one issue for each stack that has drifted
    concurrency:
      group: lambdaseal-drift-staging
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
          command: drift
          stack: "staging"

  drift-prod:
    name: Drift in prod
    if: github.ref_name == 'main'
    runs-on: ubuntu-24.04
    permissions:
      actions: read # to learn whether an interrupted run has ended
      contents: read
      id-token: write # to assume the role
      issues: write # to keep one issue for each stack that has drifted
    concurrency:
      group: lambdaseal-drift-prod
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
          command: drift
          stack: "prod"
