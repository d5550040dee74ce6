name: Deploy

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      command:
        description: Make a plan, or apply one by its id
        type: choice
        options: [plan, apply]
        default: plan
      pin:
        description: "For plan: roll back with NAME=previous or NAME=HASH"
        type: string
      plan-id:
        description: "For apply: the id that a plan or a refusal printed"
        type: string

permissions: {}

env:
  LAMBDASEAL_BUCKET: ${{ vars.ARTIFACT_BUCKET }}
  LAMBDASEAL_BACKEND_CONFIG: bucket=${{ vars.STATE_BUCKET }}

jobs:
  plan:
    # A fork's pull request cannot assume a role.
    if: github.event.pull_request.head.repo.full_name == github.repository || inputs.command == 'plan'
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      id-token: write # to assume the role
      pull-requests: write # to post the plan
      statuses: write # to say whether a plan is up to date
    concurrency:
      group: plan-${{ github.ref }}
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3
        with:
          role-to-assume: ${{ vars.PLAN_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - uses: hashicorp/setup-terraform@dfe3c3f87815947d99a8997f908cb6525fc44e9e # v4.0.1
        with:
          terraform_version: 1.15.5
          terraform_wrapper: false
      - uses: lambdaseal/lambdaseal@v0.1.0
        with:
          command: plan
          pin: ${{ inputs.pin }}

  apply:
    if: github.event_name == 'push' || inputs.command == 'apply'
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      id-token: write # to assume the role
      pull-requests: write # to find the reviewed plan and post the outcome
      statuses: write # to say whether a plan is up to date
    concurrency:
      group: apply
      cancel-in-progress: false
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
          command: apply
          plan-id: ${{ inputs.plan-id }}
