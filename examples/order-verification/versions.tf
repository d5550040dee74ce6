terraform {
  required_version = ">= 1.10"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.0"
    }
  }

  # The workflows pass the bucket.
  backend "s3" {
    key          = "order-verification.tfstate"
    use_lockfile = true
  }
}
