# The artifact bucket: private, versioned, encrypted, and never overwritten.

provider "aws" {
  allowed_account_ids = ["333333333333"]
}

module "lambdaseal" {
  source = "../module"

  bucket     = "lambdaseal-333333333333"
  repository = "acme/shop"
  branch     = "main"

  environments              = ["production"]
  apply_without_environment = false

  state = [
    { bucket = "acme-prod-state", key = "shop.tfstate" },
  ]

  # Terraform's rights over your resources. Narrow these to the services that the stacks use.
  extra_policy_arns = {
    plan  = ["ReadOnlyAccess"]
    apply = ["AdministratorAccess"]
  }
}

output "github_env_file" {
  value = module.lambdaseal.github_env_file
}
