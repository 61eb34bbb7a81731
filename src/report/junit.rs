//! JUnit XML, which CI systems show as a list of tests.

use std::collections::HashMap;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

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

impl Case {
    pub fn new(name: impl Into<String>, message: String, has_passed: bool) -> Self {
        let state = if has_passed {
            State::Passed
        } else {
            State::Failed
        };
        Self {
            name: name.into(),
            message,
            state,
        }
    }
}

/// GitLab knows a test by its class and name, and keeps one of any that share both. So neither
/// `suite` nor a case's name may hold what differs between runs, such as a label or a value.
pub fn junit(suite: &str, cases: &[Case]) -> String {
    // The library takes out control characters, but not these two, which XML cannot hold either.
    let text = |text: &str| text.replace(['\u{fffe}', '\u{ffff}'], " ");
    let mut tests = TestSuite::new(text(suite));
    let mut uses = HashMap::new();
    for case in cases {
        let name = match uses
            .entry(&case.name)
            .and_modify(|it| *it += 1)
            .or_insert(1)
        {
            1 => text(&case.name),
            nth => format!("{} ({nth})", text(&case.name)),
        };
        let status = match case.state {
            State::Passed => TestCaseStatus::success(),
            State::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
            State::Skipped => TestCaseStatus::skipped(),
        };
        let (mut test, message) = (TestCase::new(name, status), text(&case.message));
        test.status.set_message(&message).set_description(&message);
        test.system_out = (case.state == State::Passed).then(|| message.into());
        test.set_classname(text(suite));
        tests.add_test_case(test);
    }
    let mut report = Report::unnamed();
    report.add_test_suite(tests);
    report.to_string().expect("memory can be written")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cases_of_one_name_are_told_apart() {
        let case = |state| Case {
            name: "a < 1".into(),
            message: "2".into(),
            state,
        };
        let xml = junit("suite", &[case(State::Failed), case(State::Passed)]);
        assert!(
            xml.contains(r#"name="a &lt; 1" classname="suite""#),
            "{xml}"
        );
        assert!(
            xml.contains(r#"name="a &lt; 1 (2)" classname="suite""#),
            "{xml}"
        );
        assert!(xml.contains(r#"<failure message="2">2<"#), "{xml}");
    }
}
