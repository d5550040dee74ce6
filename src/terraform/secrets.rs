//! Finds the sensitive values in a plan and hides them wherever they appear.
