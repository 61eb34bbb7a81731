//! Makes a protocol of a stack's keys and the flow's.

use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde_json::Value as Json;

use crate::model::{Act, Catalog, Failure, Identity, Mishap, ResultRules, SessionFactory};
use crate::profile::{Node, Problem};
use crate::protocol::described::flow::{self, Factory, Game};
use crate::protocol::described::stack::Stack;
use crate::protocol::described::template::Variables;
use crate::protocol::{Demands, Entry, Protocol, Setup};

const RESULTS: ResultRules = ResultRules {
    mishaps: &[
        Mishap::new("error_replies", "the server answered with an error"),
        Mishap::new("moves_held", "a move never left KCP's window")
            .per("moves_sent")
            .warn(1.0, MOVES_HELD),
    ],
    places: &["proto", "import_paths", "authority", "url", "server_key"],
    switches: &["aes_key"],
    ..ResultRules::NONE
};
const MOVES_HELD: &str = "So the server got less load than was asked for: its acknowledgements were too slow for the settings in kcp.arq";

/// The keys of one protocol's table, beside those of the flow. Its parts all read the same table, so
/// none denies unknown fields; the keys that its schema does not have are refused for it.
///
/// `complete` is called first, then `read` on its result, then `stack`.
pub trait StackSettings: Serialize + JsonSchema + Sized {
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

    fn warning(&self, _: &Game) -> Option<&'static str> {
        None
    }
}

pub const fn entry<S: StackSettings>() -> Entry {
    Entry {
        name: S::NAME,
        default_port: S::DEFAULT_PORT,
        service_record: None,
        results: RESULTS,
        read: |written, demands, catalog| {
            let read = read::<S>(written, demands, catalog);
            read.map_err(|problem| Problem::new(problem.to_string().replace("<table>", S::NAME)))
        },
        verbs: flow::VERBS,
        schema: schema::<S>,
    }
}

#[derive(Serialize, JsonSchema)]
struct Table<S> {
    #[serde(flatten)]
    stack: S,
    #[serde(flatten)]
    flow: flow::Settings,
}

fn schema<S: StackSettings>(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = Table::<S>::json_schema(generator);
    let description = S::json_schema(generator).remove("description");
    schema.insert("description".into(), description.unwrap_or_default());
    schema.insert("additionalProperties".into(), false.into());
    let name = S::schema_name();
    generator
        .definitions_mut()
        .insert(name.to_string(), schema.into());
    Schema::new_ref(format!("#/definitions/{name}"))
}

fn read<S: StackSettings>(
    written: &Node,
    demands: &Demands<'_>,
    catalog: &mut Catalog,
) -> Result<Box<dyn Protocol>, Problem> {
    let node = S::complete(written, demands)?;
    let schema = Table::<S>::json_schema(&mut SchemaGenerator::default());
    let keys = schema.get("properties").and_then(Json::as_object);
    node.check_keys(&Vec::from_iter(
        keys.into_iter().flatten().map(|(key, _)| key.as_str()),
    ))?;
    let table = Table {
        stack: S::read(&node)?,
        flow: node.read()?,
    };
    let mut variables = Variables::new(demands.columns);
    flow::declare_variables(&table.flow, &mut variables);
    let stack = table.stack.stack(&node, &variables, catalog)?;
    let game = Game::read(
        (S::NAME, &node),
        &table.flow,
        (stack, variables.into()),
        demands,
        catalog,
    )?;
    Ok(Box::new(Described {
        settings: serde_json::json!(table),
        warning: table.stack.warning(&game),
        game: game.into(),
    }))
}

struct Described {
    settings: Json,
    warning: Option<&'static str>,
    game: Arc<Game>,
}

impl Protocol for Described {
    fn uses_datagrams(&self) -> bool {
        self.game.uses_datagrams()
    }

    fn settings(&self) -> Json {
        self.settings.clone()
    }

    fn named_hosts(&self) -> Vec<String> {
        self.game.named_hosts().collect()
    }

    fn warnings(&self) -> Vec<String> {
        let all = self.game.warnings().chain(self.warning);
        all.map(|text| text.replace("<table>", self.game.table))
            .collect()
    }

    fn check_account(&self, _: &Identity) -> Result<(), String> {
        Ok(())
    }

    fn check_act(&self, act: &Act) -> Result<(), String> {
        (self.game.check_act(act)).map_err(|cause| cause.replace("<table>", self.game.table))
    }

    fn prepare(&self, setup: &Setup<'_>) -> Result<Arc<dyn SessionFactory>, Failure> {
        let (game, target) = (Arc::clone(&self.game), Arc::new(setup.target.clone()));
        Ok(Arc::new(Factory { game, target }))
    }
}
