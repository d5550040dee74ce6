//! The workflow run, its files, and GitHub's API.
