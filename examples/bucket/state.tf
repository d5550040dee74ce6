# The roles' rights over Terraform's state.
# A role's inline policies may total 10,240 characters, which is about a dozen stacks. So the keys
# are spread over managed policies, which hold 6,144 characters each.

locals {
  s3 = "arn:${data.aws_partition.this.partition}:s3:::"

  state_buckets = distinct([for backend in var.state : "${local.s3}${backend.bucket}"])
  lock_tables = distinct([
    for backend in var.state : "arn:${data.aws_partition.this.partition}:dynamodb:${local.in_account}:table/${backend.dynamodb_table}"
    if backend.dynamodb_table != null
  ])
  states = distinct(flatten([
    for backend in var.state : [
      "${local.s3}${backend.bucket}/${backend.key}",
      "${local.s3}${backend.bucket}/${backend.workspace_key_prefix}/*/${backend.key}",
    ]
  ]))

  read_state = [
    { Effect = "Allow", Action = ["s3:ListBucket"], Resource = local.state_buckets },
    { Effect = "Allow", Action = ["dynamodb:DescribeTable", "dynamodb:GetItem"], Resource = local.lock_tables },
  ]

  # A plan takes no lock, so it writes nothing, whatever other policies the role is given.
  # Where the state shares the artifacts' bucket, only the state's own keys can be denied.
  closed_to_plans = concat(
    [for bucket in local.state_buckets : "${bucket}/*" if bucket != "${local.s3}${var.bucket}"],
    flatten([for state in local.states : [state, "${state}.tflock"] if startswith(state, "${local.s3}${var.bucket}/")]),
  )

  state_statements = {
    plan = concat(local.read_state, [
      { Effect = "Deny", Action = ["s3:PutObject", "s3:DeleteObject"], Resource = local.closed_to_plans },
    ])
    apply = concat(local.read_state, [
      { Effect = "Allow", Action = ["dynamodb:PutItem", "dynamodb:DeleteItem"], Resource = local.lock_tables },
    ])
    prune = local.read_state
  }

  # Each state is named twice, once with `.tflock`. 300 characters are left for the rest of a policy.
  longest_state = max(1, [for state in local.states : length(state)]...)
  state_groups  = chunklist(local.states, floor((6144 - 300) / (2 * local.longest_state + 13)))

  state_actions = {
    read  = { state = ["s3:GetObject"], lock = ["s3:GetObject"] }
    write = { state = ["s3:GetObject", "s3:PutObject"], lock = ["s3:GetObject", "s3:PutObject", "s3:DeleteObject"] }
  }
  state_access = { plan = "read", apply = "write", prune = "read" }

  state_policies = merge([
    for access, actions in local.state_actions : {
      for index, states in local.state_groups : "${access}-state-${index + 1}" => [
        { Effect = "Allow", Action = actions.state, Resource = states },
        { Effect = "Allow", Action = actions.lock, Resource = [for state in states : "${state}.tflock"] },
      ]
    }
  ]...)

  state_attachments = merge([
    for role, access in local.state_access : {
      for index, states in local.state_groups : "${role} ${index + 1}" => { role = role, policy = "${access}-state-${index + 1}" }
    }
  ]...)
}

resource "aws_iam_policy" "state" {
  for_each = local.state_policies

  name   = "${var.role_prefix}${each.key}"
  policy = jsonencode({ Version = "2012-10-17", Statement = each.value })
}

resource "aws_iam_role_policy_attachment" "state" {
  for_each = local.state_attachments

  role       = aws_iam_role.this[each.value.role].id
  policy_arn = aws_iam_policy.state[each.value.policy].arn

  lifecycle {
    precondition {
      condition     = length(local.state_groups) + length(var.extra_policy_arns[each.value.role]) <= var.policies_per_role
      error_message = "The states need more policies than a role may have. Name several states with one key, such as \"envs/*.tfstate\", or raise IAM's quota and policies_per_role."
    }
  }
}
