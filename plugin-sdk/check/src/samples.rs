//! The inputs of a case, and the results that the interpreter gives for them.

use fastrand::Rng;

use crate::{
    cases::Case,
    probe::{ByteOrder, Interpreter, Lanes, REGION, agrees, cases::sample},
};

/// What follows a result in memory, and must still be there afterwards.
pub(crate) const GUARD: u8 = 0x5a;
/// How often a lane whose result is unspecified is redrawn.
const ATTEMPTS: usize = 12;

/// `%a`, `%b` and `%c`.
pub(crate) type Inputs = [Lanes; 3];

/// One run of a case.
#[derive(Clone)]
pub(crate) struct Sample {
    pub inputs: Inputs,
    /// What `@a`, `@b` and `@c` hold, as far as the case may read them.
    pub memory: [Vec<u8>; 3],
    pub expected: Lanes,
}

impl Sample {
    /// Whether `printed`, a result and the byte after it, is right.
    pub fn accepts(&self, case: &Case, order: ByteOrder, printed: &[u8]) -> bool {
        let output = case.test.output;
        printed.last() == Some(&GUARD) && agrees(output, &self.expected, &order.decode(output, printed))
    }
}

/// Gives the results of one case.
pub(crate) struct Oracle<'o, 'e, 'a> {
    case: &'o Case,
    extents: [usize; 3],
    interpreter: &'o mut Interpreter<'e, 'a>,
}

impl<'o, 'e, 'a> Oracle<'o, 'e, 'a> {
    pub fn new(case: &'o Case, interpreter: &'o mut Interpreter<'e, 'a>) -> Self {
        Self { case, extents: case.extents(), interpreter }
    }

    fn evaluate(&mut self, inputs: Inputs) -> Sample {
        let (interpreter, test) = (&mut *self.interpreter, &self.case.test);
        let memory: [Vec<u8>; 3] = std::array::from_fn(|operand| {
            let own = interpreter.order.encode(test.input, &inputs[operand]).into_iter().flatten();
            own.chain((0_u8..=255).map(|index| index.wrapping_mul(37) ^ 0x9c)).take(self.extents[operand]).collect()
        });
        interpreter.memory[..4 * REGION].fill(None);
        for (region, bytes) in interpreter.memory.chunks_mut(REGION).zip(&memory) {
            region.iter_mut().zip(bytes).for_each(|(cell, &byte)| *cell = Some(byte));
        }
        interpreter.may_trap = false;
        let expected =
            interpreter.run().map(|()| interpreter.order.decode(test.output, &interpreter.memory[3 * REGION..]));
        Sample { inputs, memory, expected: expected.unwrap_or_default() }
    }

    /// Whether the sample that was last evaluated is safe to run, and shows anything.
    fn is_useful(&self, sample: &Sample) -> bool {
        !self.interpreter.may_trap && sample.expected.iter().any(Option::is_some)
    }

    /// Edge and random inputs, some of them near the numbers that the case mentions.
    pub fn draw(&mut self, wanted: usize, random: &mut Rng) -> Vec<Sample> {
        let (ty, body) = (self.case.test.input, &self.case.test.body);
        let numbers = body.split([' ', ',', ')', '\n']).filter_map(|word| word.parse::<i128>().ok());
        let numbers: Vec<_> = numbers.filter(|_| ty.is_integer()).collect();
        let lane = |random: &mut Rng| {
            let near = random.choice(&numbers).filter(|_| random.u8(..3) == 0);
            let near = near.map(|number| number.wrapping_add(random.i128(-1..=1)) as u128);
            Some(near.map_or_else(|| sample(ty, random), |bits| bits & u128::MAX >> (128 - ty.element_bits())))
        };
        let count = match self.extents.iter().max() {
            Some(0) => 1,
            Some(..=32) => wanted.div_ceil(ty.lanes().min(8) as usize),
            _ => wanted.div_ceil(16),
        };
        let draw = |number: usize| {
            let mut inputs: Inputs = std::array::from_fn(|_| (0..ty.lanes()).map(|_| lane(random)).collect());
            if number % 8 == 2 {
                inputs[1] = inputs[0].clone();
            }
            let mut sample = self.evaluate(inputs);
            for _ in 0..ATTEMPTS {
                let is_lanewise = sample.expected.len() == ty.lanes() as usize;
                if self.is_useful(&sample) && !(is_lanewise && sample.expected.contains(&None)) {
                    break;
                }
                let redraws_all = !is_lanewise || !sample.expected.contains(&None);
                for index in (0..ty.lanes() as usize).filter(|&index| redraws_all || sample.expected[index].is_none()) {
                    sample.inputs.iter_mut().for_each(|lanes| lanes[index] = lane(random));
                }
                sample = self.evaluate(sample.inputs);
            }
            self.is_useful(&sample).then_some(sample)
        };
        (0..count).filter_map(draw).collect()
    }

    /// `failed` with its operands made plain in every way, the plainest first and itself last.
    pub fn simplify(&mut self, failed: &Sample) -> Vec<Sample> {
        let ty = self.case.test.input;
        let plain: &[u128] = if ty.is_integer() { &[0, 1, u128::MAX >> (128 - ty.element_bits())] } else { &[0] };
        let choices = |operand: usize| {
            let plain = plain
                .iter()
                .filter(|_| self.extents[operand] != 0)
                .map(|&bits| Lanes::from_elem(Some(bits), ty.lanes() as usize));
            plain.enumerate().chain([(10, failed.inputs[operand].clone())]).collect::<Vec<_>>()
        };
        let ([first, second, third], mut all) = ([0, 1, 2].map(choices), Vec::new());
        for (a, b) in first.iter().flat_map(|a| second.iter().map(move |b| (a, b))) {
            all.extend(third.iter().map(|c| (a.0 + b.0 + c.0, [a.1.clone(), b.1.clone(), c.1.clone()])));
        }
        all.sort_by_key(|choice| choice.0);
        all.into_iter()
            .filter_map(|choice| Some(self.evaluate(choice.1)).filter(|sample| self.is_useful(sample)))
            .collect()
    }
}
