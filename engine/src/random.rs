//! Seeded randomness.

use rand::SeedableRng;

/// The one generator of the project. Its algorithm is fixed, so a seed gives the same draws on every machine.
pub type Generator = rand_pcg::Pcg64Mcg;

/// A generator for one `purpose`. Purposes draw apart, so changing one policy leaves the others' draws alone and runs
/// with one seed can be compared in pairs.
pub fn stream(seed: u64, purpose: &str) -> Generator {
    let fnv = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    Generator::seed_from_u64(seed.to_le_bytes().into_iter().chain(purpose.bytes()).fold(0xcbf2_9ce4_8422_2325, fnv))
}
