#![no_main]

use tickswarm::fuzz::RESULTS;

libfuzzer_sys::fuzz_target!(
    init: RESULTS.write_seeds(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/results").as_ref()),
    |input: &[u8]| {
        (RESULTS.run)(input);
    }
);
