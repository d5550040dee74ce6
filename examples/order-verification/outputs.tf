output "function_arn" {
  description = "The function to invoke with an order."
  value       = aws_lambda_function.order_verification.arn
}
