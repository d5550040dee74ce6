# Stands in for terraform-aws-modules/lambda 8.8. It has the inputs that say where the code is, and
# the same managed helpers. The real one zips with a script, and has logging settings that moto lacks.

variable "function_name" { default = "" }
variable "runtime" { default = "" }
variable "handler" { default = "" }
variable "architectures" { default = null }
variable "source_path" { default = null }
variable "create_function" { default = true }
variable "create_package" { default = true }
variable "ignore_source_code_hash" { default = false }
variable "local_existing_package" { default = null }
variable "store_on_s3" { default = false }
variable "s3_bucket" { default = null }
variable "s3_existing_package" {
  type    = map(string)
  default = null
}

locals {
  built   = one(data.archive_file.package[*].output_path)
  on_disk = tostring(var.store_on_s3 ? null : try(coalesce(var.local_existing_package, local.built), null))
}

data "archive_file" "package" {
  count       = var.create_package ? 1 : 0
  type        = "zip"
  source_dir  = var.source_path
  output_path = "builds/${md5(var.source_path)}.zip"
}

resource "local_file" "archive_plan" {
  count    = var.create_package ? 1 : 0
  filename = "${local.built}.json"
  content  = "{}"
}

resource "null_resource" "archive" {
  count      = var.create_package ? 1 : 0
  depends_on = [local_file.archive_plan]
}

resource "aws_s3_object" "lambda_package" {
  count  = var.create_package && var.store_on_s3 ? 1 : 0
  bucket = var.s3_bucket
  key    = local.built
  source = local.built
}

# It is replaced when the zip leaves the disk, which makes the hash unknown in that plan.
resource "terraform_data" "package_filename_for_hash" {
  count            = var.ignore_source_code_hash ? 0 : 1
  input            = { path = local.on_disk }
  triggers_replace = [local.on_disk]
}

resource "aws_iam_role" "this" {
  count = var.create_function ? 1 : 0
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

resource "aws_lambda_function" "this" {
  count         = var.create_function ? 1 : 0
  function_name = var.function_name
  role          = aws_iam_role.this[0].arn
  runtime       = var.runtime
  handler       = var.handler
  architectures = var.architectures

  filename         = local.on_disk
  source_code_hash = try(filebase64sha256(terraform_data.package_filename_for_hash[0].output.path), null)
  s3_bucket        = try(var.s3_existing_package.bucket, aws_s3_object.lambda_package[0].bucket, null)
  s3_key           = try(var.s3_existing_package.key, aws_s3_object.lambda_package[0].key, null)
}

output "local_filename" {
  value = local.on_disk
}
