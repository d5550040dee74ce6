variable "stage" {
  type = string
}

variable "lambda_artifacts" {
  type = any
}

resource "aws_lambda_function" "orders" {
  function_name = "orders-${var.stage}"
  role          = aws_iam_role.orders.arn
  runtime       = var.lambda_artifacts["orders"].runtime
  handler       = var.lambda_artifacts["orders"].handler
  architectures = [var.lambda_artifacts["orders"].architecture]

  s3_bucket        = var.lambda_artifacts["orders"].bucket
  s3_key           = var.lambda_artifacts["orders"].key
  source_code_hash = var.lambda_artifacts["orders"].source_code_hash

  # What differs between environments is a setting, so that all of them can run the same zip.
  environment {
    variables = { STAGE = var.stage }
  }
}

resource "aws_iam_role" "orders" {
  name = "orders-${var.stage}"

  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}
