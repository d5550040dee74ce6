variable "containerization" {
  description = "Deploy a container image, not a zip."
  type        = bool
  default     = false
}

variable "lambda_artifacts" {
  description = "What lambdaseal built, by name."
  type = map(object({
    bucket           = optional(string)
    key              = optional(string)
    source_code_hash = optional(string)
    image_uri        = optional(string)
    runtime          = optional(string)
    handler          = optional(string)
    architecture     = string
  }))
}
