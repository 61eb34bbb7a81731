#![no_main]

use tickswarm::fuzz::MMS;

libfuzzer_sys::fuzz_target!(
    init: MMS.write_seeds(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/mms").as_ref()),
    |input: &[u8]| {
        (MMS.run)(input);
    }
);
