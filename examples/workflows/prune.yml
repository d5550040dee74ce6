name: Prune

on:
  schedule:
    - cron: "43 4 1 * *"
  workflow_dispatch:
    inputs:
      delete:
        description: Delete what nothing needs. Otherwise it is only listed
        type: boolean

permissions: {}

env:
  LAMBDASEAL_BUCKET: ${{ vars.ARTIFACT_BUCKET }}

concurrency:
  group: prune
  cancel-in-progress: false

jobs:
  prune:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      id-token: write # to assume the role
      pull-requests: read # to learn which plans may still be applied
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3
        with:
          role-to-assume: ${{ vars.PRUNE_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - uses: hashicorp/setup-terraform@dfe3c3f87815947d99a8997f908cb6525fc44e9e # v4.0.1
        with:
          terraform_version: 1.15.5
          terraform_wrapper: false
      - uses: lambdaseal/lambdaseal@v0.1.0
        with:
          command: prune
          "yes": ${{ github.event_name == 'schedule' || inputs.delete }}
