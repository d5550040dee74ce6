name: Recover

on:
  workflow_dispatch:
    inputs:
      stack:
        description: The stack, if there are several
        type: string
      repair:
        description: Repair it. Otherwise it is only explained
        type: boolean
      lock-id:
        description: A lock to remove although no journal accounts for it
        type: string
      import:
        description: ADDRESS=ID of an object to adopt
        type: string
      assume-absent:
        description: The address of a resource that was never made
        type: string
      untaint:
        description: The address of a tainted resource to keep
        type: string

permissions: {}

env:
  LAMBDASEAL_BUCKET: ${{ vars.ARTIFACT_BUCKET }}
  LAMBDASEAL_BACKEND_CONFIG: bucket=${{ vars.STATE_BUCKET }}

concurrency:
  group: recover
  cancel-in-progress: false

jobs:
  recover:
    runs-on: ubuntu-24.04
    permissions:
      actions: read # to learn whether the interrupted run has completed
      contents: read
      id-token: write # to assume the role
      pull-requests: write # to post the diagnosis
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
          command: recover
          stack: ${{ inputs.stack }}
          "yes": ${{ inputs.repair }}
          lock-id: ${{ inputs.lock-id }}
          import: ${{ inputs.import }}
          assume-absent: ${{ inputs.assume-absent }}
          untaint: ${{ inputs.untaint }}
