# The artifact bucket: private, versioned, encrypted, and never overwritten.
# Apply it once, as a stack of its own. Keep Terraform state in another bucket:
# state is overwritten at every apply, which the policy below forbids.

terraform {
  required_version = ">= 1.5"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 6.0"
    }
  }
}

locals {
  objects = "${aws_s3_bucket.artifacts.arn}/${var.prefix}"
  buckets = merge({ main = aws_s3_bucket.artifacts.arn }, { for region, bucket in aws_s3_bucket.regional : region => bucket.arn })
}

resource "aws_s3_bucket" "artifacts" {
  bucket = var.bucket
}

resource "aws_s3_bucket_public_access_block" "artifacts" {
  bucket                  = aws_s3_bucket.artifacts.id
  block_public_acls       = true
  block_public_policy     = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}

resource "aws_s3_bucket_versioning" "artifacts" {
  bucket = aws_s3_bucket.artifacts.id

  versioning_configuration {
    status = "Enabled"
  }
}

resource "aws_s3_bucket_server_side_encryption_configuration" "artifacts" {
  bucket = aws_s3_bucket.artifacts.id

  rule {
    bucket_key_enabled = var.kms_key_arn != null

    apply_server_side_encryption_by_default {
      sse_algorithm     = var.kms_key_arn == null ? "AES256" : "aws:kms"
      kms_master_key_id = var.kms_key_arn
    }
  }
}

# Only what `prune` has deleted expires. A rule on age would delete code that is still deployed.
resource "aws_s3_bucket_lifecycle_configuration" "artifacts" {
  bucket = aws_s3_bucket_versioning.artifacts.bucket

  rule {
    id     = "forget-what-was-pruned"
    status = "Enabled"

    filter {
      prefix = var.prefix
    }

    noncurrent_version_expiration {
      noncurrent_days = var.undelete_days
    }

    expiration {
      expired_object_delete_marker = true
    }
  }
}

resource "aws_s3_bucket_policy" "artifacts" {
  bucket = aws_s3_bucket_public_access_block.artifacts.bucket
  policy = data.aws_iam_policy_document.bucket["main"].json
}

data "aws_iam_policy_document" "bucket" {
  for_each = local.buckets

  statement {
    sid       = "RequireTls"
    effect    = "Deny"
    actions   = ["s3:*"]
    resources = [each.value, "${each.value}/*"]

    principals {
      type        = "*"
      identifiers = ["*"]
    }

    condition {
      test     = "Bool"
      variable = "aws:SecureTransport"
      values   = ["false"]
    }
  }

  statement {
    sid       = "RequireConditionalWrites"
    effect    = "Deny"
    actions   = ["s3:PutObject"]
    resources = ["${each.value}/${var.prefix}*"]

    principals {
      type        = "*"
      identifiers = ["*"]
    }

    condition {
      test     = "Null"
      variable = "s3:if-none-match"
      values   = ["true"]
    }

    # The parts of a multipart upload cannot carry the header; its last request must.
    condition {
      test     = "Bool"
      variable = "s3:ObjectCreationOperation"
      values   = ["true"]
    }
  }

  # Lambda reads a zip as whoever deploys it, which may be a role that the provider assumes.
  dynamic "statement" {
    for_each = length(var.reader_arns) > 0 ? [var.reader_arns] : []

    content {
      sid       = "OthersReadZips"
      actions   = ["s3:GetObject", "s3:GetObjectVersion"]
      resources = ["${each.value}/${var.prefix}*/*.zip"]

      principals {
        type        = "AWS"
        identifiers = statement.value
      }
    }
  }

  # A delete followed by a write would replace an object just as well.
  statement {
    sid       = "OnlyPruneDeletes"
    effect    = "Deny"
    actions   = ["s3:DeleteObject", "s3:DeleteObjectVersion"]
    resources = ["${each.value}/${var.prefix}*"]

    principals {
      type        = "*"
      identifiers = ["*"]
    }

    condition {
      test     = "ArnNotEquals"
      variable = "aws:PrincipalArn"
      values   = concat([aws_iam_role.this["prune"].arn], var.administrator_arns)
    }
  }
}
