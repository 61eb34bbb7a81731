//! Finds a call of a function that does not exist, even on a line that has not run yet.
//!
//! It reads what Lua 5.4 compiled from the file, in the format of Lua's `ldump.c`.

use std::collections::BTreeSet;

use mlua::{Function, Table, Value};

use crate::profile::suggestion;

/// The signature, the sizes and their examples, and the count of the main function's upvalues.
const HEADER_BYTES: usize = 32;
const GET_GLOBAL: u8 = 11;
const GET_FIELD: u8 = 14;
const SET_GLOBAL: u8 = 15;
const SET_FIELD: u8 = 18;
const GET_METHOD: u8 = 20;
const NOT: u8 = 51;
const JUMP: u8 = 56;
const EQUALS_CONSTANT: u8 = 60;
const TEST: u8 = 66;
const TEST_AND_SET: u8 = 67;
const CALL: u8 = 68;
const TAIL_CALL: u8 = 69;
const EXTRA_ARGUMENT: u8 = 82;
/// So that a long function is not read once for each global in it.
const MOST_LOOKED_AHEAD: usize = 256;

#[derive(Clone, Copy)]
struct Instruction {
    operation: u8,
    a: u8,
    b: u8,
    c: u8,
}

/// A global that is called or indexed, with the field of it that is called.
struct Use {
    line: usize,
    name: String,
    field: Option<String>,
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a [u8],
    uses: Vec<Use>,
    /// Names that the file assigns or tests somewhere, and so knows may be missing.
    excused: BTreeSet<String>,
}

impl<'a> Reader<'a> {
    fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..count)
    }

    fn number(&mut self) -> Option<usize> {
        let digits = self.bytes(self.rest.iter().position(|byte| byte & 0x80 != 0)? + 1)?;
        Some(
            digits
                .iter()
                .fold(0, |sum, digit| sum << 7 | usize::from(digit & 0x7f)),
        )
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let length = self.number()?.saturating_sub(1);
        self.bytes(length)
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.number()?).map(|_| item(self)).collect()
    }

    fn function(&mut self) -> Option<()> {
        let (_source, mut line, _last_line) = (self.text()?, self.number()?, self.number()?);
        self.bytes(3)?;
        let code = self.list(|it| {
            let word = u32::from_ne_bytes(it.bytes(4)?.try_into().ok()?);
            let [operation, a, b, c] =
                [word & 0x7f, word >> 7, word >> 16, word >> 24].map(|it| it as u8);
            Some(Instruction { operation, a, b, c })
        })?;
        let constants = self.list(|it| match it.bytes(1)?[0] & 0xf {
            3 => it.bytes(8),
            4 => it.text(),
            _ => it.bytes(0),
        })?;
        let _upvalues = self.list(|it| it.bytes(3))?;
        self.list(Self::function)?;
        let line_changes = self.list(|it| Some(it.bytes(1)?[0].cast_signed()))?;
        let mut whole_lines = self.list(|it| it.number().and(it.number()))?.into_iter();
        let _locals = self.list(|it| it.text().and(it.number()).and(it.number()))?;
        let upvalue_names = self.list(Self::text)?;

        let constant = |index: u8| {
            Some(String::from_utf8_lossy(constants.get(usize::from(index))?).into_owned())
        };
        for (place, (now, change)) in code.iter().zip(line_changes).enumerate() {
            line = if change == i8::MIN {
                whole_lines.next()?
            } else {
                line.checked_add_signed(change.into())?
            };
            if matches!(now.operation, SET_GLOBAL | SET_FIELD) {
                self.excused.extend(constant(now.b));
            }
            if now.operation != GET_GLOBAL || *upvalue_names.get(usize::from(now.b))? != b"_ENV" {
                continue;
            }
            let name = constant(now.c)?;
            let mut later = code[place + 1..]
                .iter()
                .take(MOST_LOOKED_AHEAD)
                .filter(|it| match it.operation {
                    NOT | TEST_AND_SET => it.b == now.a,
                    JUMP | EXTRA_ARGUMENT => false,
                    _ => it.a == now.a,
                });
            let is_test = |it: &Instruction| {
                matches!(it.operation, NOT | EQUALS_CONSTANT | TEST | TEST_AND_SET)
            };
            let is_call = |it: &Instruction| matches!(it.operation, CALL | TAIL_CALL);
            match (later.next(), later.next()) {
                (Some(next), _) if is_test(next) => _ = self.excused.insert(name),
                (Some(next), _) if is_call(next) => self.uses.push(Use {
                    line,
                    name,
                    field: None,
                }),
                (Some(next), then)
                    if matches!(next.operation, GET_FIELD | GET_METHOD) && next.b == now.a =>
                {
                    let field = constant(next.c).filter(|_| next.operation == GET_FIELD);
                    self.excused
                        .extend(field.clone().filter(|_| then.is_some_and(is_test)));
                    self.uses.push(Use {
                        line,
                        name,
                        field: field.filter(|_| then.is_some_and(is_call)),
                    });
                }
                _ => {}
            }
        }
        Some(())
    }
}

fn names(table: &Table) -> Vec<String> {
    let mut names = Vec::from_iter(
        table
            .pairs::<String, Value>()
            .flatten()
            .map(|(name, _)| name),
    );
    names.sort();
    names
}

/// The first such line and what is wrong with it. `globals` are those after `chunk` has run.
pub fn find(chunk: &Function, globals: &Table) -> Option<(usize, String)> {
    let dump = chunk.dump(false);
    let mut reader = Reader {
        rest: dump.get(HEADER_BYTES..)?,
        ..Reader::default()
    };
    reader.function()?;
    reader.uses.sort_by_key(|it| it.line);
    reader.uses.iter().find_map(|Use { line, name, field }| {
        let (holder, missing, shown) = match (globals.raw_get(name.as_str()).ok()?, field) {
            (Value::Nil, _) => (globals.clone(), name, name.clone()),
            (Value::Table(table), Some(field))
                if table.raw_get::<Value>(field.as_str()).ok()?.is_nil() =>
            {
                (table, field, format!("{name}.{field}"))
            }
            _ => return None,
        };
        let is_missing = !reader.excused.contains(missing) && holder.metatable().is_none();
        is_missing.then(|| {
            let advice = match missing.as_str() {
                "os" | "io" | "getenv" => "the sandbox has no files or environment, so pass values in through <table>.lua_secrets".to_owned(),
                _ => suggestion(missing, &names(&holder)),
            };
            (*line, format!("`{shown}` does not exist here; {advice}"))
        })
    })
}
