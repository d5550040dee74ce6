locals {
  code = var.lambda_artifacts["order_verification"]
}

resource "aws_lambda_function" "order_verification" {
  function_name = "order-verification"
  role          = aws_iam_role.order_verification.arn
  architectures = [local.code.architecture]
  package_type  = var.containerization ? "Image" : "Zip"

  image_uri = var.containerization ? local.code.image_uri : null

  s3_bucket        = var.containerization ? null : local.code.bucket
  s3_key           = var.containerization ? null : local.code.key
  source_code_hash = var.containerization ? null : local.code.source_code_hash
  runtime          = var.containerization ? null : local.code.runtime
  handler          = var.containerization ? null : local.code.handler

  lifecycle {
    precondition {
      condition     = var.containerization == (local.code.image_uri != null)
      error_message = "Use image.toml when containerization is true, and lambdaseal.toml when it is false."
    }
  }
}

resource "aws_iam_role" "order_verification" {
  name = "order-verification"

  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "lambda.amazonaws.com" }
    }]
  })
}

resource "aws_iam_role_policy" "logs" {
  name = "logs"
  role = aws_iam_role.order_verification.name

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect   = "Allow"
      Action   = ["logs:CreateLogGroup", "logs:CreateLogStream", "logs:PutLogEvents"]
      Resource = "arn:aws:logs:*:*:log-group:/aws/lambda/order-verification:*"
    }]
  })
}
