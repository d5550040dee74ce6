name: Drift

on:
  schedule:
    - cron: "17 */6 * * *"
  workflow_dispatch:

permissions: {}

env:
  LAMBDASEAL_BUCKET: ${{ vars.ARTIFACT_BUCKET }}
  LAMBDASEAL_BACKEND_CONFIG: bucket=${{ vars.STATE_BUCKET }}

# Not the deploy job's group: a run that waits there would replace a waiting deploy.
concurrency:
  group: drift
  cancel-in-progress: false

jobs:
  drift:
    runs-on: ubuntu-24.04
    permissions:
      actions: read # to learn whether an interrupted run has completed
      contents: read
      id-token: write # to assume the role
      issues: write # to keep one issue for each stack
      pull-requests: write # to tell the pull request whose apply it finished
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3
        with:
          role-to-assume: ${{ vars.APPLY_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - uses: hashicorp/setup-terraform@dfe3c3f87815947d99a8997f908cb6525fc44e9e # v4.0.1
        with:
          terraform_version: 1.15.5
          terraform_wrapper: false
      - uses: lambdaseal/lambdaseal@v0.1.0
        with:
          command: drift
          # Finishes a dead apply. Without this line it only reports, and needs only the plan role.
          recover: true
