#![no_main]

use tickswarm::fuzz::DESCRIBED;

libfuzzer_sys::fuzz_target!(
    init: DESCRIBED.write_seeds(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/described").as_ref()),
    |input: &[u8]| {
        (DESCRIBED.run)(input);
    }
);
