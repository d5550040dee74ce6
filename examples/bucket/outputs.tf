output "github_variables" {
  description = "Set these as the repository's Actions variables, with AWS_REGION."
  value = {
    ARTIFACT_BUCKET = aws_s3_bucket.artifacts.id
    PLAN_ROLE_ARN   = aws_iam_role.this["plan"].arn
    APPLY_ROLE_ARN  = aws_iam_role.this["apply"].arn
    PRUNE_ROLE_ARN  = aws_iam_role.this["prune"].arn
  }
}
