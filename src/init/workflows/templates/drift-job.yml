
%ID%:
  name: %TITLE%
  if: github.ref_name == %BRANCH_IN_EXPRESSION%
  # %RUNS_ON%
  permissions:
    actions: read # to learn whether an interrupted run has ended
    contents: read
    id-token: write # to assume the role
    # %OWN_PERMISSIONS%
    issues: write # to keep one issue for each stack that has drifted
  concurrency:
    group: %NAME%-%ID%
    cancel-in-progress: false
  steps:
    # %PLAN_SETUP%
    - uses: %ACTION%
      # %OWN_ENV%
      with:
        command: drift
        # %DIRECTORY%
        # %INPUTS%
