//! A protocol's table: a stack's keys and the flow's, read and then compiled.

use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde_json::Value as Json;

use super::layers::Layers;
use crate::model::Catalog;
use crate::profile::{Node, Origin, Problem, keys_of};
use crate::protocol::Demands;
use crate::protocol::described::flow::{self, Game, Place};
use crate::protocol::described::lua::{self, Hooks};
use crate::protocol::described::stack::Stack;
use crate::protocol::described::template::Variables;

/// The keys of one protocol's table, beside those of the flow. Its parts all read the same table, so
/// none denies unknown fields; the keys that its schema does not have are refused for it.
///
/// `complete` is called first, then `read` on its result, then `stack`.
pub trait StackSettings: Serialize + JsonSchema + Sized + 'static {
    const NAME: &'static str;
    const DEFAULT_PORT: u16;

    /// Adds what the protocol brings of its own, such as built-in steps.
    fn complete(written: &Node, _: &Demands<'_>) -> Result<Node, Problem> {
        Ok(written.clone())
    }

    fn read(node: &Node) -> Result<Self, Problem>;

    fn stack(
        &self,
        node: &Node,
        variables: &Variables,
        catalog: &mut Catalog,
    ) -> Result<Stack, Problem>;

    /// `None` for a protocol whose framing and payloads are its own, and so not for Lua to replace.
    fn layers(&mut self) -> Option<&mut Layers> {
        None
    }

    fn warning(&self, _: &Game) -> Option<&'static str> {
        None
    }
}

#[derive(Serialize, JsonSchema)]
struct Keys<S> {
    #[serde(flatten)]
    stack: S,
    #[serde(flatten)]
    flow: flow::Settings,
    #[serde(flatten)]
    lua: lua::Settings,
    #[serde(skip)]
    hooks: Hooks,
    #[serde(skip)]
    node: Node,
}

pub fn schema<S: StackSettings>(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = Keys::<S>::json_schema(generator);
    let description = S::json_schema(generator).remove("description");
    schema.insert("description".into(), description.unwrap_or_default());
    schema.insert("additionalProperties".into(), false.into());
    let name = S::schema_name();
    generator
        .definitions_mut()
        .insert(name.to_string(), schema.into());
    Schema::new_ref(format!("#/definitions/{name}"))
}

/// The table of any of the protocols.
pub trait Table {
    fn declare_variables(&self, variables: &mut Variables);

    /// `name` is what messages call the table.
    fn compile(
        &self,
        name: &'static str,
        is_second: bool,
        variables: &Arc<Variables>,
        demands: &Demands<'_>,
        catalog: &mut Catalog,
    ) -> Result<Game, Problem>;

    fn warning(&self, game: &Game) -> Option<&'static str>;

    fn settings(&self) -> Json;
}

pub type ReadTable = fn(&Node, &Demands<'_>, Hooks) -> Result<Box<dyn Table>, Problem>;

pub fn read<S: StackSettings>(
    written: &Node,
    demands: &Demands<'_>,
    hooks: Hooks,
) -> Result<Box<dyn Table>, Problem> {
    let mut node = written.clone();
    // Such a game is not the built-in one, whatever else its table leaves out.
    if hooks.describes_messages() && written.get("proto").or(written.get("payload")).is_none() {
        node.set("payload", "json", &Origin::default())?;
    }
    let mut node = S::complete(&node, demands)?;
    for (key, function) in hooks.replaced_keys() {
        if let Some(clash) = written
            .get(key)
            .filter(|it| it.read::<String>().as_deref() != Ok("none"))
        {
            return Err(clash.problem(format!(
                "the Lua file's `{function}` takes its place; remove one of the two"
            )));
        }
        node.take(key);
    }
    node.check_keys(&keys_of::<Keys<S>>())?;
    let mut stack = S::read(&node)?;
    match (stack.layers(), hooks.replaced_keys().next()) {
        (Some(layers), _) => layers.lua = hooks,
        (None, Some((_, function))) => {
            return Err(node.at("lua").problem(format!(
                "`{function}` cannot be used with {}, which has that layer built in",
                S::NAME
            )));
        }
        (None, None) => {}
    }
    Ok(Box::new(Keys {
        stack,
        hooks,
        lua: node.read()?,
        flow: node.read()?,
        node,
    }))
}

impl<S: StackSettings> Table for Keys<S> {
    fn declare_variables(&self, variables: &mut Variables) {
        flow::declare_variables(&self.flow, variables);
    }

    fn compile(
        &self,
        name: &'static str,
        is_second: bool,
        variables: &Arc<Variables>,
        demands: &Demands<'_>,
        catalog: &mut Catalog,
    ) -> Result<Game, Problem> {
        let stack = self
            .hooks
            .apply(self.stack.stack(&self.node, variables, catalog)?);
        let place = Place {
            node: &self.node,
            name,
            is_second,
        };
        Game::read(
            place,
            &self.flow,
            (stack, Arc::clone(variables)),
            demands,
            catalog,
        )
    }

    fn warning(&self, game: &Game) -> Option<&'static str> {
        self.stack.warning(game)
    }

    fn settings(&self) -> Json {
        serde_json::json!(self)
    }
}
