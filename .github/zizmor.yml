rules:
  unpinned-uses:
    config:
      policies:
        # The examples name a release tag, whose commit does not exist until it is released.
        lambdaseal/lambdaseal: ref-pin
        "*": hash-pin
