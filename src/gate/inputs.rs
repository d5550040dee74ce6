//! Compares what a plan does not show: provisioners, and the inputs of unknown values.

use std::collections::BTreeMap;

use super::difference::Fault;
use crate::error::Result;
use crate::records::record::planned::{Planned, VALUE, is_entry};
use crate::records::record::{Change, Digest, Hidden, Input, InputReader, PROVISIONER};

/// `had_source` says whether the reviewed plan came with its configuration.
pub fn faults(
    reader: &InputReader<'_>,
    fresh: &Planned<'_>,
    reviewed: &Change,
    had_source: bool,
) -> Result<Vec<Fault>> {
    let Some(old) = &reviewed.inputs else {
        return listed(reader, fresh, reviewed, had_source);
    };
    match reader.evaluated(fresh, reviewed)? {
        Some(new) => Ok(evaluated(reader, fresh, reviewed, old, &new)),
        None if old.is_empty() => listed(reader, fresh, reviewed, had_source),
        None => {
            let reason = "the plan came as JSON; give the saved plan file, as the review had";
            Ok(vec![Fault::Unreadable(reason.into())])
        }
    }
}

fn evaluated(
    reader: &InputReader<'_>,
    fresh: &Planned<'_>,
    reviewed: &Change,
    old: &BTreeMap<String, Input>,
    new: &BTreeMap<String, Input>,
) -> Vec<Fault> {
    let provisioners = fresh.runs_provisioners().then_some(PROVISIONER);
    let mut faults = Vec::new();
    for name in reviewed.unknown_names().chain(provisioners) {
        let (old, new) = (old.get(name), new.get(name));
        if old.map(|input| &input.digest) == new.map(|input| &input.digest) {
            continue;
        }
        // An output's keys are digests, which tell a reader nothing.
        let name = if is_entry(name) { VALUE } else { name };
        let variables = old.into_iter().flat_map(|input| &input.variables);
        let mut causes = changed_variables(reader, fresh, variables, name);
        if let Some(doubt) = new.and_then(|input| input.doubt.clone()) {
            causes = vec![Fault::Unreadable(doubt)];
        } else if causes.is_empty() {
            causes.push(edited(name));
        }
        causes.retain(|fault| !faults.contains(fault));
        faults.extend(causes);
    }
    faults
}

fn listed(
    reader: &InputReader<'_>,
    fresh: &Planned<'_>,
    reviewed: &Change,
    had_source: bool,
) -> Result<Vec<Fault>> {
    let mut faults = Vec::new();
    if fresh.runs_provisioners() && reader.listed_provisioners(fresh)? != reviewed.provisioners {
        faults.push(Fault::Provisioners);
    }
    faults.extend(newly_written(reader, fresh, reviewed, had_source)?);
    let Some(Hidden {
        attributes,
        variables,
        source,
    }) = &reviewed.hidden
    else {
        return Ok(faults);
    };
    let used_by = attributes.join("`, `");
    faults.extend(changed_variables(reader, fresh, variables.iter(), &used_by));
    if let Some(source) = source
        && reader.has_source()
        && !faults.contains(&Fault::Provisioners)
        && reader.listed_text(fresh, attributes)? != *source
    {
        faults.push(edited(&used_by));
    }
    Ok(faults)
}

/// An unknown that was left to the provider admits any value, so nobody may have set it since.
fn newly_written(
    reader: &InputReader<'_>,
    fresh: &Planned<'_>,
    reviewed: &Change,
    had_source: bool,
) -> Result<Vec<Fault>> {
    let mut open: Vec<&str> = reviewed.unknown_names().collect();
    if let Some(hidden) = &reviewed.hidden {
        open.retain(|name| !hidden.attributes.iter().any(|written| written == name));
    }
    if open.is_empty() {
        return Ok(Vec::new());
    }
    let written = reader.listed_attributes(fresh)?;
    // A review of JSON could not see a dynamic block, which only the source has.
    open.retain(|name| {
        written
            .get(*name)
            .is_some_and(|in_json| *in_json || had_source)
    });
    Ok(open.into_iter().map(edited).collect())
}

fn changed_variables<'a>(
    reader: &InputReader<'_>,
    fresh: &Planned<'_>,
    reviewed: impl Iterator<Item = (&'a String, &'a Digest)>,
    used_by: &str,
) -> Vec<Fault> {
    let changed = reviewed.filter(|(name, digest)| reader.variable(fresh, name) != **digest);
    let fault = |(name, _): (&String, _)| Fault::Variable {
        name: name.clone(),
        used_by: used_by.to_owned(),
    };
    changed.map(fault).collect()
}

fn edited(name: &str) -> Fault {
    match name {
        PROVISIONER => Fault::Provisioners,
        _ => Fault::Expression(name.to_owned()),
    }
}
