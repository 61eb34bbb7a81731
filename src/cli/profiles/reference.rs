//! Makes `docs/profile-reference.md` from the schema, and fails when the page is out of date.

use std::collections::{BTreeMap, VecDeque};

use serde_json::Value;

const INTRODUCTION: &str = "\
# Profile reference

Every key of a profile. [Profiles](profiles.md) explains the format, the units, scripts and accounts.
A table that several places have is listed once: that of `status`, for example, has the keys of every message of a described game.
This page is generated from the code: `REWRITE=1 cargo test --lib profiles::reference` rewrites it.
";

struct Page<'a> {
    definitions: &'a Value,
    /// Each table that has a section, and that section's key.
    sections: Vec<(&'a Value, String)>,
    unwritten: VecDeque<(&'a Value, String)>,
    /// Each row of a protocol's table so far, and that table's key.
    rows: Vec<(String, String)>,
}

impl<'a> Page<'a> {
    /// Looks through references and optional wrappers.
    fn resolve(&self, schema: &'a Value) -> &'a Value {
        let wrapped = [&schema["anyOf"][0], &schema["allOf"][0]]
            .into_iter()
            .find(|it| it.is_object());
        match (schema["$ref"].as_str(), wrapped) {
            (Some(path), _) => self.resolve(&self.definitions[path.rsplit('/').next().unwrap()]),
            (_, Some(inner)) => self.resolve(inner),
            _ => schema,
        }
    }

    fn kind(&mut self, schema: &'a Value, key: &str) -> String {
        let schema = self.resolve(schema);
        let choices = schema["oneOf"]
            .as_array()
            .map_or(vec![schema], |it| it.iter().collect());
        let choices = choices.into_iter().flat_map(|choice| {
            let listed = choice["enum"].as_array().into_iter().flatten();
            listed.chain([&choice["const"]]).filter_map(Value::as_str)
        });
        let choices: Vec<_> = choices.map(|choice| format!("`{choice}`")).collect();
        match schema["type"].as_str().or(schema["type"][0].as_str()) {
            _ if !choices.is_empty() => choices.join(", "),
            _ if schema["properties"].is_object() => self.link(schema, key),
            _ if schema["title"].is_string() => schema["title"].as_str().unwrap().to_lowercase(),
            Some("array") => format!("list of {}", self.kind(&schema["items"], key)),
            Some("object") if schema["additionalProperties"].is_object() => {
                format!(
                    "named {}",
                    self.kind(&schema["additionalProperties"], &format!("{key}.NAME"))
                )
            }
            Some("object") => "table".into(),
            Some("string") => "text".into(),
            Some("boolean") => "true or false".into(),
            Some(other) => other.into(),
            None => "any value".into(),
        }
    }

    fn link(&mut self, table: &'a Value, key: &str) -> String {
        if !self.sections.iter().any(|(known, _)| *known == table) {
            self.sections.push((table, key.to_owned()));
            self.unwritten.push_back((table, key.to_owned()));
        }
        let (_, key) = self
            .sections
            .iter()
            .find(|(known, _)| *known == table)
            .unwrap();
        format!("[table](#{})", key.replace('.', "").to_lowercase())
    }

    fn section(&mut self, table: &'a Value, key: &str) -> String {
        let later = std::mem::take(&mut self.unwritten);
        let level = if key.contains('.') { "###" } else { "##" };
        let heading = if key.is_empty() { "Top level" } else { key };
        let mut text = String::new();
        let mut shared = BTreeMap::<String, Vec<String>>::new();
        for (name, schema) in table["properties"].as_object().unwrap() {
            let kind = self.kind(schema, format!("{key}.{name}").trim_start_matches('.'));
            let is_required = table["required"]
                .as_array()
                .is_some_and(|it| it.contains(&name.as_str().into()));
            let default = match &schema["default"] {
                _ if is_required => "required".to_owned(),
                Value::Null | Value::Object(_) => String::new(),
                value
                    if value == ""
                        || kind.contains("[table]")
                        || *value == Value::Array(Vec::new()) =>
                {
                    String::new()
                }
                value => format!("`{value}`"),
            };
            let inner = self.resolve(schema);
            let meanings =
                [schema, inner, self.resolve(&inner["items"])].map(|it| it["description"].as_str());
            let meaning = meanings.into_iter().flatten().next();
            let meaning = meaning.unwrap_or_else(|| panic!("{key}.{name} has no description"));
            let meaning = meaning.replace('\n', " ").replace('|', "\\|");
            let row = format!("| `{name}` | {kind} | {default} | {meaning} |\n");
            let is_protocols = crate::protocol::ALL.iter().any(|it| it.name == key);
            match self
                .rows
                .iter()
                .find(|(known, _)| is_protocols && *known == row)
            {
                Some((_, first)) => shared
                    .entry(first.clone())
                    .or_default()
                    .push(format!("`{name}`")),
                None => text += &row,
            }
            self.rows
                .extend(is_protocols.then(|| (row, key.to_owned())));
        }
        if !text.is_empty() {
            text.insert_str(
                0,
                "\n| Key | Value | Default | Meaning |\n|---|---|---|---|\n",
            );
        }
        for (first, names) in shared {
            text += &format!("\nAs in [{first}](#{first}): {}.\n", names.join(", "));
        }
        self.unwritten.extend(later);
        format!("\n{level} {heading}\n{text}")
    }
}

#[test]
fn the_reference_page_has_every_key() {
    let schema = super::schema::schema();
    let mut page = Page {
        definitions: &schema["definitions"],
        sections: Vec::new(),
        rows: Vec::new(),
        unwritten: [(&schema, String::new())].into(),
    };
    let mut text = INTRODUCTION.to_owned();
    while let Some((table, key)) = page.unwritten.pop_front() {
        text += &page.section(table, &key);
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/profile-reference.md");
    if std::env::var_os("REWRITE").is_some() {
        std::fs::write(path, &text).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == text,
        "{INTRODUCTION}"
    );
}
