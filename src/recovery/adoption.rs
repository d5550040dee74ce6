//! How an object that is in the cloud and not in state is named, found and imported.
//!
//! To adopt one more type, add a row to [`TABLE`].

use serde_json::Value;
use wildmatch::WildMatch;

use crate::terraform::tool::By;

struct AdoptionRule {
    kind: &'static str,
    /// Its name, from planned attributes: `{name}`, or `{:name}` to add `:name` only if it is set.
    name: &'static str,
    /// The attributes in `name` that refer to other objects.
    parents: &'static [&'static str],
    find: Find,
    id: Id,
}

#[derive(Clone, Copy)]
enum Find {
    /// The name is the import id.
    Import,
    GlobalArn(&'static str),
    RegionalArn(&'static str),
    /// The provider retries the import of an absent queue for half a minute.
    QueueByName,
    /// It has no name, or an import would succeed whether or not it was made.
    OnlyById,
}

/// Whether, and how, the `id` in Terraform's events can be used to import the object.
#[derive(Clone, Copy)]
enum Id {
    Imports,
    Is(&'static str),
    /// A URL that ends with this attribute.
    EndsWith(&'static str),
    Nothing,
}

#[rustfmt::skip]
const TABLE: &[AdoptionRule] = &[
    row("aws_lambda_function",             "{function_name}",                            &[],                     Find::Import,             Id::Imports),
    row("aws_lambda_alias",                "{function_name}/{name}",                     &["function_name"],      Find::Import,             Id::Nothing),
    row("aws_lambda_permission",           "{function_name}{:qualifier}/{statement_id}", &["function_name", "qualifier"], Find::Import,     Id::Is("statement_id")),
    row("aws_lambda_event_source_mapping", "{uuid}",                                     &[],                     Find::OnlyById,           Id::Imports),
    row("aws_iam_role",                    "{name}",                                     &[],                     Find::Import,             Id::Imports),
    row("aws_iam_policy",                  "policy{path}{name}",                         &[],                     Find::GlobalArn("iam"),   Id::Imports),
    row("aws_iam_role_policy",             "{role}:{name}",                              &["role"],               Find::Import,             Id::Imports),
    row("aws_iam_role_policy_attachment",  "{role}/{policy_arn}",                        &["role", "policy_arn"], Find::Import,             Id::Nothing),
    row("aws_cloudwatch_log_group",        "{name}",                                     &[],                     Find::Import,             Id::Imports),
    row("aws_s3_bucket",                   "{bucket}",                                   &[],                     Find::Import,             Id::Imports),
    row("aws_s3_bucket_notification",      "{bucket}",                                   &["bucket"],             Find::OnlyById,           Id::Imports),
    row("aws_sqs_queue",                   "{name}",                                     &[],                     Find::QueueByName,        Id::EndsWith("name")),
    row("aws_sns_topic",                   "{name}",                                     &[],                     Find::RegionalArn("sns"), Id::Imports),
    row("aws_dynamodb_table",              "{name}",                                     &[],                     Find::Import,             Id::Imports),
];

/// Types that exist only in state, or whose create overwrites: making one again does no harm.
const REPEATABLE: &[&str] = &[
    "terraform_data",
    "null_resource",
    "archive_file",
    "local_*",
    "random_*",
    "time_*",
    "tls_*",
    "aws_lambda_function_event_invoke_config",
    // One more version is published. An imported one would be replaced in any case.
    "aws_lambda_layer_version",
    "aws_s3_bucket_*",
    "aws_s3_object",
    "aws_sns_topic_policy",
    "aws_sqs_queue_*",
];

const fn row(
    kind: &'static str,
    name: &'static str,
    parents: &'static [&'static str],
    find: Find,
    id: Id,
) -> AdoptionRule {
    AdoptionRule {
        kind,
        name,
        parents,
        find,
        id,
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ImportIdentity {
    Named {
        by: By,
        /// The names of the objects that it belongs to.
        parents: Vec<String>,
    },
    /// It belongs to an object whose name is not known yet.
    AwaitsParent,
    /// Its type is not in [`TABLE`]. This is the id in the journal, which may or may not import it.
    Guess(String),
    /// Its name is generated, or nothing is known of its type.
    Nameless,
}

pub fn is_repeatable(kind: &str) -> bool {
    REPEATABLE
        .iter()
        .any(|pattern| WildMatch::new(pattern).matches(kind))
}

/// Names the object that a create makes, from its planned values and any id in the journal.
pub fn identify(
    kind: &str,
    after: &Value,
    unknown: &Value,
    journalled: Option<&str>,
) -> ImportIdentity {
    let Some(row) = TABLE.iter().find(|row| row.kind == kind) else {
        return match journalled {
            Some(id) if !is_repeatable(kind) => ImportIdentity::Guess(id.to_owned()),
            _ => ImportIdentity::Nameless,
        };
    };
    let named = |by| {
        let parents = row.parents.iter().filter_map(|name| after[name].as_str());
        let parents = parents.map(str::to_owned).collect();
        ImportIdentity::Named { by, parents }
    };
    if let (Id::Imports, Some(id)) = (row.id, journalled) {
        return named(By::ImportId(id.to_owned()));
    }
    if matches!(row.find, Find::OnlyById) {
        return ImportIdentity::Nameless;
    }
    let value = |attribute: &str| match (row.id, journalled) {
        (Id::Is(name), Some(id)) if name == attribute => Some(id),
        (Id::EndsWith(name), Some(id)) if name == attribute => id.rsplit('/').next(),
        _ if unknown[attribute] == true => None,
        _ => Some(after[attribute].as_str().unwrap_or_default()),
    };
    if row.parents.iter().any(|name| value(name).is_none()) {
        return ImportIdentity::AwaitsParent;
    }
    let Some(name) = fill(row.name, value) else {
        return ImportIdentity::Nameless;
    };
    let arn = |service, regional, resource| By::Arn {
        service,
        regional,
        resource,
    };
    named(match row.find {
        Find::GlobalArn(service) => arn(service, false, name),
        Find::RegionalArn(service) => arn(service, true, name),
        Find::QueueByName => By::QueueName(name),
        Find::Import | Find::OnlyById => By::ImportId(name),
    })
}

fn fill<'a>(template: &str, value: impl Fn(&str) -> Option<&'a str>) -> Option<String> {
    let mut pieces = template.split('{');
    let mut name = pieces.next()?.to_owned();
    for piece in pieces {
        let (attribute, rest) = piece.split_once('}')?;
        match (
            attribute.strip_prefix(':'),
            value(attribute.trim_start_matches(':'))?,
        ) {
            (Some(_), "") => {}
            (None, "") => return None,
            (Some(_), text) => name.extend([":", text]),
            (None, text) if attribute == "function_name" => name.push_str(function_name(text)),
            (None, text) => name.push_str(text),
        }
        name.push_str(rest);
    }
    Some(name)
}

/// A function may be given by its ARN, and is imported by its name.
fn function_name(text: &str) -> &str {
    text.split_once(":function:").map_or(text, |(_, name)| name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// In `planned`, `true` stands for a value that is not known yet.
    fn identity(kind: &str, planned: Value, journalled: Option<&str>) -> String {
        match identify(kind, &planned, &planned, journalled) {
            ImportIdentity::Named {
                by: By::ImportId(id),
                ..
            } => id,
            ImportIdentity::Named { by, .. } => format!("{by:?}"),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn names_follow_the_providers_import_ids() {
        let arn = "arn:aws:lambda:us-east-1:1:function:f";
        let permission = |qualifier: Value| json!({"function_name": arn, "qualifier": qualifier, "statement_id": "s"});
        for (kind, planned, expected) in [
            (
                "aws_lambda_permission",
                permission(json!("live")),
                "f:live/s",
            ),
            ("aws_lambda_permission", permission(Value::Null), "f/s"),
            (
                "aws_lambda_alias",
                json!({"function_name": arn, "name": "live"}),
                "f/live",
            ),
            (
                "aws_iam_role_policy",
                json!({"role": "r", "name": "p"}),
                "r:p",
            ),
            ("aws_s3_bucket", json!({"bucket": "b"}), "b"),
            ("aws_sqs_queue", json!({"name": "q"}), "QueueName(\"q\")"),
            (
                "aws_iam_role_policy",
                json!({"role": true, "name": "p"}),
                "AwaitsParent",
            ),
            (
                "aws_iam_role",
                json!({"name": true, "name_prefix": "r"}),
                "Nameless",
            ),
            (
                "aws_s3_bucket_notification",
                json!({"bucket": "b"}),
                "Nameless",
            ),
            ("aws_vpc", json!({}), "Nameless"),
        ] {
            assert_eq!(identity(kind, planned, None), expected);
        }
    }

    #[test]
    fn a_journalled_id_stands_in_for_a_generated_name() {
        let generated = json!({"function_name": "f", "statement_id": true, "name": true});
        for (kind, expected) in [
            ("aws_lambda_permission", "f/x"),
            ("aws_iam_role", "x"),
            ("aws_sqs_queue", "QueueName(\"x\")"),
            ("aws_lambda_event_source_mapping", "x"),
            ("aws_s3_bucket_notification", "x"),
            ("aws_vpc", "Guess(\"x\")"),
            ("terraform_data", "Nameless"),
        ] {
            assert_eq!(identity(kind, generated.clone(), Some("x")), expected);
        }
    }
}
