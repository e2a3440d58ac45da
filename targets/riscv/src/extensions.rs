//! Which extensions a CPU, a profile or a feature brings, and the ISA string that names them.

use std::collections::BTreeSet;

use tenon_sdk::Options;

/// What all code may use, with the parts that were later given names of their own.
pub(crate) const RV64GC: &str = "i m a f d c zicsr zmmul zaamo zalrsc zca zcd";

/// What each of these CPUs, profiles and extensions includes. Any other CPU has just RV64GC.
#[rustfmt::skip]
const INCLUDED: &[(&str, &str)] = &[
    ("andes-ax25 andes-ax45 andes-nx45", "xandesperf zifencei"),
    ("andes-ax45mpv", "v andes-ax45"),
    ("mips-p8700", "zba zbb zifencei xmipscbop xmipscmov xmipsexectl xmipslsp"),
    ("sifive-p450", "b za64rs zfhmin zic64b zicbom zicbop zicboz ziccamoa ziccif zicclsm ziccrse zifencei zihintntl \
        zihintpause zihpm zkt"),
    ("sifive-p470", "sifive-p670 xsifivecdiscarddlone xsifivecflushdlone"),
    ("sifive-p550", "zba zbb zifencei"),
    ("sifive-p670", "sifive-p450 v zvbb zvknc zvkng zvksc zvksg"),
    ("sifive-p870", "rva23u64 sifive-p670 zama16b zfh zkr zvfbfwma zvfh"),
    ("sifive-s76", "zifencei zihintpause"),
    ("rocket-rv64 sifive-s21 sifive-s51 sifive-s54 sifive-u54 sifive-u74 syntacore-scr3-rv64 syntacore-scr4-rv64 \
        syntacore-scr5-rv64", "zifencei"),
    ("sifive-x280", "v zba zbb zfh zifencei zvfh zvl512b"),
    ("sifive-x390", "b v za64rs zawrs zcb zcmop zfa zfh zic64b zicbom zicbop zicboz ziccamoa ziccif ziccrse zicfiss \
        zicntr zicond zifencei zihintntl zihintpause zihpm zkr zkt zvbb zvfbfwma zvfh zvkt zvl1024b \
        xsifivecdiscarddlone xsifivecflushdlone"),
    ("spacemit-x60", "rva22s64 v sscofpmf sstc svnapot xsmtvdot zbc zbkc zfh zicond zvfh zvkt zvl256b"),
    ("syntacore-scr7", "b v zbc zifencei zkn"),
    ("tt-ascalon-d8", "rva23s64 smaia ssaia ssstrict zfh zvfbfwma zvfh zvknc zvkng zvl256b"),
    ("veyron-v1", "b xventanacondops zbc zicbom zicbop zicboz zicntr zifencei zihintpause zihpm"),
    ("xiangshan-kunminghu", "rva23s64 smaia smcsrind smdbltrp smmpm smnpm smrnmi smstateen ssaia sscsrind ssdbltrp sspm \
        ssstrict zacas zbc zfh zkn zks zvfh"),
    ("xiangshan-nanhu", "b svinval zbc zicbom zicboz zifencei zkn zks"),

    ("rva20u64", "za128rs ziccamoa ziccif zicclsm ziccrse zicntr"),
    ("rva20s64", "rva20u64 ssccptr sstvala sstvecd svade svbare zifencei"),
    ("rva22u64 rvb23u64", "b za64rs zic64b zicbom zicbop zicboz ziccamoa ziccif zicclsm ziccrse zicntr zihintpause zihpm zkt"),
    ("rva22s64 rvb23s64", "ssccptr sscounterenw sstvala sstvecd svade svbare svinval svpbmt zifencei"),
    ("rva22u64", "zfhmin"), ("rva22s64", "rva22u64"),
    ("rvb23u64", "zawrs zcb zcmop zfa zicond zihintntl zimop"), ("rvb23s64", "rvb23u64 sscofpmf sstc ssu64xl svnapot"),
    ("rva23u64", "rva22u64 rvb23u64 supm v zvbb zvfhmin zvkt"), ("rva23s64", "rva23u64 rvb23s64 sha ssnpm"),

    ("b", "zba zbb zbs"), ("zfh", "zfhmin"), ("zicfiss", "zimop"), ("smctr ssctr", "sscsrind"),
    ("sha", "h shcounterenw shgatpa shtvala shvsatpa shvstvala shvstvecd ssstateen"),
    ("zk", "zkn zkr zkt"), ("zkn zks", "zbkb zbkc zbkx"), ("zkn", "zknd zkne zknh"), ("zks", "zksed zksh"),
    ("xtheadvdot", "v"), ("v", "zve64d zvl128b"), ("zve64d", "zve64f"), ("zve64f", "zve32f zve64x"),
    ("zve64x", "zve32x zvl64b"), ("zve32x", "zvl32b"), ("zvbc zvknhb", "zve64x"),
    ("zvfbfa zvfbfmin zvfhmin zvfofp8min", "zve32f"), ("zvfbfa zvfbfwma", "zfbfmin"), ("zvfbfwma", "zvfbfmin"),
    ("zve32f zvbc32e zvkb zvkg zvkned zvknha zvksed zvksh zvqdotq", "zve32x"), ("zvfh", "zvfhmin zfhmin"),
    ("zvbb zvkn zvks", "zvkb"), ("zvkn", "zvkned zvknhb zvkt"), ("zvks", "zvksed zvksh zvkt"),
    ("zvknc zvkng", "zvkn"), ("zvksc zvksg", "zvks"), ("zvknc zvksc", "zvbc"), ("zvkng zvksg zvkgs", "zvkg"),
];

