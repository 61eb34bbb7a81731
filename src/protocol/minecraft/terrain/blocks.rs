//! What each block state of a release is to a walker, from the generated `blocks.txt`.

use crate::model::Block;

const TABLES: &str = include_str!("blocks.txt");

/// Blocks by number: a release's states, or a section's palette.
pub struct BlockTable(pub Vec<Block>);

impl BlockTable {
    /// All that holds in every release: state 0 is air.
    pub fn air_only() -> Self {
        Self(vec![Block::Free])
    }

    /// `None` for a release that is newer than the table.
    pub fn of(protocol: i32) -> Option<Self> {
        let mut lines = TABLES
            .lines()
            .map(|line| line.split_once(' ').unwrap_or((line, "")));
        let (_, runs) = lines
            .rfind(|(since, _)| since.parse().is_ok_and(|since: i32| since <= protocol))
            .expect("the table starts at the oldest release");
        let blocks = runs.split_whitespace().flat_map(|run| {
            let (count, letter) = run.split_at(run.len() - 1);
            let block = match letter {
                "f" => Block::Free,
                "w" => Block::Water,
                "h" => Block::Hazard,
                _ => Block::Solid,
            };
            std::iter::repeat_n(block, count.parse().expect("a generated count"))
        });
        (!runs.is_empty()).then(|| Self(blocks.collect()))
    }

    /// A block that we do not know is safest taken for solid.
    #[inline]
    pub fn block(&self, number: usize) -> Block {
        self.0.get(number).copied().unwrap_or(Block::Solid)
    }
}
