//! A payload with another inside one of its fields. Paths go on into that one.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value as Json;

use super::{Codec, Document, Embedded, Encoder, Found, Path, Scope};
use crate::profile::{self, Node, Problem};
use crate::protocol::described::template::Value;

pub struct Nested {
    pub outer: Arc<dyn Codec>,
    /// The field, which may be in each entry of a list, as in `frames.*.data`.
    pub path: Path,
    pub inner: Arc<dyn Codec>,
}

impl Nested {
    /// The rest of a path that goes on into the inner payload.
    fn inside(&self, path: &Path) -> Option<Path> {
        let (start, rest) = path.0.split_at_checked(self.path.0.len())?;
        let fits = self
            .path
            .0
            .iter()
            .zip(start)
            .all(|(own, name)| own == "*" || own == name);
        (fits && !rest.is_empty()).then(|| Path(rest.to_vec()))
    }
}

fn nodes_at<'a>(node: &'a Node, names: &[String]) -> Vec<&'a Node> {
    match names {
        [] => vec![node],
        [name, rest @ ..] if name == "*" => node
            .items()
            .iter()
            .flat_map(|it| nodes_at(it, rest))
            .collect(),
        [name, rest @ ..] => node.get(name).map_or(Vec::new(), |it| nodes_at(it, rest)),
    }
}

impl Codec for Nested {
    fn compile(&self, fields: &Node, scope: &Scope<'_>) -> Result<Encoder, Problem> {
        // One value there is the payload as it stands, such as one that was captured.
        let nodes = nodes_at(fields, &self.path.0).into_iter();
        let own = (nodes.filter(|node| !matches!(node.value, profile::Value::Scalar { .. }))).map(
            |node| Embedded {
                key: &node.key,
                codec: &*self.inner,
                is_inline: false,
            },
        );
        let embedded = &Vec::from_iter(own.chain(scope.embedded.iter().copied()));
        self.outer.compile(fields, &Scope { embedded, ..*scope })
    }

    fn check(&self, path: &Path, wanted: Option<Value>) -> Result<Option<Value>, String> {
        match self.inside(path) {
            Some(rest) => self.inner.check(&rest, wanted),
            None => self.outer.check(path, wanted),
        }
    }

    fn decode(&self, payload: &[u8]) -> Result<Box<dyn Document>, String> {
        let (outer, mut inner) = (self.outer.decode(payload)?, HashMap::new());
        for path in self.path.expand(&*outer) {
            if let Some(bytes) = outer.find(&path).and_then(|it| it.value.bytes()) {
                let document = self
                    .inner
                    .decode(&bytes)
                    .map_err(|cause| format!("in {path}: {cause}"))?;
                inner.insert(path.0, document);
            }
        }
        Ok(Box::new(Documents {
            outer,
            inner,
            depth: self.path.0.len(),
        }))
    }
}

struct Documents {
    outer: Box<dyn Document>,
    /// By their paths, which all have this depth.
    inner: HashMap<Vec<String>, Box<dyn Document>>,
    depth: usize,
}

impl Documents {
    fn holder(&self, path: &Path) -> Option<(&dyn Document, Path)> {
        let (start, rest) = path.0.split_at_checked(self.depth)?;
        Some((&**self.inner.get(start)?, Path(rest.to_vec())))
    }
}

impl Document for Documents {
    fn find(&self, path: &Path) -> Option<Found> {
        match self.holder(path) {
            Some((inner, rest)) if !rest.0.is_empty() => inner.find(&rest),
            _ => self.outer.find(path),
        }
    }

    fn keys(&self, path: &Path) -> Vec<String> {
        self.holder(path)
            .map_or_else(|| self.outer.keys(path), |(inner, rest)| inner.keys(&rest))
    }

    fn to_json(&self) -> Json {
        let mut json = self.outer.to_json();
        for (path, inner) in &self.inner {
            if let Some(field) = json.pointer_mut(&format!("/{}", path.join("/"))) {
                *field = inner.to_json();
            }
        }
        json
    }
}
