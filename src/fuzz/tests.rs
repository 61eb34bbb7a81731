//! Keeps the targets working: each seed still gets through, and damaged seeds cause no panic.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;

fn exercise(target: &Target, rounds: usize) {
    let corpus = tempfile::tempdir().unwrap();
    target.write_seeds(corpus.path());
    let read = |number| std::fs::read(corpus.path().join(format!("seed-{number}"))).ok();
    let seeds = Vec::from_iter((0..).map_while(read));
    let stuck = Vec::from_iter((0..seeds.len()).filter(|&it| !(target.run)(&seeds[it])));
    assert_eq!(stuck, [0; 0], "these of {} seeds are stuck", seeds.len());
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let refused = (0..rounds).filter(|_| {
        let mut input = seeds[random.random_range(..seeds.len())].clone();
        for _ in 0..3 {
            let place = random.random_range(..input.len());
            input[place] = input[random.random_range(..input.len())];
        }
        !(target.run)(&input)
    });
    assert!((1..rounds).contains(&refused.count()));
}

#[test]
fn minecraft() {
    exercise(&MINECRAFT, 300);
}

#[test]
fn described() {
    exercise(&DESCRIBED, 1000);
}

#[test]
fn kcp() {
    exercise(&KCP, 300);
}

#[test]
fn mms() {
    exercise(&MMS, 200);
}

#[test]
fn written() {
    exercise(&WRITTEN, 200);
}

#[test]
fn results() {
    exercise(&RESULTS, 60);
}
