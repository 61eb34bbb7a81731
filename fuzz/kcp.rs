#![no_main]

use tickswarm::fuzz::KCP;

libfuzzer_sys::fuzz_target!(
    init: KCP.write_seeds(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/kcp").as_ref()),
    |input: &[u8]| {
        (KCP.run)(input);
    }
);
