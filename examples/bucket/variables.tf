variable "bucket" {
  description = "The bucket's name. It must be in the region of most of the functions."
  type        = string
}

variable "regional_buckets" {
  description = "By region, the name of a bucket for the functions there, as in lambdaseal.toml."
  type        = map(string)
  default     = {}
}

variable "repository" {
  description = "The GitHub repository that may use the roles: OWNER/NAME, or OWNER@ID/NAME@ID to trust only those ids."
  type        = string
}

variable "branch" {
  description = "The branch that may apply and prune."
  type        = string
  default     = "main"
}

variable "environments" {
  description = "The GitHub environments whose jobs may apply."
  type        = list(string)
  default     = []
}

variable "promotes_to" {
  description = "The GitHub environments that take their code from this account. Their jobs may read what runs here."
  type        = list(string)
  default     = []
}

variable "apply_without_environment" {
  description = "Whether any job of the branch may apply. Set to false where every stack needs approval."
  type        = bool
  default     = true
}

variable "state" {
  description = "The stacks' S3 backends. Every role may read them, and the apply role may write them."
  type = list(object({
    bucket               = string
    key                  = string
    workspace_key_prefix = optional(string, "env:")
    dynamodb_table       = optional(string)
  }))
  default = []
}

variable "reader_arns" {
  description = "Roles of other accounts that may read the zips, such as one that a provider assumes."
  type        = list(string)
  default     = []
}

variable "prefix" {
  description = "The prefix in lambdaseal.toml, if there is one."
  type        = string
  default     = ""

  validation {
    condition     = var.prefix == "" || endswith(var.prefix, "/")
    error_message = "End the prefix with a slash."
  }
}

variable "kms_key_arn" {
  description = "A KMS key for the objects. Without one, S3 manages the keys."
  type        = string
  default     = null
}

variable "undelete_days" {
  description = "How long a pruned object can still be brought back."
  type        = number
  default     = 30
}

variable "administrator_arns" {
  description = "Roles besides the prune role that may delete objects, such as one that holds the wrong bytes."
  type        = list(string)
  default     = []
}

variable "role_prefix" {
  description = "The start of the three roles' names."
  type        = string
  default     = "lambdaseal-"
}

variable "create_oidc_provider" {
  description = "Set to false if the account already has GitHub's OIDC provider; it can have only one."
  type        = bool
  default     = true
}

variable "oidc_issuer" {
  description = "Who issues the jobs' tokens: token.actions.NAME.ghe.com on ghe.com, and HOST/_services/token on Enterprise Server."
  type        = string
  default     = "token.actions.githubusercontent.com"
}

variable "policies_per_role" {
  description = "The account's quota of managed policies for a role."
  type        = number
  default     = 10
}

variable "extra_policy_arns" {
  description = "What Terraform needs to read your resources (plan) and to change them (apply). A policy of AWS's own may be given by its name."
  type = object({
    plan  = optional(list(string), [])
    apply = optional(list(string), [])
    prune = optional(list(string), [])
  })
  default = {}
}
