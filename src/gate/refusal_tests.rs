//! The whole text of every kind of refusal.

use jiff::Timestamp;

use super::action::ObjectAction;
use super::difference::Spot;
use super::{Difference, Fault, Refusal, Unreviewed};
use crate::digest::Sha256;
use crate::name::Name;
use crate::records::record::Salt;

fn differences() -> Vec<Difference> {
    let key = Salt::random().unwrap().text("key");
    let of_code = [Fault::Conflict, Fault::OffPath, Fault::OtherValue]
        .map(|fault| (Spot::Code(name("orders")), fault));
    let of_object = [
        Fault::Conflict,
        Fault::NotReviewed(ObjectAction::Delete),
        Fault::Action {
            reviewed: ObjectAction::Update,
            fresh: ObjectAction::Replace,
        },
        Fault::Missing(ObjectAction::Create),
        Fault::Origin,
        Fault::Provisioners,
        Fault::Unreadable("main.tf has syntax that is not known".into()),
        Fault::Protected,
    ];
    let of_attribute = [
        Fault::Conflict,
        Fault::OffPath,
        Fault::Extra,
        Fault::OtherValue,
        Fault::OtherCode,
        Fault::Unchanged,
        Fault::Variable("size".into()),
        Fault::Expression,
    ];
    let at = |attribute| {
        move |fault| {
            (
                Difference::at(key, "aws_sqs_queue.jobs", attribute, Fault::OffPath).spot,
                fault,
            )
        }
    };
    let all = of_code
        .into_iter()
        .chain(of_object.map(at(None)))
        .chain(of_attribute.map(at(Some("policy"))));
    all.map(|(spot, fault)| Difference { spot, fault })
        .collect()
}

fn name(text: &str) -> Name {
    Name::new(text).unwrap()
}

#[test]
fn each_says_what_is_wrong() {
    let (id, time) = (
        Sha256::of("plan"),
        "2027-01-31T14:00:00Z".parse::<Timestamp>().unwrap(),
    );
    let unreviewed = |why| Refusal::NotReviewed {
        stack: name("prod"),
        why,
    };
    let omissions = differences()
        .into_iter()
        .filter(Difference::is_omission)
        .collect();
    let all = [
        unreviewed(Unreviewed::TokenMissing),
        unreviewed(Unreviewed::DirectPush),
        unreviewed(Unreviewed::NoComment(41)),
        Refusal::ClosedUnmerged(41),
        Refusal::RecordMissing {
            id,
            folder: "s3://artifacts/_plans/".into(),
        },
        Refusal::RecordAltered {
            id,
            place: "s3://artifacts/_plans/ID.json".into(),
        },
        Refusal::Replaced { id, pull: 41 },
        Refusal::Misplaced {
            id,
            reason: "for the stack `dev`, not `prod`".into(),
        },
        Refusal::AlreadyApplied { id, time },
        Refusal::Overtaken {
            id,
            by: None,
            pull: Some(42),
            time,
        },
        Refusal::Outdated(id),
        Refusal::OtherState(name("prod")),
        Refusal::CodeLost {
            name: name("orders"),
            hash: "3f9a1c2".into(),
        },
        Refusal::PlanFailed,
        Refusal::UnknownActions(vec!["`aws_sqs_queue.jobs`: teleport".into()]),
        Refusal::Protected(vec!["aws_dynamodb_table.orders".into()]),
        Refusal::Policy(vec!["The policy `./check` failed with exit code 1.".into()]),
        Refusal::Differs {
            id,
            differences: differences(),
            variables: vec!["size".into()],
        },
        Refusal::Differs {
            id,
            differences: omissions,
            variables: Vec::new(),
        },
        Refusal::PlaceholderOverLiveCode(vec!["shop-orders".into()]),
        Refusal::LiveCodeChanged("shop-orders".into()),
        Refusal::NotPromoted {
            name: name("orders"),
            source: name("staging"),
        },
    ];
    let texts = all.map(|refusal| refusal.error().to_string());
    insta::assert_snapshot!(texts.join("\n\n"));
}
