//! Checks that several tables of a profile share.

use std::fmt::Display;
use std::ops::RangeInclusive;

use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value};

use super::{Node, Problem};

pub fn check_range<T: PartialOrd + Display>(
    table: &Node,
    key: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), Problem> {
    if range.contains(&value) {
        return Ok(());
    }
    let (least, most) = range.into_inner();
    let rule = format!("must be from {least} to {most}, not {value}");
    Err(table.at(key).problem(rule))
}

/// A name that goes into the results, as part of a column, a tag or a threshold's key.
pub fn check_name<'a>(
    node: &Node,
    name: &str,
    taken: impl IntoIterator<Item = &'a str>,
) -> Result<(), Problem> {
    let fits = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
    if !starts_well || name.len() > 40 || !name.chars().all(fits) {
        let rule = "use up to 40 letters, digits, `_` and `-`, starting with a letter or digit";
        return Err(node.problem(format!("{name:?} cannot name a row of the results; {rule}")));
    }
    if taken
        .into_iter()
        .any(|other| other.eq_ignore_ascii_case(name))
    {
        return Err(node.problem(format!("the name {name:?} is taken; choose another")));
    }
    Ok(())
}

/// The keys of a table that is read as a `T`.
pub fn keys_of<T: JsonSchema>() -> Vec<String> {
    let schema = T::json_schema(&mut SchemaGenerator::default());
    let keys = schema.get("properties").and_then(Value::as_object);
    keys.into_iter().flat_map(Map::keys).cloned().collect()
}
