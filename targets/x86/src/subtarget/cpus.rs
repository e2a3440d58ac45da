//! The features of each CPU that has the 64-bit mode.

use super::Feature::{self, *};

/// The names of CPUs that have the same features, one that has fewer, and what they add to its.
#[rustfmt::skip]
const CPUS: &[(&str, &str, &[Feature])] = &[
    ("x86-64 generic", "", &[X87, Sse2]),
    ("athlon-fx athlon64 k8 opteron", "x86-64", &[Prfchw]),
    ("athlon64-sse3 k8-sse3 opteron-sse3", "athlon-fx", &[Sse3, Cx16]),
    ("nocona", "x86-64", &[Sse3, Cx16]),
    ("core2 core_2_duo_ssse3", "nocona", &[Ssse3]),
    ("bonnell atom", "core2", &[Movbe]),
    ("penryn core_2_duo_sse4_1", "core2", &[Sse41]),
    ("amdfam10 barcelona", "athlon64-sse3", &[Popcnt, Lzcnt, Sse4a]),
    ("btver1", "amdfam10", &[Ssse3]),
    ("nehalem core_i7_sse4_2 corei7 x86-64-v2", "penryn", &[Sse42, Popcnt, Crc32]),
    ("westmere core_aes_pclmulqdq", "nehalem", &[Pclmul]),
    ("silvermont atom_sse4_2 slm", "westmere", &[Movbe, Rdrand, Prfchw]),
    ("sandybridge core_2nd_gen_avx corei7-avx", "westmere", &[Avx, Xsaveopt]),
    ("bdver1", "westmere", &[Avx, Lzcnt, Aes, Xsave, Sse4a, Prfchw]),
    ("ivybridge core-avx-i core_3rd_gen_avx", "sandybridge", &[F16c, Rdrand, Fsgsbase]),
    ("x86-64-v3", "nehalem", &[Avx2, Fma, F16c, Bmi, Bmi2, Lzcnt, Movbe, Xsave]),
    ("bdver2", "bdver1", &[Fma, F16c, Bmi]),
    ("x86-64-v4", "x86-64-v3", &[Avx512]),
    ("btver2", "bdver1", &[F16c, Bmi, Movbe, Xsaveopt]),
    ("bdver3", "bdver2", &[Xsaveopt, Fsgsbase]),
    ("goldmont atom_sse4_2_movbe", "silvermont", &[Aes, Sha, Xsaveopt, Xsavec, Xsaves, Rdseed, Fsgsbase, Clflushopt]),
    ("haswell core-avx2 core_4th_gen_avx core_4th_gen_avx_tsx",
        "x86-64-v3", &[Pclmul, Xsaveopt, Rdrand, Fsgsbase, Invpcid]),
    ("goldmont-plus goldmont_plus", "goldmont", &[Rdpid, Ptwrite]),
    ("broadwell core_5th_gen_avx core_5th_gen_avx_tsx", "haswell", &[Rdseed, Prfchw]),
    ("bdver4", "bdver3", &[Avx2, Bmi2, Movbe, Rdrand, Mwaitx]),
    ("tremont", "goldmont-plus", &[Gfni, Clwb]),
    ("knl knm mic_avx512", "broadwell", &[Avx512, Aes]),
    ("skylake", "broadwell", &[Aes, Xsavec, Xsaves, Clflushopt]),
    ("cannonlake", "skylake", &[Avx512, Sha, Pku]),
    ("skylake-avx512 cascadelake cooperlake skx skylake_avx512", "skylake", &[Avx512, Clwb, Pku]),
    ("znver1", "bdver4", &[Sha, Xsavec, Xsaves, Rdseed, Clflushopt, Clzero]),
    ("icelake-client icelake_client rocketlake", "cannonlake", &[Gfni, Vaes, Vpclmulqdq, Rdpid]),
    ("znver2", "znver1", &[Rdpid, Rdpru, Clwb, Wbnoinvd]),
    ("icelake-server icelake_server", "icelake-client", &[Clwb, Wbnoinvd]),
    ("tigerlake", "icelake-client", &[Clwb, Movdiri, Movdir64b, Shstk]),
    ("znver3", "znver2", &[Vaes, Vpclmulqdq, Invpcid, Pku]),
    ("alderlake arrowlake arrowlake-s arrowlake_s gracemont lunarlake meteorlake pantherlake raptorlake \
      wildcatlake",
        "skylake", &[Sha, Gfni, Vaes, Vpclmulqdq, AvxVnni, Rdpid, Clwb, Movdiri, Movdir64b, Waitpkg,
            Serialize, Pku, Ptwrite, Shstk]),
    ("znver4", "znver3", &[Avx512, Gfni, Shstk]),
    ("sierraforest clearwaterforest grandridge", "alderlake", &[Cldemote]),
    ("novalake", "alderlake", &[Avx512]),
    ("znver5", "znver4", &[AvxVnni, Movdiri, Movdir64b]),
    ("sapphirerapids diamondrapids emeraldrapids graniterapids graniterapids-d graniterapids_d",
        "sierraforest", &[Avx512, Wbnoinvd, Tsxldtrk]),
];

/// The features that `cpu` has, without some that those imply.
pub(super) fn features_of(cpu: &str) -> Option<impl Iterator<Item = Feature> + use<>> {
    let find = |cpu: &str| CPUS.iter().find(|row| row.0.split(' ').any(|name| name == cpu));
    Some(std::iter::successors(Some(find(cpu)?), move |row| find(row.1)).flat_map(|row| row.2).copied())
}
