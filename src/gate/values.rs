//! Compares the values that one object ends with to those that were reviewed.
//!
//! A known value must be equal. An unknown one may have become anything, if what it is made from is
//! the same: `"${aws_sqs_queue.a.arn}/*"` passes with any ARN, and not once it has been edited.

use std::collections::{BTreeMap, BTreeSet};

use super::code::{CodeMask, Masked};
use super::difference::Fault;
use super::path::{ObjectPath, Paths};
use super::stack::{StackFacts, Unknown};
use crate::error::Result;
use crate::records::record::planned::{Attribute, PlannedObject, is_blank};
use crate::records::record::{
    Digest, Input, InputReader, PROVISIONER, RecordedChange, RecordedValue, Salt,
};
use crate::terraform::plan::Action;

pub(super) struct ValueChecker<'a> {
    pub inputs: InputReader<'a>,
    pub old_code: CodeMask<'a>,
    pub new_code: CodeMask<'a>,
    pub paths: &'a Paths<'a>,
    pub stack: &'a StackFacts,
    pub salt: &'a Salt,
}

/// The result of checking one object of the plan.
#[derive(Default)]
pub(super) struct ObjectFinding {
    /// What differs from the review, each with the attribute's name if it is about one.
    pub faults: Vec<(Option<String>, Fault)>,
    /// The values that were unknown at review, each with whether the plan changes it.
    pub unknowns: Vec<(Unknown, bool)>,
}

/// The value that each attribute must end with. `None` means that no review has the attribute, and
/// `Some(None)` that it must end null or empty.
type Ends<'a> = BTreeMap<&'a str, Option<Option<&'a RecordedValue>>>;

impl<'a> ValueChecker<'a> {
    /// Checks the attributes and provisioners of an object. Also tells whether its change follows
    /// from others: from new code, or from a value that is worked out again.
    pub fn check(
        &self,
        key: Digest,
        planned: &PlannedObject<'_>,
        path: &ObjectPath<'a>,
        follow_ups: &[&'a RecordedChange],
    ) -> Result<(ObjectFinding, bool)> {
        let (mut ends, mut follows, mut sends_code) = (Ends::new(), false, false);
        if planned.remains() && !path.is_gone {
            ends.extend(path.attributes.keys().map(|name| (*name, path.end(name))));
            if planned.action == Action::Create {
                for (name, value) in &path.kept {
                    ends.entry(name).or_insert(Some(Some(value)));
                }
            }
            for (name, attribute) in planned
                .attributes
                .iter()
                .filter(|(_, value)| value.changes())
            {
                let is_cleared = is_blank(&attribute.before) && attribute.ends_empty();
                if ends.contains_key(name.as_str()) || (is_cleared && planned.action.creates()) {
                    continue;
                }
                if self.is_new_code(planned, attribute) {
                    sends_code = true;
                    continue;
                }
                let follow_up = self.follow_up(key, name, attribute, follow_ups);
                follows |= follow_up.is_some();
                ends.insert(name, follow_up.map(Some).or(path.end(name)));
            }
        }
        let followed = follow_ups.iter().rfind(|change| change.runs_provisioners());
        let provisioners = match followed {
            Some(change) if path.authors.is_empty() => change.provisioners.as_ref(),
            _ => path
                .provisioners
                .or(followed.and_then(|change| change.provisioners.as_ref())),
        };
        let finding = self.check_ends(key, planned, &ends, provisioners, sends_code)?;
        Ok((finding, follows || sends_code))
    }

    /// Checks an object against a change that lists all of it.
    pub fn check_listed(
        &self,
        key: Digest,
        planned: &PlannedObject<'_>,
        change: &RecordedChange,
    ) -> Result<ObjectFinding> {
        let listed = change.attributes.iter();
        let mut ends: Ends = listed
            .map(|(name, edit)| (&**name, Some(edit.to.as_ref())))
            .collect();
        for name in planned.attributes.keys() {
            ends.entry(name).or_insert(Some(None));
        }
        self.check_ends(key, planned, &ends, change.provisioners.as_ref(), false)
    }

    /// An attribute's planned value with its code masked. None if it names no code.
    pub fn masked_after(
        &self,
        planned: &PlannedObject<'_>,
        attribute: &Attribute,
    ) -> Option<Masked<'a>> {
        let object = planned
            .resource
            .map_or("", |resource| resource.change.after.text());
        self.new_code.mask(attribute.after().value, object)
    }

