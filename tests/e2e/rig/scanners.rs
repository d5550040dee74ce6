//! Conftest, osv-scanner with made-up advisories, and CycloneDX's validator.

use std::io::Write as _;
use std::path::Path;

use serde_json::json;

use super::tools::installed;
use crate::support::sandbox::Sandbox;

const VALIDATE: &str = "
import sys
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
validator = JsonStrictValidator(SchemaVersion.V1_6)
assert validator.validate_str('{}') is not None
for path in sys.argv[1:]:
    error = validator.validate_str(open(path).read())
    assert error is None, (path, error)
";

/// A `PATH` that has Conftest and osv-scanner before the usual tools.
pub fn path() -> String {
    format!(
        "{}:{}",
        installed("scanners/bin").display(),
        super::sandbox().env["PATH"]
    )
}

/// Checks files against the schema of CycloneDX 1.6.
#[track_caller]
pub fn validate(sandbox: &Sandbox, files: &[&str]) {
    let python = installed("cyclonedx/bin/python");
    sandbox.tool(
        python.to_str().unwrap(),
        &[&["-c", VALIDATE], files].concat(),
    );
}

/// Writes an offline database, and returns the variable that leads to it. Each ecosystem gets the
/// advisory `TEST-ECOSYSTEM`, for one package from one version on.
pub fn database(folder: &Path, advisories: &[[&str; 3]]) -> (String, String) {
    for [ecosystem, name, version] in advisories {
        let id = format!("TEST-{ecosystem}");
        let affected = json!({
            "package": {"ecosystem": ecosystem, "name": name},
            "ranges": [{"type": "ECOSYSTEM", "events": [{"introduced": version}]}],
        });
        let advisory =
            json!({"id": id, "modified": "2026-01-01T00:00:00Z", "affected": [affected]});
        let dir = folder.join("osv-scanner").join(ecosystem);
        std::fs::create_dir_all(&dir).unwrap();
        let mut zip = zip::ZipWriter::new(std::fs::File::create(dir.join("all.zip")).unwrap());
        zip.start_file(
            format!("{id}.json"),
            zip::write::SimpleFileOptions::default(),
        )
        .unwrap();
        zip.write_all(advisory.to_string().as_bytes()).unwrap();
        zip.finish().unwrap();
    }
    (
        "OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY".into(),
        folder.display().to_string(),
    )
}
