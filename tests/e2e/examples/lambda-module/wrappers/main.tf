# Stands in for the wrappers of terraform-aws-modules/lambda: an argument is the item's, else the
# default, and a function that is left to build its own package needs a source_path.

terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

variable "defaults" {
  type    = any
  default = {}
}

variable "items" {
  type    = any
  default = {}
}

locals {
  items = { for name, item in var.items : name => merge(var.defaults, item) }
}

resource "aws_iam_role" "this" {
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

resource "aws_lambda_function" "this" {
  for_each = local.items

  function_name     = each.value.function_name
  description       = try(each.value.description, "")
  role              = aws_iam_role.this.arn
  handler           = try(each.value.handler, "")
  runtime           = try(each.value.runtime, "")
  architectures     = try(each.value.architectures, null)
  memory_size       = try(each.value.memory_size, 128)
  timeout           = try(each.value.timeout, 3)
  s3_bucket         = try(each.value.s3_existing_package.bucket, "none")
  s3_key            = try(each.value.s3_existing_package.key, "none")
  s3_object_version = try(each.value.s3_existing_package.version_id, null)

  lifecycle {
    precondition {
      condition     = !try(each.value.create_package, true) || can(each.value.source_path)
      error_message = "Could not locate source_path \"null\"."
    }
  }
}
