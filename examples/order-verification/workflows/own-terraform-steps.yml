# For a team that keeps its own Terraform steps. Use this or deploy.yml, not both.
name: Deploy

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      plan-id:
        description: The plan to apply, as a refusal printed it. Leave empty to plan only
        type: string

permissions: {}

env:
  LAMBDASEAL_BUCKET: ${{ vars.ARTIFACT_BUCKET }}
  APPLY: ${{ github.event_name == 'push' || inputs.plan-id != '' }}

jobs:
  terraform:
    # A fork's pull request cannot assume a role.
    if: github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      id-token: write # to assume the role
      pull-requests: write # to post the plan
      statuses: write # to say whether a plan is up to date
    concurrency:
      group: terraform-${{ github.ref }}
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3
        with:
          role-to-assume: ${{ env.APPLY == 'true' && vars.APPLY_ROLE_ARN || vars.PLAN_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - uses: hashicorp/setup-terraform@dfe3c3f87815947d99a8997f908cb6525fc44e9e # v4.0.1
        with:
          terraform_version: 1.15.5
          terraform_wrapper: false

      - id: package
        uses: lambdaseal/lambdaseal@v0.1.0

      - name: Plan
        env:
          STATE_BUCKET: ${{ vars.STATE_BUCKET }}
          TFVARS: ${{ steps.package.outputs.tfvars-file }}
        run: |
          terraform init -input=false -backend-config="bucket=$STATE_BUCKET"
          terraform plan -input=false -lock="$APPLY" -var-file="$TFVARS" -out=tfplan

      - if: env.APPLY != 'true'
        uses: lambdaseal/lambdaseal@v0.1.0
        with:
          command: comment
          plan: tfplan

      - if: env.APPLY == 'true'
        uses: lambdaseal/lambdaseal@v0.1.0
        with:
          command: verify
          plan: tfplan
          plan-id: ${{ inputs.plan-id }}

      - name: Apply
        if: env.APPLY == 'true'
        run: exec terraform apply -input=false tfplan
