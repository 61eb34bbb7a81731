//! The JSON Schema of a profile, made from the types that read one.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use crate::cli::source::protocol_names;
use crate::profile::{GroupSettings, Movement, Network, Probes, ScriptSettings, Settings};
use crate::protocol;

fn table_of<T: JsonSchema>(generator: &mut SchemaGenerator) -> Value {
    generator.subschema_for::<T>().into()
}

pub fn schema() -> Value {
    let generator = &mut SchemaSettings::draft07().into_generator();
    let mut tables = vec![
        ("movement", table_of::<Movement>(generator)),
        ("probes", table_of::<Probes>(generator)),
        ("network", table_of::<Network>(generator)),
        ("script", table_of::<ScriptSettings>(generator)),
    ];
    tables
        .extend((protocol::ALL.iter()).map(|entry| (entry.name, (entry.schema)(generator).into())));
    let mut group: Value = GroupSettings::json_schema(generator).into();
    let mut root: Value = Settings::json_schema(generator).into();
    for (name, table) in tables {
        group["properties"][name] = table.clone();
        root["properties"][name] = table;
    }
    let mut verbs = serde_json::Map::new();
    for verb in protocol::all_verbs() {
        verbs.entry(verb.key).or_insert_with(|| {
            let mut schema = (verb.schema)(generator);
            schema.insert("description".into(), verb.help.into());
            schema.into()
        });
    }
    let step = &mut generator.definitions_mut()["Step"]["properties"];
    (step.as_object_mut().expect("a step has keys")).extend(verbs);
    let keys = &mut root["properties"];
    keys["protocol"]["enum"] = json!(protocol_names());
    keys["groups"] = json!({ "type": "array", "items": group });
    keys["thresholds"] = json!({
        "type": "object",
        "description": "Limits on the run's figures, such as `action.p99 = \"< 150ms\"`.",
    });
    root["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    root["title"] = json!("tickswarm profile");
    root["definitions"] = generator.take_definitions(true).into();
    drop_nulls(&mut root);
    root
}

/// TOML has no null, so an editor must not offer one as a default.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(entries) => {
            entries.retain(|_, value| !value.is_null());
            entries.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
