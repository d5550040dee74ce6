//! Inventories as a CycloneDX 1.6 document. It has no date, so the same code gives the same text.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Dependency, InventoriedCode};
use crate::digest::Sha256;

/// The property that says what could not be known of a component.
const UNKNOWN: &str = "lambdaseal:unknown";
const UNCONFIRMED: &str = "lambdaseal:unconfirmed";

/// The document for one zip.
pub fn of_zip(code: &InventoriedCode) -> Value {
    document(
        application(code),
        std::slice::from_ref(code),
        Vec::new(),
        Vec::new(),
    )
}

/// The document for a stack. A package is listed once, and each function or layer depends on its own.
pub fn of_stack(name: &str, all: &[InventoriedCode]) -> Value {
    let own = format!("stack:{name}");
    let parts: Vec<String> = all.iter().map(code_reference).collect();
    document(
        json!({"type": "application", "bom-ref": own, "name": name}),
        all,
        all.iter().map(application).collect(),
        vec![json!({"ref": own, "dependsOn": parts})],
    )
}

fn document(
    subject: Value,
    all: &[InventoriedCode],
    mut components: Vec<Value>,
    mut graph: Vec<Value>,
) -> Value {
    let mut distinct = BTreeSet::new();
    let mut unknown = Vec::new();
    for code in all {
        let dependencies = &code.inventory.dependencies;
        distinct.extend(dependencies);
        // In CycloneDX an empty list means "none", and no entry means "unknown".
        if !dependencies.is_empty() {
            let references: Vec<String> = dependencies.iter().map(package_reference).collect();
            graph.push(json!({"ref": code_reference(code), "dependsOn": references}));
        }
        if !code.inventory.doubts().is_empty() {
            unknown.push(code_reference(code));
        }
    }
    components.extend(distinct.into_iter().map(library));
    let tool =
        json!({"type": "application", "name": "lambdaseal", "version": env!("CARGO_PKG_VERSION")});
    let mut document = json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"component": subject, "tools": {"components": [tool]}},
        "components": components,
        "dependencies": graph,
    });
    if !unknown.is_empty() {
        document["compositions"] = json!([{"aggregate": "unknown", "dependencies": unknown}]);
    }
    document["serialNumber"] = json!(serial_number(&document));
    document
}

fn application(code: &InventoriedCode) -> Value {
    let mut component =
        json!({"type": "application", "bom-ref": code_reference(code), "name": code.name});
    if let Some(sha256) = code.sha256 {
        component["hashes"] = json!([{"alg": "SHA-256", "content": sha256}]);
    }
    let doubts = code.inventory.doubts().into_iter();
    let mut properties: Vec<Value> = doubts.map(|doubt| property(UNKNOWN, &doubt)).collect();
    if code.is_unconfirmed {
        properties.push(property(
            UNCONFIRMED,
            "It is from an apply that did not finish.",
        ));
    }
    if !properties.is_empty() {
        component["properties"] = json!(properties);
    }
    component
}

fn library(dependency: &Dependency) -> Value {
    let (group, name) = dependency.group_and_name();
    let mut component =
        json!({"type": "library", "bom-ref": package_reference(dependency), "name": name});
    let purl = dependency.purl();
    let optional = [
        ("group", group),
        ("version", dependency.version.as_deref()),
        ("purl", purl.as_deref()),
    ];
    for (key, value) in optional {
        if let Some(value) = value {
            component[key] = json!(value);
        }
    }
    if let Some(part) = dependency.unknown_part() {
        component["properties"] = json!([property(UNKNOWN, part)]);
    }
    component
}

fn property(name: &str, value: &str) -> Value {
    json!({"name": name, "value": value})
}

/// After an apply that did not finish, one name may have two zips.
fn code_reference(code: &InventoriedCode) -> String {
    match code.sha256 {
        Some(sha256) => format!("code:{}/{sha256}", code.name),
        None => format!("code:{}", code.name),
    }
}

fn package_reference(dependency: &Dependency) -> String {
    dependency.purl().unwrap_or_else(|| {
        let version = dependency.version.as_deref().unwrap_or("unknown");
        format!(
            "{}:{}@{version}",
            dependency.ecosystem.as_str(),
            dependency.name
        )
    })
}

/// A UUID of version 8, which is the one for values made from a hash.
fn serial_number(document: &Value) -> String {
    let hex = Sha256::of(document.to_string()).to_string();
    let [a, b, c, d, e] = [0..8, 8..12, 13..16, 17..20, 20..32].map(|digits| &hex[digits]);
    format!("urn:uuid:{a}-{b}-8{c}-8{d}-{e}")
}
