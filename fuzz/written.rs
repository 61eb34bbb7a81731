#![no_main]

use tickswarm::fuzz::WRITTEN;

libfuzzer_sys::fuzz_target!(
    init: WRITTEN.write_seeds(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/written").as_ref()),
    |input: &[u8]| {
        (WRITTEN.run)(input);
    }
);
