//! Made-up targets: a list of types and a table, with no instructions and no runtime library.

use abi_stable::{
    sabi_trait::TD_Opaque,
    std_types::{ROption, RSlice, RStr},
};
use tenon_abi::{Opcode as O, *};
use tenon_graph::{Interfaces, TargetTables};

use crate::probe::CORE;

#[derive(Clone, Debug)]
pub struct Machine {
    pub name: String,
    pub big_endian: bool,
    pub types: Vec<Type>,
    /// Legal on every register type that they can apply to.
    pub legal: Vec<Opcode>,
    pub conditions: Option<Vec<Condition>>,
    pub extra: Vec<(Opcode, Type, Action)>,
}

const FLOATS: &[Opcode] = &[O::FADD, O::FMUL, O::FDIV, O::FSQRT, O::FPEXT, O::FPTRUNC, O::SINT_TO_FP, O::FP_TO_SINT];
const OPTIONAL: &[Opcode] = &[
    O::SUB,
    O::MUL,
    O::SDIV,
    O::UDIV,
    O::UREM,
    O::SDIV_REM,
    O::UDIV_REM,
    O::SMUL_HIGH,
    O::UMUL_HIGH,
    O::UMUL_DOUBLE,
    O::ROTL,
    O::ROTR,
    O::FSHL,
    O::FSHR,
    O::ABS,
    O::SMIN,
    O::SMAX,
    O::UMIN,
    O::UMAX,
    O::CTPOP,
    O::CTLZ,
    O::CTTZ,
    O::BSWAP,
    O::BITREVERSE,
    O::SEXT_IN_REGISTER,
    O::UADD_SAT,
    O::UADD_OVERFLOWS,
    O::SEXT,
    O::ANYEXT,
    O::SEXT_LOAD,
    O::SETCC,
    O::SELECT,
    O::SELECT_CC,
    O::BRANCH,
    O::BITCAST,
    O::FSUB,
    O::FNEG,
    O::FABS,
    O::FTRUNC,
    O::FMA,
    O::UINT_TO_FP,
    O::FP_TO_UINT,
    O::SPLAT,
    O::BUILD_VECTOR,
    O::SHUFFLE,
    O::EXTRACT_ELEMENT,
    O::INSERT_ELEMENT,
    O::ATOMIC_ADD,
];

impl Machine {
    fn new(name: &str, big_endian: bool, types: &str, legal: &[&[Opcode]]) -> Self {
        let types = types.split(' ').map(|ty| ty.parse().unwrap()).collect();
        Self { name: name.into(), big_endian, types, legal: legal.concat(), conditions: None, extra: Vec::new() }
    }

    /// 32-bit integers, the core operations and two conditions.
    pub fn bare() -> Self {
        Self { conditions: Some(vec![Condition::EQ, Condition::SLT]), ..Self::new("bare", true, "i32", &[CORE]) }
    }

    pub fn all() -> Vec<Self> {
        use Condition as C;
        let vectors = "i32 i64 f32 f64 v16i8 v8i16 v4i32 v2i64 v4f32 v2f64";
        let simd = [O::SUB, O::MUL, O::SETCC, O::SELECT, O::BITCAST, O::SPLAT, O::SHUFFLE, O::EXTRACT_ELEMENT, O::SEXT];
        let predicates = [O::SUB, O::MUL, O::SETCC, O::SELECT, O::BRANCH, O::BITCAST, O::SEXT, O::UDIV, O::CTLZ];
        let without_fused: Vec<_> = CORE.iter().copied().filter(|&opcode| opcode != O::BRANCH_CC).collect();
        let mut machines = vec![
            Self::bare(),
            Self {
                conditions: Some(vec![C::EQ, C::SLT, C::ULT, C::OEQ, C::OLT, C::OLE]),
                ..Self::new("few conditions", false, "i64 f32 f64", &[CORE, FLOATS, &[O::SUB, O::MUL, O::SETCC]])
            },
            Self::new("little-endian vectors", false, vectors, &[CORE, FLOATS, &simd]),
            Self::new("big-endian vectors", true, vectors, &[CORE, FLOATS, &simd]),
            Self {
                extra: [O::CTLZ, O::UDIV, O::MUL].map(|opcode| (opcode, Type::I16, Action::PROMOTE)).into(),
                ..Self::new(
                    "predicates",
                    false,
                    "i1 i16 i32 i64 f32 f64 v2i16 v4i8",
                    &[&without_fused, FLOATS, &predicates],
                )
            },
        ];
        for seed in 0..4 {
            let mut random = fastrand::Rng::with_seed(seed);
            let chosen: Vec<_> = OPTIONAL.iter().copied().filter(|_| random.bool()).collect();
            let types =
                [vectors, "i32 f32 f64", "i8 i16 i32 i64 f32 f64", "i32 f32 f64 v16i8 v4i32 v4f32"][seed as usize];
            machines.push(Self::new(&format!("random {seed}"), seed % 2 == 0, types, &[CORE, FLOATS, &chosen]));
        }
        machines
    }

    pub fn has_floats(&self) -> bool {
        self.types.contains(&Type::F64)
    }

