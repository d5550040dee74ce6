//! Puts a report on the pull request and in the step summary.
