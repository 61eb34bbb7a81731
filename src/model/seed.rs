//! Independent seeds from one, so that a bot's choices depend on no other bot, thread or shard.

/// SplitMix64's mixing step, over a seed and the number of one of its branches.
pub fn derive_seed(seed: u64, branch: u64) -> u64 {
    let mut mixed = seed.wrapping_add(branch.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}
