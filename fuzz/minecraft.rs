#![no_main]

use tickswarm::fuzz::MINECRAFT;

libfuzzer_sys::fuzz_target!(
    init: MINECRAFT.write_seeds(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/minecraft").as_ref()),
    |input: &[u8]| {
        (MINECRAFT.run)(input);
    }
);
