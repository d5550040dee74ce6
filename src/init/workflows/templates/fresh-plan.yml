
%ID%:
  name: %TITLE%
  # %CONDITION%
  # %RUNS_ON%
  permissions:
    actions: write # to learn whether the environment has reviewers, and withdraw older requests
    contents: read
    id-token: write # to assume the role
    # %OWN_PERMISSIONS%
    pull-requests: read # to list the pull requests that the plan brings
  concurrency:
    group: %NAME%-%ID%-${{ github.event_name }}
    cancel-in-progress: false
  outputs:
    plan-id: ${{ steps.plan.outputs.plan-id }}
    move-id: ${{ steps.plan.outputs.move-id }}
    has-changes: ${{ steps.plan.outputs.has-changes }}
    has-reviewers: ${{ steps.reviewers.outputs.found }}
  steps:
    # %PLAN_SETUP%
    - id: plan
      uses: %ACTION%
      # %OWN_ENV%
      with:
        command: ${{ inputs.command || 'plan' }}
        # %DIRECTORY%
        # %INPUTS%
        names: ${{ inputs.names }}
    # GitHub starts a job unasked if its environment is missing or has no reviewers.
    - id: reviewers
      name: Check that the environment has reviewers
      if: github.event_name == 'push' && steps.plan.outputs.has-changes == 'true'
      env:
        TOKEN: ${{ github.token }}
        ENVIRONMENT: %ENVIRONMENT%
        STACK: %STACK%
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
        WORKFLOW: %NAME%.yml
        JOB: %APPLY_JOB%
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
