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
  # begin generated inputs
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
        ACTION_TOKEN: ${{ inputs.github-token }}
        ACTION_DEFAULT_TOKEN: ${{ github.token }}
        ACTION_INPUT_BINARY: ${{ inputs.binary }}
        ACTION_INPUT_DOWNLOAD_URL: ${{ inputs.download-url }}
        # begin generated variables
        # end generated variables
