# A bucket in each further region, with the same protection. It holds copies of zips and nothing else.
# S3 encrypts it with its own keys, since a KMS key belongs to one region.

resource "aws_s3_bucket" "regional" {
  for_each = var.regional_buckets

  region = each.key
  bucket = each.value
}

resource "aws_s3_bucket_public_access_block" "regional" {
  for_each = var.regional_buckets

  region                  = each.key
  bucket                  = aws_s3_bucket.regional[each.key].id
  block_public_acls       = true
  block_public_policy     = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}

resource "aws_s3_bucket_versioning" "regional" {
  for_each = var.regional_buckets

  region = each.key
  bucket = aws_s3_bucket.regional[each.key].id

  versioning_configuration {
    status = "Enabled"
  }
}

resource "aws_s3_bucket_lifecycle_configuration" "regional" {
  for_each = var.regional_buckets

  region = each.key
  bucket = aws_s3_bucket_versioning.regional[each.key].bucket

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

resource "aws_s3_bucket_policy" "regional" {
  for_each = var.regional_buckets

  region = each.key
  bucket = aws_s3_bucket_public_access_block.regional[each.key].bucket
  policy = data.aws_iam_policy_document.bucket[each.key].json
}
