//! The user's file: read and checked before the run, and loaded once by each worker.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use mlua::{Function, Table, Value};
use prost_reflect::DescriptorPool;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::bot::Interpreter;
use super::helpers;
use super::sandbox::{Sandbox, undefined};
use crate::model::{Failure, secrets};
use crate::profile::{Node, Problem, SAVE_AS_UTF8, Secret, is_undecodable, read_text};
use crate::protocol::described::codec::protobuf::schema;

const MOST_MEBIBYTES: u64 = 4;
/// Lua cuts a longer one short in its messages.
const MOST_NAME_BYTES: usize = 56;
const SINGLE_HOOKS: [&str; 4] = ["start", "connect", "disconnect", "handshake"];
const PAIRED_HOOKS: [[&str; 2]; 4] = [
    ["wrap", "unwrap"],
    ["frame", "unframe"],
    ["seal", "open"],
    ["encode", "decode"],
];

thread_local! {
    static INTERPRETERS: RefCell<Vec<(Arc<File>, Rc<Interpreter>)>> = const { RefCell::new(Vec::new()) };
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Settings {
    /// A Lua file, from the profile's folder, whose functions stand in for layers of the game.
    #[serde(skip_serializing)]
    lua: Option<String>,
    /// What the Lua file finds in its table `secrets`; `env:NAME` takes one from the environment.
    #[serde(default, skip_serializing)]
    lua_secrets: BTreeMap<String, Secret>,
}

pub struct File {
    name: String,
    source: String,
    pool: Option<DescriptorPool>,
    secrets: BTreeMap<String, Secret>,
    /// Its global functions, and those of its table `second`, as in `second.wrap`.
    pub functions: Vec<String>,
    /// The largest request id that its `frame` can carry, on each connection.
    pub most_rpc: [u32; 2],
}

fn functions(globals: &Table) -> BTreeMap<String, Function> {
    let named = |(name, value): (Value, Value)| {
        Some((
            name.as_string()?.to_string_lossy(),
            value.as_function()?.clone(),
        ))
    };
    let second = globals.raw_get::<Table>("second").ok();
    let of_second = second
        .iter()
        .flat_map(|it| it.pairs().flatten())
        .filter_map(named);
    let of_second = of_second.map(|(name, function)| (format!("second.{name}"), function));
    globals
        .pairs()
        .flatten()
        .filter_map(named)
        .chain(of_second)
        .collect()
}

/// Takes a string for a secret where the file gives it such a name, as in `KEY = hex.decode("…")`.
fn register_typed_secrets(source: &str) {
    let assignment = Regex::new(r#"(\w+)\s*=\s*(?:[\w.]+\s*\(?\s*)?["']([^"'\n]{8,})["']"#);
    for found in assignment.expect("it is valid").captures_iter(source) {
        if secrets::sounds_secret(&found[1]) {
            secrets::register(&found[2]);
        }
    }
}

impl File {
    /// `table` is the game's.
    pub fn read(table: &Node) -> Result<Option<Arc<Self>>, Problem> {
        let (Settings { lua, lua_secrets }, node) = (table.read()?, table.at("lua"));
        let Some(written) = lua else {
            return table
                .get("lua_secrets")
                .map_or(Ok(None), |it| Err(it.problem("needs <table>.lua")));
        };
        let path = node.path(&written);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut file = Self {
            name: name[..name.floor_char_boundary(MOST_NAME_BYTES)].to_owned(),
            source: read_text(&path, MOST_MEBIBYTES).map_err(|problem| node.problem(problem))?,
            pool: table
                .get("proto")
                .map(|it| schema::read_files(it, &table.at("import_paths")))
                .transpose()?,
            secrets: lua_secrets,
            functions: Vec::new(),
            most_rpc: [0; 2],
        };
        // As Lua's own command does, for a first line such as `#!/usr/bin/lua`.
        if file.source.starts_with('#') {
            file.source.insert_str(0, "--");
        }
        register_typed_secrets(&file.source);
        file.check()
            .map_err(|cause| node.problem(secrets::hide(&cause)))?;
        Ok(Some(file.into()))
    }

    fn check(&mut self) -> Result<(), String> {
        if self.source.starts_with('\x1b') {
            return Err(format!("{} is compiled; give its source", self.name));
        }
        let (interpreter, chunk) = self.load().map_err(|failure| failure.to_string())?;
        let at = |line: usize, cause: &str| format!("{}:{line}: {cause}", self.name);
        // Comments are not compiled, so they may be in any encoding.
        if memchr::memmem::find(&chunk.dump(true), "\u{fffd}".as_bytes()).is_some()
            && let Some(line) = self
                .source
                .lines()
                .position(|it| is_undecodable(it.split("--").next().unwrap_or(it)))
        {
            return Err(at(line + 1, SAVE_AS_UTF8));
        }
        let globals = interpreter.sandbox.lua.globals();
        if let Some((line, cause)) = undefined::find(&chunk, &globals) {
            return Err(at(line, &cause));
        }
        let hooks = Vec::from_iter(
            SINGLE_HOOKS
                .iter()
                .chain(PAIRED_HOOKS.as_flattened())
                .copied(),
        );
        for (full_name, function) in &interpreter.functions {
            let name = full_name.trim_start_matches("second.");
            let defines = |hook: &str| {
                interpreter
                    .functions
                    .contains_key(&full_name.replace(name, hook))
            };
            let line = function.info().line_defined.unwrap_or(1);
            // One that the file calls itself is meant as it is written.
            let is_misspelt = |hook: &&&str| {
                !defines(hook)
                    && !hooks.contains(&name)
                    && self.source.matches(name).count() == 1
                    && strsim::osa_distance(&name.to_lowercase(), hook)
                        <= usize::from(hook.len() > 5)
            };
            if let Some(hook) = hooks.iter().find(is_misspelt) {
                return Err(at(
                    line,
                    &format!(
                        "`{name}` is nearly `{hook}`; correct it, or give it a name of its own"
                    ),
                ));
            }
            let pair = PAIRED_HOOKS.iter().find(|pair| pair.contains(&name));
            if let Some(other) = pair.into_iter().flatten().find(|it| !defines(it)) {
                return Err(at(
                    line,
                    &format!("`{name}` needs `{other}` too, as a global function"),
                ));
            }
        }
        let is_hidden = |hook: &&&str| {
            self.source.contains(&format!("local function {hook}(bot"))
                && self.source.matches(**hook).count() == 1
        };
        if let Some(hook) = hooks.iter().find(is_hidden) {
            return Err(format!(
                "{}: `{hook}` is local, so it would never be called; remove the word `local`",
                self.name
            ));
        }
        let is_unused = |name: &str| {
            interpreter.functions.contains_key(name)
                && !self
                    .source
                    .replacen(&format!("function {name}("), "", 1)
                    .contains(&format!(" {name}("))
        };
        if is_unused("encrypt")
            && is_unused("decrypt")
            && !interpreter.functions.contains_key("seal")
        {
            return Err(format!(
                "{}: nothing calls `encrypt` and `decrypt`; a cipher's two functions are `seal` and `open`",
                self.name
            ));
        }
        if interpreter.functions.is_empty() {
            return Err(format!(
                "{} defines no global function, such as `function seal(bot, bytes)`",
                self.name
            ));
        }
        let tables = [Some(globals.clone()), globals.raw_get("second").ok()];
        for (most_rpc, table) in self.most_rpc.iter_mut().zip(tables) {
            let given = table.map_or(Ok(None), |it| it.raw_get::<Option<u32>>("max_rpc"));
            *most_rpc = given
                .map_err(|_| format!("{}: max_rpc must be a 32-bit number", self.name))?
                .unwrap_or(0);
        }
        self.functions = interpreter.functions.keys().cloned().collect();
        Ok(())
    }

    /// Returns the file's compiled code too.
    fn load(&self) -> Result<(Interpreter, Function), Failure> {
        let sandbox = Sandbox::new(&self.name, |lua, limits| {
            helpers::add(lua, limits, self.pool.clone())?;
            let secrets = self
                .secrets
                .iter()
                .map(|(name, secret)| (&**name, secret.reveal()));
            lua.globals()
                .set("secrets", lua.create_table_from(secrets)?)
        });
        let sandbox = sandbox.expect("our own part of Lua loads");
        let (chunk, globals) = (sandbox.compile(&self.source)?, sandbox.lua.globals());
        let given = functions(&globals);
        sandbox.run(None, || chunk.call::<()>(()))?;
        let mut functions = functions(&globals);
        functions.retain(|name, function| given.get(name) != Some(function));
        Ok((Interpreter { sandbox, functions }, chunk))
    }

    /// This thread's, which is made for its first bot.
    pub(super) fn interpreter(self: &Arc<Self>) -> Result<Rc<Interpreter>, Failure> {
        INTERPRETERS.with_borrow_mut(|all| {
            all.retain(|(file, _)| Arc::strong_count(file) > 1);
            if let Some((_, known)) = all.iter().find(|(file, _)| Arc::ptr_eq(file, self)) {
                return Ok(Rc::clone(known));
            }
            let interpreter = Rc::new(self.load()?.0);
            if !interpreter.functions.keys().eq(&self.functions) {
                return Err(Failure::new(
                    "lua_error",
                    format!(
                        "{} defines other functions each time that it is loaded",
                        self.name
                    ),
                ));
            }
            all.push((Arc::clone(self), Rc::clone(&interpreter)));
            Ok(interpreter)
        })
    }

    /// By this, `compare` knows the file wherever it lies and whatever its line ends are.
    pub fn digest(&self) -> String {
        hex::encode(&Sha256::digest(self.source.trim_end())[..8])
    }
}
