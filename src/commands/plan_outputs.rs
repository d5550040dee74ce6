//! What `comment` and `plan` hand to later steps.