    /// An attribute's present value with its code masked. None if it names no code.
    pub fn masked_before(
        &self,
        planned: &PlannedObject<'_>,
        attribute: &Attribute,
    ) -> Option<Masked<'a>> {
        let object = planned
            .resource
            .map_or("", |resource| resource.change.before.text());
        self.old_code.mask(&attribute.before, object)
    }

    fn check_ends(
        &self,
        key: Digest,
        planned: &PlannedObject<'_>,
        ends: &Ends<'_>,
        provisioners: Option<&Input>,
        sends_code: bool,
    ) -> Result<ObjectFinding> {
        let unset = Attribute::default();
        let attribute = |name: &str| planned.attributes.get(name).unwrap_or(&unset);
        let needs_input = |name: &&str| match ends[name].flatten() {
            Some(end) if end.is_computed() => attribute(name).changes(),
            Some(end) => !end.shape.is_known() || end.from_state,
            None => !attribute(name).after().is_known(),
        };
        let names: Vec<&str> = ends.keys().copied().filter(needs_input).collect();
        let inputs = self.inputs.inputs(planned, &names)?;
        let mut finding = ObjectFinding::default();
        for (&name, &end) in ends {
            let (attribute, input) = (attribute(name), inputs.get(name));
            let is_computed = attribute.after().is_wholly_unknown() && input.is_none();
            let faults = match end {
                Some(end) => self.end_faults(planned, attribute, end, input),
                None if is_computed && sends_code => Vec::new(),
                None => vec![Fault::Extra],
            };
            finding.faults.extend(
                faults
                    .into_iter()
                    .map(|fault| (Some(name.to_owned()), fault)),
            );
            let fresh_input = if attribute.after().is_known() {
                None
            } else {
                input
            };
            if let Some(input) = end
                .flatten()
                .and_then(RecordedValue::unknown_input)
                .or(fresh_input)
            {
                let (attribute_name, input) = (name.to_owned(), input.clone());
                let unknown = Unknown {
                    key,
                    attribute: attribute_name,
                    input,
                    before: self.salt.value(&attribute.before),
                };
                finding.unknowns.push((unknown, attribute.changes()));
            }
        }
        if planned.runs_provisioners() {
            let faults = self.input_faults(
                planned,
                provisioners,
                inputs.get(PROVISIONER),
                Fault::Provisioners,
            );
            let name =
                |fault: &Fault| matches!(fault, Fault::Variable(_)).then(|| PROVISIONER.to_owned());
            finding
                .faults
                .extend(faults.into_iter().map(|fault| (name(&fault), fault)));
        }
        Ok(finding)
    }

    fn end_faults(
        &self,
        planned: &PlannedObject<'_>,
        attribute: &Attribute,
        end: Option<&RecordedValue>,
        input: Option<&Input>,
    ) -> Vec<Fault> {
        let (after, stays) = (attribute.after(), !attribute.changes());
        let mismatch = || {
            vec![if stays {
                Fault::Unchanged
            } else {
                Fault::OtherValue
            }]
        };
        let Some(end) = end else {
            let is_unset = attribute.ends_empty() || (stays && is_blank(&attribute.before));
            // The state's empty value may be one that the provider chooses for each new object.
            let is_chosen = planned.action.creates()
                && after.is_wholly_unknown()
                && input.is_none()
                && self.inputs.has_source();
            return if is_unset || is_chosen {
                Vec::new()
            } else {
                mismatch()
            };
        };
        let masked = self.masked_after(planned, attribute);
        let masked =
            masked.filter(|masked| end.shape.admits(after.with_value(&masked.value), self.salt));
        let has_shape = end.shape.admits(after, self.salt)
            || masked
                .as_ref()
                .is_some_and(|masked| self.is_reviewed(masked));
        if !has_shape && masked.is_some() && !stays {
            return vec![Fault::OtherCode];
        }
        if (has_shape && end.shape.is_known()) || (stays && end.is_computed()) {
            return Vec::new();
        }
        // The state has what the provider chose last time, and it may choose otherwise.
        let is_left_to_provider = end.input.is_none() && self.inputs.has_source();
        if !has_shape && !(end.from_state && (is_left_to_provider || !after.is_known())) {
            return mismatch();
        }
        self.input_faults(planned, end.input.as_deref(), input, Fault::Expression)
    }

    /// Lists how a value's inputs differ from the reviewed ones. `edited` is the fault to give if
    /// no variable explains a difference.
    fn input_faults(
        &self,
        planned: &PlannedObject<'_>,
        reviewed: Option<&Input>,
        fresh: Option<&Input>,
        edited: Fault,
    ) -> Vec<Fault> {
        let variables = reviewed.iter().flat_map(|input| &input.variables);
        let changed =
            variables.filter(|(name, digest)| self.inputs.variable(planned, name) != **digest);
        let changed: BTreeSet<&String> = changed.map(|(name, _)| name).collect();
        let has_same_digest = reviewed.map(|input| input.digest) == fresh.map(|input| input.digest);
        let is_same = match reviewed {
            // The JSON stops listing a dynamic block once it is known.
            Some(input) if input.from_json => {
                changed.is_empty() && (has_same_digest || edited == Fault::Expression)
            }
            Some(_) if !self.inputs.has_source() => {
                let reason = "the plan came as JSON; give the saved plan file, as the review had";
                return vec![Fault::Unreadable(reason.into())];
            }
            _ => has_same_digest,
        };
        match fresh.and_then(|input| input.doubt.clone()) {
            _ if is_same => Vec::new(),
            Some(doubt) => vec![Fault::Unreadable(doubt)],
            None if changed.is_empty() => vec![edited],
            None => changed.into_iter().cloned().map(Fault::Variable).collect(),
        }
    }

    /// Whether an attribute changes only in the code that it names, and that code may be deployed.
    fn is_new_code(&self, planned: &PlannedObject<'_>, attribute: &Attribute) -> bool {
        let after = self.masked_after(planned, attribute);
        let both = after.zip(self.masked_before(planned, attribute));
        attribute.after().is_known()
            && both.is_some_and(|(after, before)| {
                after.value == before.value && self.is_reviewed(&after)
            })
    }

    /// Whether each zip that a value names is where its path ends, or is the one that runs.
    fn is_reviewed(&self, masked: &Masked<'_>) -> bool {
        self.paths.accepts_merged_code
            || masked
                .code
                .iter()
                .all(|(name, sha256)| match self.paths.code.get(name) {
                    Some(path) => path.end().sha256 == *sha256,
                    None => {
                        matches!(self.stack.running(name), [only] if only.code.sha256 == *sha256)
                    }
                })
    }

    /// The unknown value that an attribute may be given again, if it still has the last such result.
    fn follow_up(
        &self,
        key: Digest,
        name: &str,
        attribute: &Attribute,
        follow_ups: &[&'a RecordedChange],
    ) -> Option<&'a RecordedValue> {
        let values = follow_ups.iter().rev();
        let mut values = values.filter_map(|change| change.attributes.get(name)?.to.as_ref());
        values.find(|value| {
            let is_result = |input| {
                self.stack
                    .is_result((key, name), input, &attribute.before, self.salt)
            };
            value.unknown_input().is_none_or(is_result)
        })
    }
}
