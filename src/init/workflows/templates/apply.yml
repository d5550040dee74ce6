
%ID%:
  name: %TITLE%
  # %CONDITION%
  # %RUNS_ON%
  permissions:
    actions: read # to learn whether an interrupted run has ended
    contents: read
    id-token: write # to assume the role
    # %OWN_PERMISSIONS%
    pull-requests: write # to find the reviewed plan and post the outcome
    statuses: write # to mark the open pull requests whose plans have gone stale
  # %CONCURRENCY%
  steps:
    # %APPLY_SETUP%
    - uses: %ACTION%
      # %OWN_ENV%
      with:
        command: %COMMAND%
        # %DIRECTORY%
        # %INPUTS%
