//! AWS settings, Lambda and ECR.
