
no-stack:
  name: Ask for a stack
  # %CONDITION%
  # %RUNS_ON%
  permissions: {}
  steps:
    - run: |
        echo "::error::Nothing was done. Start the run again with one of these as its stack: %STACKS%."
        exit 1
