//! Reads the schema that a server sends at the join. It is encoded as a state of its own.

use std::sync::Arc;

use serde::Deserialize;

use super::schema::{Item, Scalar, Schema, Type, Version};
use super::state::State;

/// A change names its field in six bits.
const MOST_FIELDS: usize = 64;
const MOST_ANCESTORS: usize = 64;
const MOST_CLASSES: usize = 4096;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Description {
    classes: Vec<ClassDescription>,
    root: usize,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClassDescription {
    id: usize,
    parent: Option<usize>,
    fields: Vec<FieldDescription>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FieldDescription {
    name: String,
    type_name: String,
    /// It is -1 for a collection of scalars.
    class: Option<i64>,
    item_name: Option<String>,
    quantized: Option<Quantization>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Quantization {
    least: f64,
    most: f64,
    bits: u8,
    wraps: u8,
}

impl Quantization {
    fn scalar(&self) -> Result<Scalar, String> {
        if ![8, 16, 32].contains(&self.bits) {
            return Err(format!("it has a quantized number of {} bits", self.bits));
        }
        // A range around 0 leaves a step out, so that 0 has one of its own.
        let unused = if self.wraps == 1 {
            0
        } else {
            1 + u64::from(self.least == -self.most)
        };
        Ok(Scalar::Quantized {
            bytes: self.bits / 8,
            least: self.least,
            range: self.most - self.least,
            steps: ((1_u64 << self.bits) - unused) as f64,
        })
    }
}

impl FieldDescription {
    fn to_type(&self, classes: usize) -> Result<Type, String> {
        if let Some(quantized) = &self.quantized {
            return Ok(Type::One(Item::Scalar(quantized.scalar()?)));
        }
        // 0.17 writes a collection of scalars as `array:string`.
        let (outer, inner) = self
            .type_name
            .split_once(':')
            .unwrap_or((&self.type_name, &self.type_name));
        let item = match self.class.and_then(|it| usize::try_from(it).ok()) {
            Some(class) if class < classes => Item::Class(class),
            Some(class) => return Err(format!("it has no class {class}")),
            None => Item::Scalar(Scalar::named(self.item_name.as_deref().unwrap_or(inner))?),
        };
        Ok(match outer {
            "array" => Type::List(item),
            "map" => Type::Map(item),
            "set" | "collection" | "stream" => Type::Set(item),
            _ => Type::One(item),
        })
    }
}

impl Schema {
    /// The classes of a description, under the names that its structs here have.
    fn of_descriptions(version: Version) -> Self {
        let [text, number, float, byte] = [
            Scalar::Text,
            Scalar::Number,
            Scalar::Float64,
            Scalar::Unsigned(1),
        ]
        .map(|it| Type::One(Item::Scalar(it)));
        let classes = [
            &[("classes", Type::List(Item::Class(1))), ("root", number)][..],
            &[
                ("id", number),
                ("parent", number),
                ("fields", Type::List(Item::Class(2))),
            ],
            &[
                ("name", text),
                ("type_name", text),
                ("class", number),
                ("item_name", text),
                ("quantized", Type::One(Item::Class(3))),
            ],
            &[
                ("least", float),
                ("most", float),
                ("bits", byte),
                ("wraps", byte),
            ],
        ];
        let classes =
            classes.map(|fields| fields.iter().map(|&(name, it)| (name.into(), it)).collect());
        Self {
            version,
            classes: classes.into(),
            root: 0,
        }
    }

    pub fn read(description: &[u8], version: Version) -> Result<Self, String> {
        let mut state = State::new(Self::of_descriptions(version).into(), None);
        if !state.apply(description)? {
            return Err("its description is cut short or malformed".to_owned());
        }
        let Description { mut classes, root } =
            serde_json::from_value(state.whole()).map_err(|error| error.to_string())?;
        classes.sort_by_key(|class| class.id);
        if root >= classes.len()
            || classes.len() > MOST_CLASSES
            || classes.iter().enumerate().any(|(id, class)| class.id != id)
        {
            return Err(format!(
                "its classes are not numbered from 0, or there are over {MOST_CLASSES}"
            ));
        }
        let own_fields = classes.iter().map(|class| {
            let fields = class
                .fields
                .iter()
                .map(|it| Ok((Arc::from(&*it.name), it.to_type(classes.len())?)));
            fields.collect::<Result<Vec<_>, String>>()
        });
        let own_fields = own_fields.collect::<Result<Vec<_>, _>>()?;
        let all_fields = |id: usize| {
            let lineage = std::iter::successors(Some(id), |&id| {
                classes[id].parent.filter(|&it| it < classes.len())
            });
            let lineage = Vec::from_iter(lineage.take(MOST_ANCESTORS));
            lineage
                .iter()
                .rev()
                .flat_map(|&id| own_fields[id].iter().cloned())
                .take(MOST_FIELDS)
                .collect()
        };
        Ok(Self {
            version,
            classes: (0..classes.len()).map(all_fields).collect(),
            root,
        })
    }
}
