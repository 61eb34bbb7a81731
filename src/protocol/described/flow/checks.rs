//! What a reply must hold, which errors it can stand for, and which of its values the bot keeps.

use crate::model::Failure;
use crate::model::secrets::sounds_secret;
use crate::profile::{Node, Problem, check_name};
use crate::protocol::described::codec::{Codec, Document, Path};
use crate::protocol::described::template::{Text, Value, Values, Variable, Variables};

/// The codec that knows a document's fields before the run; a web reply has none.
pub type Shape<'a> = Option<&'a dyn Codec>;

fn check(shape: Shape<'_>, path: &Path, wanted: Option<Value>) -> Result<Option<Value>, String> {
    match shape {
        Some(codec) => codec.check(path, wanted),
        None => Ok(wanted),
    }
}

/// Causes after which another try would only repeat the offence.
const FINAL_CAUSES: [&str; 2] = ["wrong_password", "banned"];

/// A cause that the profile names. It lives as long as the built-in ones do.
pub fn cause(node: &Node, name: &str) -> Result<Failure, Problem> {
    check_name(node, name, [])?;
    let mut failure = Failure::new(name.to_lowercase().leak(), "");
    failure.is_final = FINAL_CAUSES.contains(&failure.kind);
    Ok(failure)
}

const NEEDS_TABLE: &str = "expected a table of keys";

struct Condition {
    path: Path,
    /// Any of these will do. With none, the field only has to be set.
    choices: Vec<Text>,
}

impl Condition {
    fn holds_at(&self, path: &Path, document: &dyn Document, values: &Values) -> bool {
        document.find(path).is_some_and(|found| {
            let is_met = |choice: &Text| {
                choice
                    .evaluate(values)
                    .is_ok_and(|wanted| found.value.equals(&wanted))
            };
            (self.choices.is_empty() && found.is_set) || self.choices.iter().any(is_met)
        })
    }
}

/// Conditions whose paths go through the same `*` must hold for one and the same entry.
fn all_hold(tests: Vec<(Path, &Condition)>, document: &dyn Document, values: &Values) -> bool {
    let Some(entry) = tests
        .iter()
        .find_map(|(path, _)| Some(path.0[..=path.wildcard()?].to_vec()))
    else {
        return tests
            .iter()
            .all(|(path, it)| it.holds_at(path, document, values));
    };
    let (inside, others): (Vec<_>, _) = tests
        .into_iter()
        .partition(|(path, _)| path.0.starts_with(&entry));
    let holds_in = |chosen: &Path| {
        let tests = inside
            .iter()
            .map(|(path, it)| (chosen.join(&path.0[entry.len()..]), *it));
        all_hold(tests.collect(), document, values)
    };
    all_hold(others, document, values) && Path(entry.clone()).expand(document).iter().any(holds_in)
}

/// All of them must hold.
pub struct Conditions(Vec<Condition>);

impl Conditions {
    pub fn read(node: &Node, shape: Shape<'_>, variables: &Variables) -> Result<Self, Problem> {
        let mut conditions = Self(Vec::new());
        conditions.add("", node, shape, variables)?;
        Ok(conditions)
    }

    fn add(
        &mut self,
        prefix: &str,
        node: &Node,
        shape: Shape<'_>,
        variables: &Variables,
    ) -> Result<(), Problem> {
        for (name, node) in node.table(NEEDS_TABLE)? {
            let name = format!("{prefix}.{name}");
            if !node.entries().is_empty() {
                self.add(&name, node, shape, variables)?;
                continue;
            }
            let path = Path::new(&name);
            check(shape, &path, None).map_err(|cause| node.problem(cause))?;
            let mut choices = Vec::new();
            for item in node.items() {
                match Text::read(item, variables)? {
                    Text::Constant(value) if value == "*".into() => {}
                    Text::Constant(value) => {
                        let typed = check(shape, &path, Some(value));
                        choices.extend(
                            typed
                                .map_err(|cause| item.problem(cause))?
                                .map(Text::Constant),
                        );
                    }
                    template => choices.push(template),
                }
            }
            self.0.push(Condition { path, choices });
        }
        Ok(())
    }

