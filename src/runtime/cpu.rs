//! The CPU to name to a compiler that would otherwise guess it.

use super::recipe::Machine;

/// The highest x86-64 level whose instructions this CPU has, as LLVM 12 and later spell it.
///
/// It goes by the features that the CPU reports, so it is right for a model that is newer than the
/// compiler, and in a virtual machine that hides some of them.
pub fn x86_level(machine: &Machine) -> &'static str {
    let lacks = |extension: &str| machine.cpu_lacks.iter().any(|name| name == extension);
    let [v2, v3, v4] = detected_levels();
    match (v2 && !lacks("sse4.2"), v3 && !lacks("avx2"), v4) {
        (true, true, true) => "x86-64-v4",
        (true, true, false) => "x86-64-v3",
        (true, false, _) => "x86-64-v2",
        (false, ..) => "x86-64",
    }
}

/// Whether the CPU has what each of the levels 2, 3 and 4 adds to the one below.
#[cfg(target_arch = "x86_64")]
fn detected_levels() -> [bool; 3] {
    macro_rules! has_all {
        ($($feature:tt),+) => { $(std::arch::is_x86_feature_detected!($feature))&&+ };
    }
    [
        has_all!("cmpxchg16b", "popcnt", "sse3", "ssse3", "sse4.1", "sse4.2"),
        has_all!(
            "avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "lzcnt", "movbe"
        ),
        has_all!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"),
    ]
}

#[cfg(not(target_arch = "x86_64"))]
fn detected_levels() -> [bool; 3] {
    [false; 3]
}
