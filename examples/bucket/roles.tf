# Three roles for GitHub Actions, with what lambdaseal and Terraform's state need.
# What Terraform needs for your resources comes from var.extra_policy_arns.

data "aws_caller_identity" "this" {}

data "aws_partition" "this" {}

locals {
  issuer = var.oidc_issuer
  branch = "ref:refs/heads/${var.branch}"

  # In China, lambdaseal asks for the second audience, and a credentials step may ask for either.
  audiences = concat(["sts.amazonaws.com"], data.aws_partition.this.partition == "aws-cn" ? ["sts.amazonaws.com.cn"] : [])

  # Older repositories are OWNER/NAME in their tokens, and newer ones OWNER@ID/NAME@ID.
  repositories = strcontains(var.repository, "@") ? [var.repository] : [
    var.repository,
    "${replace(var.repository, "/", "@*/")}@*",
  ]

  # A pull request runs code that nobody has reviewed yet, so it may only plan.
  runs_of = {
    plan = concat(
      [local.branch, "pull_request", "ref:refs/heads/gh-readonly-queue/${var.branch}/*"],
      [for name in var.promotes_to : "environment:${replace(name, ":", "%3A")}"],
    )
    apply = concat(
      var.apply_without_environment ? [local.branch] : [],
      [for name in var.environments : "environment:${replace(name, ":", "%3A")}"],
    )
    prune = [local.branch]
  }

  subjects = {
    for role, runs in local.runs_of : role => [
      for pair in setproduct(local.repositories, runs) : "repo:${pair[0]}:${pair[1]}"
    ]
  }

  in_account = "*:${data.aws_caller_identity.this.account_id}"
  functions  = "arn:${data.aws_partition.this.partition}:lambda:${local.in_account}:function:*"
  versions   = "${local.functions}:*"
  layers     = "arn:${data.aws_partition.this.partition}:lambda:${local.in_account}:layer:*"
  images     = "arn:${data.aws_partition.this.partition}:ecr:${local.in_account}:repository/*"

  zips    = [for arn in values(local.buckets) : "${arn}/${var.prefix}*/*.zip"]
  records = "${local.objects}_plans/*"
  salts   = "${local.objects}_salt/*"
  history = "${local.objects}_history/*"
  runs    = "${local.objects}_runs/*"

  read = [
    { Effect = "Allow", Action = ["s3:ListBucket"], Resource = values(local.buckets) },
    { Effect = "Allow", Action = ["s3:GetObject"], Resource = [for arn in values(local.buckets) : "${arn}/${var.prefix}*"] },
  ]

  review = concat(local.read, [
    { Effect = "Allow", Action = ["s3:GetObjectVersion"], Resource = local.zips },
    { Effect = "Allow", Action = ["s3:PutObject"], Resource = concat(local.zips, [local.records, local.salts]) },
    { Effect = "Allow", Action = ["lambda:GetFunctionConfiguration", "lambda:GetAlias"], Resource = [local.functions] },
    { Effect = "Allow", Action = ["ecr:BatchGetImage"], Resource = [local.images] },
  ])

  statements = {
    plan = concat(local.review, [
      { Effect = "Deny", Action = ["s3:PutObject"], Resource = [local.history, local.runs] },
    ])
    apply = concat(local.review, [
      { Effect = "Allow", Action = ["s3:PutObject"], Resource = [local.history, local.runs] },
      { Effect = "Allow", Action = ["lambda:GetFunction", "lambda:UpdateFunctionCode"], Resource = [local.functions] },
      { Effect = "Allow", Action = ["lambda:UpdateAlias", "lambda:GetProvisionedConcurrencyConfig"], Resource = [local.functions] },
      { Effect = "Allow", Action = ["lambda:InvokeFunction"], Resource = [local.versions] },
      { Effect = "Allow", Action = ["cloudwatch:DescribeAlarms", "cloudwatch:GetMetricData"], Resource = ["*"] },
    ])
    prune = concat(local.read, [
      { Effect = "Allow", Action = ["s3:DeleteObject"], Resource = concat(local.zips, [local.records, local.runs]) },
      { Effect = "Allow", Action = ["lambda:ListFunctions", "lambda:ListVersionsByFunction", "lambda:ListEventSourceMappings"], Resource = ["*"] },
      { Effect = "Allow", Action = ["lambda:ListAliases", "lambda:ListProvisionedConcurrencyConfigs", "lambda:GetPolicy"], Resource = [local.functions] },
      { Effect = "Allow", Action = ["lambda:DeleteFunction"], Resource = [local.versions] },
      { Effect = "Allow", Action = ["lambda:GetLayerVersion"], Resource = [local.layers] },
    ])
  }

  kms_actions = {
    plan  = ["kms:Decrypt", "kms:GenerateDataKey"]
    apply = ["kms:Decrypt", "kms:GenerateDataKey"]
    prune = ["kms:Decrypt"]
  }

  attachments = merge([
    for role, arns in var.extra_policy_arns : { for arn in arns : "${role} ${arn}" => { role = role, arn = arn } }
  ]...)
}

resource "aws_iam_openid_connect_provider" "github" {
  count = var.create_oidc_provider ? 1 : 0

  url            = "https://${local.issuer}"
  client_id_list = local.audiences
}

resource "aws_iam_role" "this" {
  for_each   = local.subjects
  depends_on = [aws_iam_openid_connect_provider.github]

  name = "${var.role_prefix}${each.key}"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect = "Allow"
      Action = "sts:AssumeRoleWithWebIdentity"
      Principal = {
        Federated = "arn:${data.aws_partition.this.partition}:iam::${data.aws_caller_identity.this.account_id}:oidc-provider/${local.issuer}"
      }
      Condition = {
        StringEquals = { "${local.issuer}:aud" = local.audiences }
        StringLike   = { "${local.issuer}:sub" = each.value }
      }
    }]
  })
}

resource "aws_iam_role_policy" "lambdaseal" {
  for_each = local.subjects

  name = "lambdaseal"
  role = aws_iam_role.this[each.key].id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      for statement in concat(
        local.statements[each.key],
        local.state_statements[each.key],
        [{ Effect = "Allow", Action = local.kms_actions[each.key], Resource = compact([var.kms_key_arn]) }],
      ) : statement if length(statement.Resource) > 0
    ]
  })
}

resource "aws_iam_role_policy_attachment" "extra" {
  for_each = local.attachments

  role       = aws_iam_role.this[each.value.role].id
  policy_arn = startswith(each.value.arn, "arn:") ? each.value.arn : "arn:${data.aws_partition.this.partition}:iam::aws:policy/${each.value.arn}"
}
