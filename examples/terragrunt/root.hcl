locals {
  region = "us-east-1"
}

generate "backend" {
  path      = "backend.tf"
  if_exists = "overwrite_terragrunt"
  contents  = <<-EOT
    terraform {
      backend "s3" {
        bucket       = "${get_env("STATE_BUCKET")}"
        key          = "${path_relative_to_include()}/terraform.tfstate"
        region       = "${local.region}"
        use_lockfile = true
      }
    }
  EOT
}

generate "provider" {
  path      = "provider.tf"
  if_exists = "overwrite_terragrunt"
  contents  = <<-EOT
    provider "aws" {
      region = "${local.region}"
    }
  EOT
}
