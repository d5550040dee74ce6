variable "lambda_artifacts" {
  type = any
}

locals {
  orders = var.lambda_artifacts.orders
}

resource "aws_iam_role" "orders" {
  name = "orders"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

resource "aws_lambda_function" "orders" {
  function_name = "orders"
  role          = aws_iam_role.orders.arn
  s3_bucket     = local.orders.bucket
  s3_key        = local.orders.key
  runtime       = local.orders.runtime
  handler       = local.orders.handler
  memory_size   = 128
  publish       = true
}

resource "aws_lambda_alias" "live" {
  name             = "live"
  function_name    = aws_lambda_function.orders.function_name
  function_version = aws_lambda_function.orders.version

  # Terraform makes the alias, and from then on lambdaseal moves it.
  lifecycle { ignore_changes = [function_version, routing_config] }
}

resource "aws_cloudwatch_metric_alarm" "errors" {
  alarm_name          = "orders-5xx"
  namespace           = "AWS/Lambda"
  metric_name         = "Errors"
  dimensions          = { FunctionName = "orders", Resource = "orders:live" }
  statistic           = "Sum"
  period              = 60
  evaluation_periods  = 1
  comparison_operator = "GreaterThanThreshold"
  threshold           = 50
  treat_missing_data  = "notBreaching"
}

output "alias_arn" {
  value = aws_lambda_alias.live.arn
}
