//! JUnit XML, which CI systems show as a list of tests.

use std::fmt::Write;

use super::text::escaped;

pub struct Case {
    pub name: String,
    pub message: String,
    pub state: State,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Passed,
    Failed,
    /// Neither shown to hold nor shown not to.
    Skipped,
}

impl State {
    pub fn passed_if(held: bool) -> Self {
        if held { Self::Passed } else { Self::Failed }
    }
}

pub fn junit(suite: &str, cases: &[Case]) -> String {
    let suite = escaped(suite);
    let count = |state| cases.iter().filter(|case| case.state == state).count();
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"{suite}\" \
         tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"{}\">\n",
        cases.len(),
        count(State::Failed),
        count(State::Skipped)
    );
    for case in cases {
        let (name, message) = (escaped(&case.name), escaped(&case.message));
        let body = match case.state {
            State::Passed => format!("<system-out>{message}</system-out>"),
            State::Failed => format!("<failure message=\"{message}\">{message}</failure>"),
            State::Skipped => format!("<skipped message=\"{message}\"/>"),
        };
        let _ = writeln!(
            xml,
            "    <testcase classname=\"{suite}\" name=\"{name}\">{body}</testcase>"
        );
    }
    xml + "  </testsuite>\n</testsuites>\n"
}