    /// The same conditions, with the values that their templates have now.
    pub fn evaluated(&self, values: &Values) -> Result<Self, Failure> {
        let evaluate = |Condition { path, choices }: &Condition| {
            let choices = choices
                .iter()
                .map(|it| Ok(Text::Constant(it.evaluate(values)?.into_owned())));
            Ok(Condition {
                path: path.clone(),
                choices: choices.collect::<Result<_, Failure>>()?,
            })
        };
        self.0
            .iter()
            .map(evaluate)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn first_broken(&self, document: &dyn Document, values: &Values) -> Option<&Path> {
        let (in_lists, plain): (Vec<_>, Vec<_>) =
            self.0.iter().partition(|it| it.path.wildcard().is_some());
        let tests = Vec::from_iter(in_lists.iter().map(|it| (it.path.clone(), *it)));
        let broken = plain
            .into_iter()
            .find(|it| !it.holds_at(&it.path, document, values));
        let broken = broken.or_else(|| {
            in_lists
                .first()
                .copied()
                .filter(|_| !all_hold(tests, document, values))
        });
        broken.map(|condition| &condition.path)
    }

    pub fn hold(&self, document: &dyn Document, values: &Values) -> bool {
        self.first_broken(document, values).is_none()
    }

    /// What the fields that they look at hold, for an error's message.
    pub fn describe(&self, document: &dyn Document) -> Vec<String> {
        self.0
            .iter()
            .map(|condition| describe(document, &condition.path))
            .collect()
    }
}

fn describe(document: &dyn Document, path: &Path) -> String {
    match document.find(path) {
        None => format!("no {path}"),
        Some(found)
            if matches!(found.value, Value::Text(_) | Value::Bytes(_))
                && sounds_secret(&path.to_string()) =>
        {
            format!("{path} = (hidden)")
        }
        Some(found) => format!("{path} = {found}"),
    }
}

struct Capture {
    variable: Variable,
    path: Path,
    /// Whether the document may lack it, which leaves the variable as it was.
    is_optional: bool,
}

pub struct Captures(Vec<Capture>);

impl Captures {
    pub fn read(node: &Node, shape: Shape<'_>, variables: &Variables) -> Result<Self, Problem> {
        let captures = node.table(NEEDS_TABLE)?.iter().map(|(name, node)| {
            let variable = variables
                .require(name)
                .map_err(|cause| node.problem(cause))?;
            if matches!(variable, Variable::NowMs | Variable::NowSeconds) {
                return Err(node.problem("is the bot's own clock; choose another name"));
            }
            let written = node.read::<String>()?;
            let optional = written.strip_suffix('?');
            Ok(Capture {
                variable,
                path: path(node, optional.unwrap_or(&written), shape)?,
                is_optional: optional.is_some(),
            })
        });
        captures.collect::<Result<_, _>>().map(Self)
    }

    pub fn variables(&self) -> impl Iterator<Item = Variable> {
        self.0.iter().map(|it| it.variable)
    }

    pub fn secret_paths(&self, variables: &Variables) -> impl Iterator<Item = &Path> {
        let secrets = self.0.iter().filter(|it| variables.is_secret(it.variable));
        secrets.map(|it| &it.path)
    }

    /// `subject` names the document in an error.
    pub fn take(
        &self,
        subject: &str,
        document: &dyn Document,
        values: &mut Values,
    ) -> Result<(), Failure> {
        for Capture {
            variable,
            path,
            is_optional,
        } in &self.0
        {
            let found = document.find(path);
            if !found.map_or(*is_optional, |found| values.set(*variable, found.value)) {
                let failure = Failure::new("bad_reply", format!("{subject} has no usable {path}"));
                return Err(failure.with_hint("Check the paths in this step's `capture`."));
            }
        }
        Ok(())
    }
}

fn path(node: &Node, written: &str, shape: Shape<'_>) -> Result<Path, Problem> {
    let path = Path::new(written);
    if path.wildcard().is_some() {
        return Err(node.problem("needs one field; pick from the list by number"));
    }
    check(shape, &path, None).map_err(|cause| node.problem(cause))?;
    Ok(path)
}

/// The keys `expect`, `errors`, `reason` and `capture` of a step.
pub struct Checks {
    expect: Conditions,
    errors: Vec<(Failure, Conditions)>,
    reason: Option<Path>,
    pub captures: Captures,
}

impl Checks {
    pub fn read(step: &Node, shape: Shape<'_>, variables: &Variables) -> Result<Self, Problem> {
        let errors = step.at("errors");
        let errors = errors.table(NEEDS_TABLE)?.iter().map(|(name, node)| {
            Ok((
                cause(node, name)?,
                Conditions::read(node, shape, variables)?,
            ))
        });
        Ok(Self {
            expect: Conditions::read(&step.at("expect"), shape, variables)?,
            errors: errors.collect::<Result<_, Problem>>()?,
            reason: step
                .get("reason")
                .map(|node| path(node, &node.read::<String>()?, shape))
                .transpose()?,
            captures: Captures::read(&step.at("capture"), shape, variables)?,
        })
    }

    /// Whether any of them looks at the document.
    pub fn reads(&self) -> bool {
        !(self.expect.is_empty() && self.errors.is_empty() && self.captures.0.is_empty())
    }

    /// The first of the profile's own errors that the document stands for.
    pub fn named_error(
        &self,
        subject: &str,
        document: &dyn Document,
        values: &Values,
    ) -> Result<(), Failure> {
        match self
            .errors
            .iter()
            .find(|(_, conditions)| conditions.hold(document, values))
        {
            Some((cause, conditions)) => {
                Err(self.explain(cause, subject, &conditions.describe(document), document))
            }
            None => Ok(()),
        }
    }

    pub fn judge(
        &self,
        subject: &str,
        document: &dyn Document,
        values: &Values,
    ) -> Result<(), Failure> {
        self.named_error(subject, document, values)?;
        let Some(path) = self.expect.first_broken(document, values) else {
            return Ok(());
        };
        let cause = Failure::new("bad_reply", "")
            .with_hint("The reply does not hold what this step's `expect` asks for.");
        Err(self.explain(&cause, subject, &[describe(document, path)], document))
    }

    /// Words a failure with the `facts` that led to it, and the server's own reason.
    pub fn explain(
        &self,
        cause: &Failure,
        subject: &str,
        facts: &[String],
        document: &dyn Document,
    ) -> Failure {
        let mut message = subject.to_owned();
        if !facts.is_empty() {
            message += &format!(" has {}", facts.join(", "));
        }
        let reason = self.reason.as_ref().and_then(|path| document.find(path));
        if let Some(reason) = reason.filter(|reason| reason.is_set) {
            message += &format!(": {reason}");
        }
        Failure {
            message,
            ..cause.clone()
        }
    }
}
