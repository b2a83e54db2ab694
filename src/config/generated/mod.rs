//! Keeps the manual's table and the committed JSON Schemas equal to the declared keys.

mod schemas;

use schemars::Schema;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::{Value, json};

use self::schemas::{declared, json_schema};
use super::check::join;
use super::schema::Key;

const HEADER: &str = "| Key | Value | Default | Meaning |\n|---|---|---|---|\n";

fn rows(path: &str, parent: &Key) -> String {
    let row = |(name, key): &(String, Key)| {
        let path = join(path, name);
        let default = match &key.default {
            _ if parent.required.contains(name) => "required".to_owned(),
            Some(Value::String(text)) => format!("`{text}`"),
            Some(value) => format!("`{value}`"),
            None => key.derived.clone().unwrap_or_default(),
        };
        format!("| `{path}` | {} | {default} | {} |\n{}", key.expectation(), key.description, rows(&path, key))
    };
    match (&parent.items, &parent.entries) {
        (Some(item), _) => rows(&format!("{path}[]"), item),
        (_, Some(entry)) => rows(&join(path, "NAME"), entry),
        _ => parent.properties.iter().map(row).collect(),
    }
}

/// The table is the last thing on its page.
#[test]
fn the_manual_lists_the_declared_keys() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/configuration.md");
    let page = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let prose = page.split_once(HEADER).unwrap().0;
    let expected = format!("{prose}{HEADER}{}", rows("", &serde_json::from_value(declared().to_value()).unwrap()));
    if std::env::var_os("CASTELLAN_UPDATE_DOCS").is_some() {
        std::fs::write(path, expected).unwrap();
    } else {
        assert!(page == expected, "docs/configuration.md is stale; run this test with CASTELLAN_UPDATE_DOCS=1");
    }
}

/// Only the manual needs them, and the program reads its copy at every start.
fn without_descriptions(mut schema: Schema) -> Value {
    RecursiveTransform(|key: &mut Schema| drop(key.remove("description"))).transform(&mut schema);
    schema.into()
}

#[test]
fn the_committed_schemas_are_current() {
    for (file, schema) in
        [("config.schema.json", json_schema()), ("src/config/declared_keys.json", without_descriptions(declared()))]
    {
        let path = format!("{}/{file}", env!("CARGO_MANIFEST_DIR"));
        let expected = format!("{schema:#}\n");
        if std::env::var_os("CASTELLAN_UPDATE_DOCS").is_some() {
            std::fs::write(path, expected).unwrap();
        } else {
            let committed = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
            assert!(committed == expected, "{file} is stale; run this test with CASTELLAN_UPDATE_DOCS=1");
        }
    }
}

#[test]
fn a_validator_accepts_the_example_and_refuses_mistakes() {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("urn:castellan", json_schema()).unwrap();
    let schema = compiler.compile("urn:castellan", &mut schemas).unwrap();
    let example: Value = include_str!("../../../config.example.json").parse().unwrap();
    schemas.validate(&example, schema).unwrap();
    for mistake in [
        json!({"port": 0}),
        json!({"deniedTarget": []}),
        json!({"permissionMode": "ROOT"}),
        json!({"auditViewer": {"prot": 1}}),
        json!({"runbooks": {"r": {"steps": [{}]}}}),
    ] {
        assert!(schemas.validate(&mistake, schema).is_err(), "{mistake}");
    }
}

#[test]
fn the_schema_carries_types_ranges_and_defaults() {
    let schema = json_schema();
    let at = |pointer| schema.pointer(pointer).unwrap();
    assert_eq!(at("/properties/port/default"), 2222);
    assert_eq!(at("/properties/maxSessions/maximum"), 64.0);
    assert_eq!(at("/properties/permissionMode/default"), "READ_ONLY");
    assert_eq!(at("/properties/riskJudge/properties/autoAllow/properties/enabled/default"), false);
    assert_eq!(at("/properties/runbooks/additionalProperties/required"), &json!(["steps"]));
}
