//! Makes a protocol of a table, and of the table for its second connection.

use std::sync::Arc;

use serde_json::Value as Json;

use super::SECOND_PROTOCOLS;
use super::table::{self, StackSettings, Table};
use crate::model::{Act, Catalog, Failure, Identity, Mishap, ResultRules, SessionFactory};
use crate::profile::{Node, Problem, suggestion};
use crate::protocol::described::flow::{self, Factory, Game};
use crate::protocol::described::lua::{self, Hooks};
use crate::protocol::described::template::{Text, Variables};
use crate::protocol::{Demands, Entry, Protocol, Setup};

const RESULTS: ResultRules = ResultRules {
    mishaps: &[
        Mishap::new("error_replies", "the server answered with an error"),
        Mishap::new("moves_held", "a move never left KCP's window")
            .per("moves_sent")
            .warn(1.0, MOVES_HELD),
        Mishap::new("retransmissions", "a bot sent a segment of KCP again")
            .per("messages_sent")
            .warn(20.0, RESENDING),
    ],
    places: &[
        "proto",
        "import_paths",
        "lua",
        "authority",
        "url",
        "server_key",
        "address",
    ],
    switches: &["aes_key"],
    ..ResultRules::NONE
};
const RESENDING: &str = "That is load beyond what was asked for, as real clients would cause it: the link loses datagrams, or the server acknowledges late. Check that kcp.arq holds the settings of the game's client";
const MOVES_HELD: &str = "So the server got less load than was asked for: its acknowledgements were too slow for the settings in kcp.arq";

pub const fn entry<S: StackSettings>() -> Entry {
    Entry {
        name: S::NAME,
        default_port: S::DEFAULT_PORT,
        service_record: None,
        results: RESULTS,
        read: |written, demands, catalog| {
            read(S::NAME, table::read::<S>, written, demands, catalog).map_err(naming(S::NAME))
        },
        verbs: flow::VERBS,
        schema: table::schema::<S>,
    }
}

fn naming(table: &str) -> impl Fn(Problem) -> Problem {
    move |problem| Problem::new(problem.to_string().replace("<table>", table))
}

fn second_table(
    written: &Node,
    demands: &Demands<'_>,
    hooks: Hooks,
) -> Result<(String, Box<dyn Table>), Problem> {
    if let Some(key) = ["second", "party", "lua", "lua_secrets"]
        .into_iter()
        .find_map(|key| written.get(key))
    {
        return Err(key.problem("belongs to the first connection"));
    }
    let mut node = written.clone();
    let name = node
        .take("protocol")
        .read::<String>()
        .unwrap_or_default()
        .to_lowercase();
    node.take("address");
    let (_, read) = SECOND_PROTOCOLS
        .iter()
        .find(|(known, _)| *known == name)
        .ok_or_else(|| {
            let advice = suggestion(&name, &SECOND_PROTOCOLS.map(|(name, _)| name));
            written
                .at("protocol")
                .problem(format!("needs the second connection's protocol; {advice}"))
        })?;
    Ok((name, read(&node, demands, hooks)?))
}

fn read(
    name: &'static str,
    read_table: table::ReadTable,
    written: &Node,
    demands: &Demands<'_>,
    catalog: &mut Catalog,
) -> Result<Box<dyn Protocol>, Problem> {
    let lua = lua::File::read(written)?;
    let table = read_table(written, demands, Hooks::new(lua.as_deref(), false))?;
    let second = written
        .get("second")
        .map(|it| second_table(it, demands, Hooks::new(lua.as_deref(), true)))
        .transpose()?;
    let mut variables = Variables::new(demands.columns);
    variables.functions = lua.clone().map(|it| it as _);
    table.declare_variables(&mut variables);
    second
        .iter()
        .for_each(|(_, table)| table.declare_variables(&mut variables));
    let variables = Arc::new(variables);
    let (mut game, mut settings) = (
        table.compile(name, false, &variables, demands, catalog)?,
        table.settings(),
    );
    if let Some((protocol, table)) = second {
        let name: &str = format!("{name}.second").leak();
        let mut second = table
            .compile(name, true, &variables, demands, catalog)
            .map_err(naming(name))?;
        second.address = written
            .at("second")
            .get("address")
            .map(|it| Text::read(it, &variables))
            .transpose()?;
        game.second = Some(second.into());
        settings["second"] = table.settings();
        settings["second"]["protocol"] = protocol.into();
    }
    if let Some(file) = &lua {
        settings["lua_digest"] = file.digest().into();
    }
    Ok(Box::new(Described {
        lua,
        settings,
        warning: table.warning(&game),
        game: game.into(),
    }))
}

struct Described {
    lua: Option<Arc<lua::File>>,
    settings: Json,
    warning: Option<&'static str>,
    game: Arc<Game>,
}

impl Protocol for Described {
    fn uses_datagrams(&self) -> bool {
        self.game.all().any(Game::uses_datagrams)
    }

    fn settings(&self) -> Json {
        self.settings.clone()
    }

    fn named_hosts(&self) -> Vec<String> {
        self.game.all().flat_map(Game::named_hosts).collect()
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
        let inner = Arc::new(Factory::new(&self.game, setup));
        Ok(match self.lua.clone() {
            Some(file) => Arc::new(lua::Factory { file, inner }),
            None => inner,
        })
    }
}