    fn fill_table(&self, mut table: DescribeHandle<'_>) {
        let mut set = |opcode, ty, second, action| table.action(opcode, ty, second, ROption::RNone, action).unwrap();
        for (&opcode, &ty) in self.legal.iter().flat_map(|opcode| self.types.iter().map(move |ty| (opcode, ty))) {
            let is_logic = matches!(opcode, O::AND | O::OR | O::XOR | O::BRANCH);
            let is_scalar_only =
                matches!(opcode, O::SELECT_CC | O::BRANCH_CC | O::ZEXT_LOAD | O::SEXT_LOAD | O::TRUNC_STORE);
            match opcode.shape() {
                _ if ty == Type::I1 && !is_logic || ty.is_vector() && is_scalar_only => {}
                Shape::Convert(_) => {
                    let suits = |source: &&Type| {
                        **source != Type::I1 && (!source.is_vector() && !ty.is_vector() || source.bits() == ty.bits())
                    };
                    self.types.iter().filter(suits).for_each(|&source| set(opcode, ty, source, Action::LEGAL));
                }
                _ if opcode == O::COMPARE_SWAP && ty.bits() < 32 => {}
                _ if opcode == O::COMPARE_SWAP => set(opcode, ty, ty, Action::LEGAL),
                _ => set(opcode, ty, Type::VOID, Action::LEGAL),
            }
        }
        self.extra.iter().for_each(|&(opcode, ty, action)| set(opcode, ty, Type::VOID, action));
        for (conditions, &ty) in
            self.conditions.iter().flat_map(|conditions| self.types.iter().map(move |ty| (conditions, ty)))
        {
            for opcode in [O::SETCC, O::SELECT_CC, O::BRANCH_CC] {
                table.conditions(opcode, ty, conditions[..].into()).unwrap();
            }
        }
    }
}

/// A machine as the stages need it.
pub struct Loaded {
    pub machine: Machine,
    pub target: TargetTables,
    lower: LowerBox,
    legalize: LegalizeBox,
    select: SelectBox,
}

impl Loaded {
    pub fn new(machine: Machine) -> Self {
        let legalize = LegalizeBox::from_value(machine.clone(), TD_Opaque);
        let target = TargetTables::new(&SubtargetBox::from_value(machine.clone(), TD_Opaque), &legalize).unwrap();
        let (lower, select) =
            (LowerBox::from_value(machine.clone(), TD_Opaque), SelectBox::from_value(machine.clone(), TD_Opaque));
        Self { machine, target, lower, legalize, select }
    }

    pub fn interfaces(&self) -> Interfaces<'_> {
        Interfaces { lower: &self.lower, legalize: &self.legalize, select: &self.select }
    }
}

impl Subtarget for Machine {
    fn describe(&self, mut description: DescribeHandle<'_>) -> Outcome<()> {
        let pointer = if self.types.contains(&Type::I64) { 64 } else { 32 };
        let layout = format!("{}-p:{pointer}:{pointer}-i64:64-i128:128", if self.big_endian { 'E' } else { 'e' });
        description.data_layout(layout.as_str().into(), RSlice::EMPTY).unwrap();
        let class = description.class("any".into(), RSlice::EMPTY, 16, 16).unwrap();
        self.types.iter().for_each(|&ty| description.register_type(ty, class).unwrap());
        description.instruction("return".into(), Properties::RETURN).unwrap();
        description.set(Setting::SPLIT_BRANCHES, self.big_endian.into()).unwrap();
        if self.types.contains(&Type::I1) {
            description.set(Setting::PROMOTE_ALLOCAS, 1).unwrap();
            description.set(Setting::VECTORIZE_BYTES, 16).unwrap();
        }
        Outcome::ROk(())
    }

    fn query(&self, _: RStr<'_>) -> ROption<Extension> {
        ROption::RNone
    }
}

impl Legalize for Machine {
    fn actions(&self, description: DescribeHandle<'_>) -> Outcome<()> {
        self.fill_table(description);
        Outcome::ROk(())
    }

    /// Turns a minimum into a maximum and back, for the test of a table that loops.
    fn custom(&self, mut graph: GraphHandle<'_>, value: Value) -> Outcome<Value> {
        let node = graph.node(value).unwrap();
        let opcode = if node.opcode == O::SMIN { O::SMAX } else { O::SMIN };
        Outcome::ROk(graph.add(Node { opcode, ..node }, RSlice::EMPTY, RSlice::EMPTY).unwrap_or(Value::NONE))
    }
}

fn unused<T>() -> Outcome<T> {
    Outcome::RErr("a made-up machine has only functions with no parameters, results or calls".into())
}

impl Lower for Machine {
    fn arguments(&self, _: GraphHandle<'_>, _: RawSignature<'_>) -> Outcome<Value> {
        Outcome::ROk(Value::NONE)
    }

    fn leave(&self, mut graph: GraphHandle<'_>, _: RawSignature<'_>, _: RSlice<'_, Value>) -> Outcome<()> {
        graph.machine(Instruction(0), Properties::NONE, RSlice::EMPTY, RSlice::EMPTY);
        Outcome::ROk(())
    }

    fn returns_directly(&self, _: GraphHandle<'_>, _: RawSignature<'_>) -> Outcome<bool> {
        unused()
    }

    fn call(&self, _: GraphHandle<'_>, _: RawCall<'_>) -> Outcome<Value> {
        unused()
    }

    fn variadic(&self, _: GraphHandle<'_>, _: Value) -> Outcome<Value> {
        Outcome::ROk(Value::NONE)
    }

    fn symbol(&self, _: GraphHandle<'_>, _: Value) -> Outcome<Value> {
        unused()
    }

    fn intrinsic(&self, _: GraphHandle<'_>, _: RStr<'_>, _: RawCall<'_>) -> Outcome<Value> {
        unused()
    }

    fn constraint(&self, _: RStr<'_>, _: Type) -> Outcome<Constraint> {
        unused()
    }
}

impl Select for Machine {
    fn combine(&self, _: GraphHandle<'_>, _: Value) -> Outcome<Value> {
        unused()
    }

    fn known_bits(&self, _: GraphHandle<'_>, _: Value) -> Outcome<KnownBits> {
        unused()
    }

    fn select(&self, _: GraphHandle<'_>, _: Value) -> Outcome<bool> {
        unused()
    }
}
