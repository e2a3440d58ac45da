//! The names of the control and status registers.

/// Runs of registers with consecutive numbers, each after its first number.
#[rustfmt::skip]
const RUNS: &[(i64, &str)] = &[
    (0x001, "fflags frm fcsr"), (0x008, "vstart vxsat vxrm"), (0x00f, "vcsr"), (0x011, "ssp"), (0x015, "seed"), (0x017, "jvt"),
    (0xc00, "cycle time instret"), (0xc20, "vl vtype vlenb"),
    (0x100, "sstatus"), (0x104, "sie stvec scounteren"), (0x10a, "senvcfg"), (0x140, "sscratch sepc scause stval sip"),
    (0x14d, "stimecmp"), (0x150, "siselect sireg"), (0x15c, "stopei"), (0x180, "satp"), (0xda0, "scountovf"), (0xdb0, "stopi"),
    (0x200, "vsstatus"), (0x204, "vsie vstvec"), (0x240, "vsscratch vsepc vscause vstval vsip"), (0x24d, "vstimecmp"),
    (0x280, "vsatp"), (0x600, "hstatus"), (0x602, "hedeleg hideleg hie htimedelta hcounteren hgeie"), (0x60a, "henvcfg"),
    (0x643, "htval hip hvip"), (0x64a, "htinst"), (0x680, "hgatp"), (0xe12, "hgeip"),
    (0x300, "mstatus misa medeleg mideleg mie mtvec mcounteren"), (0x30a, "menvcfg"), (0x320, "mcountinhibit"),
    (0x340, "mscratch mepc mcause mtval mip"), (0x34a, "mtinst mtval2"), (0x747, "mseccfg"), (0xb00, "mcycle"),
    (0xb02, "minstret"), (0xf11, "mvendorid marchid mimpid mhartid mconfigptr"),
    (0x7a0, "tselect tdata1 tdata2 tdata3"), (0x7b0, "dcsr dpc dscratch0 dscratch1"),
];

/// Registers whose names end in an index: the stem, the number for index 0, and the indices.
#[rustfmt::skip]
const FAMILIES: &[(&str, i64, std::ops::Range<i64>)] = &[
    ("hpmcounter", 0xc00, 3..32), ("mhpmcounter", 0xb00, 3..32), ("mhpmevent", 0x320, 3..32), ("pmpcfg", 0x3a0, 0..16),
    ("pmpaddr", 0x3b0, 0..64), ("sstateen", 0x10c, 0..4), ("mstateen", 0x30c, 0..4), ("hstateen", 0x60c, 0..4),
];

pub(super) fn number(name: &str) -> Option<i64> {
    let in_run =
        RUNS.iter().find_map(|(first, names)| Some(first + names.split(' ').position(|it| it == name)? as i64));
    in_run.or_else(|| {
        let mut indices =
            FAMILIES.iter().filter_map(|family| Some((family, name.strip_prefix(family.0)?.parse().ok()?)));
        indices.find(|(family, index)| family.2.contains(index)).map(|(family, index): (_, i64)| family.1 + index)
    })
}
