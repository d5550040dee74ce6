include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "tfr:///terraform-aws-modules/lambda/aws//wrappers?version=8.8.1"
}

locals {
  root    = dirname(find_in_parent_folders("root.hcl"))
  prefix  = "dev4-use1"
  lambdas = yamldecode(file("${local.root}/_common/lambdas.yaml")).commonlambdas

  # Written by `lambdaseal package`.
  packages = jsondecode(file("${local.root}/.lambdaseal/module-inputs.json"))
}

inputs = {
  defaults = {
    cloudwatch_logs_retention_in_days = 14
  }

  items = {
    for lambda in local.lambdas : lambda.function_name => merge(
      {
        function_name = "${local.prefix}-${lambda.function_name}"
        description   = lambda.description
        handler       = lambda.handler
        runtime       = lambda.runtime
        memory_size   = lambda.memory_size
      },
      try(lambda.options, {}),
      local.packages[lambda.function_name],
    )
  }
}
