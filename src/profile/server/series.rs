//! A metric's name with its labels, which is spelled alike on a Prometheus page and in a profile.

#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    pub name: String,
    pub labels: Vec<Label>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub name: String,
    /// False for `!=`, which only a profile has.
    pub is_equal: bool,
    pub value: String,
}

/// A name, and the text after it.
fn word(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let fits = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | ':' | '.');
    let (word, rest) = text.split_at(text.find(|c| !fits(c)).unwrap_or(text.len()));
    let starts_well = word.starts_with(|c: char| !c.is_ascii_digit());
    starts_well.then_some((word, rest.trim_start()))
}

/// The text within quotes, and the text after them.
fn quoted(text: &str) -> Option<(String, &str)> {
    let mut characters = text.trim_start().chars();
    let quote = characters.next().filter(|c| matches!(c, '"' | '\''))?;
    let mut value = String::new();
    loop {
        value.push(match characters.next()? {
            '\\' => characters.next().map(|c| if c == 'n' { '\n' } else { c })?,
            c if c == quote => return Some((value, characters.as_str().trim_start())),
            c => c,
        });
    }
}

impl Series {
    /// The name that a line starts with.
    pub fn name_in(line: &str) -> Option<&str> {
        Some(word(line)?.0)
    }

    /// Reads `name` or `name{label="value",..}`, and also gives the text after it.
    pub fn split(text: &str) -> Option<(Self, &str)> {
        let (name, mut rest) = word(text)?;
        let mut labels = Vec::new();
        if let Some(mut within) = rest.strip_prefix('{') {
            rest = loop {
                if let Some(after) = within.trim_start().strip_prefix('}') {
                    break after.trim_start();
                }
                let (name, after) = word(within)?;
                let negated = after.strip_prefix('!');
                let (value, after) = quoted(negated.unwrap_or(after).strip_prefix('=')?)?;
                labels.push(Label {
                    name: name.to_owned(),
                    is_equal: negated.is_none(),
                    value,
                });
                within = after.strip_prefix(',').unwrap_or(after);
            };
        }
        let name = name.to_owned();
        Some((Self { name, labels }, rest))
    }

    pub fn label(&self, name: &str) -> Option<&str> {
        let found = self.labels.iter().find(|label| label.name == name);
        found.map(|label| label.value.as_str())
    }

    /// Whether `other` has the labels that this asks for. A missing label is an empty one.
    pub fn admits(&self, other: &Self) -> bool {
        self.labels.iter().all(|wanted| {
            let found = other.label(&wanted.name).unwrap_or_default();
            // Exporters differ over `le="1"` and `le="1.0"`.
            let is_bound = matches!(wanted.name.as_str(), "le" | "quantile");
            let number = found.parse::<f64>().ok().filter(|_| is_bound);
            let is_same = found == wanted.value
                || number.is_some_and(|number| wanted.value.parse() == Ok(number));
            is_same == wanted.is_equal
        })
    }
}