/// The versions that are not 1.0. A name that ends in `*` stands for all that start so.
#[rustfmt::skip]
const VERSIONS: &[(&str, &str)] = &[
    ("i a", "2p1"), ("f d q", "2p2"), ("m c zicntr zicsr zifencei zihintpause zihpm", "2p0"), ("xandes*", "5p0"),
    ("xrivos* xsfmclic xsfsclic zibi zvfbfa", "0p1"), ("xsfvfexpa* zvfofp8min", "0p2"), ("svukte", "0p3"),
    ("xsfvfexp* xsfvfbfexp*", "0p5"), ("smpmpmt xsfmm*", "0p6"), ("zvbc32e zvkgs", "0p7"), ("zvqdotq", "0p0"), ("p", "0p18"),
];

/// Whether `name` is among the words of `list`, of which one that ends in `*` stands for all that start so.
pub(crate) fn is_among(name: &str, list: &str) -> bool {
    list.split(' ').any(|word| word.strip_suffix('*').map_or(word == name, |start| name.starts_with(start)))
}

/// The names of CPUs, profiles and tuning features are not those of extensions.
fn is_extension(name: &str) -> bool {
    name.len() == 1 || name.starts_with(['s', 'x', 'z']) && !name.contains('-') && name != "sifive7"
}

/// A set of extensions, with all that they include.
#[derive(Clone, Debug, Default)]
pub(crate) struct Extensions(BTreeSet<String>);

impl Extensions {
    /// RV64GC and what the CPU has, as the features then change it.
    pub fn chosen(options: &Options<'_>) -> Self {
        let mut set = Self(RV64GC.split(' ').map(Into::into).collect());
        options.cpu().into_iter().for_each(|cpu| set.add(cpu));
        for (name, is_on) in options.features() {
            match name.trim_start_matches("experimental-") {
                name if is_on => set.add(name),
                name if set.has(name) && !is_among(name, RV64GC) => set.remove(name),
                _ => {}
            }
        }
        set
    }

    /// What ISA strings name, each with versions and underscores: `rv64i2p1_m2p0`. Commas separate them.
    pub fn named(strings: &str) -> Self {
        let (mut set, is_digit) = (Self::default(), |letter: char| letter.is_ascii_digit());
        for word in strings.split(',').filter_map(|string| string.strip_prefix("rv64")).flat_map(|all| all.split('_')) {
            let name = word.trim_end_matches(is_digit).strip_suffix('p').map(|rest| rest.trim_end_matches(is_digit));
            name.into_iter().for_each(|name| set.add(name));
        }
        set
    }

    fn add(&mut self, name: &str) {
        // The name may end up in assembly text.
        let is_word = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
        if is_extension(name) && !(is_word && self.0.insert(name.into())) {
            return;
        }
        for (_, included) in INCLUDED.iter().filter(|row| row.0.contains(name) && is_among(name, row.0)) {
            included.split(' ').for_each(|name| self.add(name));
        }
        // Each least length of the vectors includes its half.
        let length = name.strip_prefix("zvl").and_then(|rest| rest.strip_suffix('b')?.parse::<u32>().ok());
        length.into_iter().filter(|&bits| bits > 32).for_each(|bits| self.add(&format!("zvl{}b", bits / 2)));
    }

    /// Removes an extension, and those that include it.
    fn remove(&mut self, name: &str) {
        self.0.retain(|other| {
            let mut included = Self::default();
            included.add(other);
            !included.has(name)
        });
        if !self.has("zve32x") {
            self.0.retain(|other| !other.starts_with("zvl"));
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

/// The ISA string for these extensions, in the order that the ISA manual prescribes.
pub(crate) fn isa_string<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let rank = |letter: u8| b"iemafdqlcbkjtpvnh".iter().position(|&known| known == letter).unwrap_or(usize::MAX);
    let order = |name: &str| match *name.as_bytes() {
        [letter] => (0, rank(letter)),
        [b'z', letter, ..] => (1, rank(letter)),
        [b's', ..] => (2, 0),
        _ => (3, 0),
    };
    let version = |name| VERSIONS.iter().find(|row| is_among(name, row.0)).map_or("1p0", |row| row.1);
    let sorted: BTreeSet<_> = names.map(|name| (order(name), name)).collect();
    format!("rv64{}", sorted.iter().map(|(_, name)| [name, version(name)].concat()).collect::<Vec<_>>().join("_"))
}
