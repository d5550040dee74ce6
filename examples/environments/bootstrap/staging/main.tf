# The artifact bucket: private, versioned, encrypted, and never overwritten.

provider "aws" {
  allowed_account_ids = ["222222222222"]
}

module "lambdaseal" {
  source = "../module"

  bucket     = "lambdaseal-222222222222"
  repository = "acme/shop"
  branch     = "main"

  promotes_to = ["production"]

  state = [
    { bucket = "acme-staging-state", key = "shop.tfstate" },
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
