//! How `check` runs a script: every step, and soon. Repeats run one after another whatever their
//! period, each until it has taken all its branches.

use std::ops::Range;
use std::time::Duration;

use super::{Branch, Instruction, Script};

/// Before each round, and the longest that a `wait` step takes.
pub const GAP: Duration = Duration::from_millis(500);
pub const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub struct Trial {
    /// The bot's number within its group. The steps on joining run once, so bots share them out.
    rank: usize,
    /// Where each branch that has been taken starts.
    taken: Vec<usize>,
    taken_before_round: usize,
    /// The repeat that last ran.
    repeat: Option<usize>,
}

impl Script {
    fn picks(&self, steps: Range<usize>) -> impl Iterator<Item = &Vec<Branch>> {
        self.instructions[steps].iter().filter_map(|it| match it {
            Instruction::Pick(branches) => Some(branches),
            _ => None,
        })
    }

    /// The bots that a trial needs, to take each branch of a `pick` among the steps on joining.
    pub fn trial_bots(&self) -> usize {
        let end = (self.repeats.first()).map_or(self.instructions.len(), |it| it.steps.start);
        self.picks(0..end).map(Vec::len).max().unwrap_or(1)
    }
}

impl Trial {
    pub fn new(rank: usize) -> Self {
        Self {
            rank,
            taken: Vec::new(),
            taken_before_round: 0,
            repeat: None,
        }
    }

    fn has_new_branch(&self, script: &Script, steps: &Range<usize>) -> bool {
        (script.picks(steps.clone()).flatten()).any(|it| !self.taken.contains(&it.steps.start))
    }

    pub fn pick<'a>(&mut self, script: &Script, branches: &'a [Branch]) -> &'a Branch {
        let is_new = |branch: &&Branch| {
            !self.taken.contains(&branch.steps.start) || self.has_new_branch(script, &branch.steps)
        };
        let mut in_turn = (branches.iter().cycle().skip(self.rank)).take(branches.len());
        let branch = in_turn.find(is_new).unwrap_or(&branches[0]);
        if !self.taken.contains(&branch.steps.start) {
            self.taken.push(branch.steps.start);
        }
        branch
    }

    /// The repeat to run next, if any is left.
    pub fn next_round(&mut self, script: &Script) -> Option<usize> {
        let took_new =
            std::mem::replace(&mut self.taken_before_round, self.taken.len()) < self.taken.len();
        let next = match self.repeat {
            None => 0,
            Some(last) if took_new && self.has_new_branch(script, &script.repeats[last].steps) => {
                last
            }
            Some(last) => last + 1,
        };
        self.repeat = Some(next);
        (next < script.repeats.len()).then_some(next)
    }
}
