variable "lambda_artifacts" {
  type = any
}

resource "aws_iam_role" "generated" {
  name_prefix = "worker-"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy" "inline" {
  name = "inline"
  role = aws_iam_role.generated.id
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "dynamodb:*", Resource = "*" }]
  })
}

resource "aws_sns_topic" "uploads" {
  name = "uploads"
}

resource "aws_s3_bucket" "uploads" {
  bucket = "uploads"
}

resource "aws_s3_bucket_notification" "uploads" {
  bucket = aws_s3_bucket.uploads.id
  topic {
    id        = "created"
    topic_arn = aws_sns_topic.uploads.arn
    events    = ["s3:ObjectCreated:*"]
  }
}

resource "aws_dynamodb_table" "jobs" {
  name             = "jobs"
  billing_mode     = "PAY_PER_REQUEST"
  hash_key         = "id"
  stream_enabled   = true
  stream_view_type = "KEYS_ONLY"
  attribute {
    name = "id"
    type = "S"
  }
}

resource "aws_lambda_function" "worker" {
  function_name = "worker"
  role          = aws_iam_role.generated.arn
  runtime       = var.lambda_artifacts.worker.runtime
  handler       = var.lambda_artifacts.worker.handler
  s3_bucket     = var.lambda_artifacts.worker.bucket
  s3_key        = var.lambda_artifacts.worker.key
}

resource "aws_lambda_event_source_mapping" "jobs" {
  function_name     = aws_lambda_function.worker.arn
  event_source_arn  = aws_dynamodb_table.jobs.stream_arn
  starting_position = "LATEST"
}

# A type that the adoption table does not have.
resource "aws_ssm_parameter" "mode" {
  name  = "mode"
  type  = "String"
  value = "fast"
}
