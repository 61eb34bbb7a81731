//! The protocol numbers of the releases in which a layout or a rule first appeared.

pub const V1_9: i32 = 107;
pub const V1_9_1: i32 = 108;
pub const V1_10: i32 = 210;
pub const V1_11: i32 = 315;
pub const V1_12: i32 = 335;
pub const V1_13: i32 = 393;
pub const V1_14: i32 = 477;
pub const V1_15: i32 = 573;
pub const V1_16: i32 = 735;
pub const V1_16_2: i32 = 751;
pub const V1_17: i32 = 755;
pub const V1_18: i32 = 757;
pub const V1_18_2: i32 = 758;
pub const V1_19: i32 = 759;
pub const V1_19_1: i32 = 760;
pub const V1_19_3: i32 = 761;
pub const V1_20: i32 = 763;
pub const V1_20_2: i32 = 764;
pub const V1_20_3: i32 = 765;
pub const V1_20_5: i32 = 766;
pub const V1_21: i32 = 767;
pub const V1_21_2: i32 = 768;
pub const V1_21_5: i32 = 770;
pub const V1_21_6: i32 = 771;
pub const V1_21_9: i32 = 773;
pub const V26_1: i32 = 775;
