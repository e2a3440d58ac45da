//! The meaning of the integer operations.

use tenon_abi::{Node, Opcode};

use super::{signed, truncate};

/// The high half of the product of two unsigned numbers of `width` bits.
fn high_product(left: u128, right: u128, width: u32) -> u128 {
    let (low, high) = left.carrying_mul(right, 0);
    if width == 128 { high } else { high << (128 - width) | low >> width }
}

/// The result, with any bits above its width, of an operation whose operands have `width` bits.
pub(super) fn evaluate(node: &Node, width: u32, operands: &[u128]) -> Option<u128> {
    let operand = |position: usize| operands.get(position).copied().unwrap_or(0);
    let (a, b) = (operand(0), operand(1));
    let (x, y) = (signed(a, width), signed(b, width));
    let (most, greatest) = (truncate(u128::MAX, width), i128::MAX >> (128 - width));
    let least = -greatest - 1;
    let fits = |exact: Option<i128>| exact.filter(|exact| (least..=greatest).contains(exact));
    let fits_unsigned = |exact: Option<u128>| exact.filter(|&exact| exact <= most);
    let clamped =
        |exact: Option<i128>, negative: bool| fits(exact).unwrap_or(if negative { least } else { greatest }) as u128;
    let amount = || (b < width.into()).then_some(b as u32);
    let funnel = |high: u128, low: u128, left: u32| high.unbounded_shl(left) | low.unbounded_shr(width - left);
    let modulo = |amount: u128| (amount % u128::from(width)) as u32;
    let (scale, saturates) = (node.immediate as u32, node.extra == 1);
    Some(match node.opcode {
        Opcode::ADD => a.wrapping_add(b),
        Opcode::SUB => a.wrapping_sub(b),
        Opcode::MUL => a.wrapping_mul(b),
        Opcode::SDIV => fits(x.checked_div(y))? as u128,
        Opcode::UDIV => a.checked_div(b)?,
        Opcode::SREM => fits(x.checked_div(y)).map(|_| x % y)? as u128,
        Opcode::UREM => a.checked_rem(b)?,
        Opcode::UMUL_HIGH => high_product(a, b, width),
        Opcode::SMUL_HIGH => {
            high_product(a, b, width).wrapping_sub(if x < 0 { b } else { 0 }).wrapping_sub(if y < 0 { a } else { 0 })
        }
        Opcode::AND => a & b,
        Opcode::OR => a | b,
        Opcode::XOR => a ^ b,
        Opcode::SHL => a << amount()?,
        Opcode::LSHR => a >> amount()?,
        Opcode::ASHR => (x >> amount()?) as u128,
        Opcode::ROTL => funnel(a, a, modulo(b)),
        Opcode::ROTR => funnel(a, a, width - modulo(b)),
        Opcode::FSHL => funnel(a, b, modulo(operand(2))),
        Opcode::FSHR => funnel(a, b, width - modulo(operand(2))),
        Opcode::ABS => x.unsigned_abs(),
        Opcode::SMIN => x.min(y) as u128,
        Opcode::SMAX => x.max(y) as u128,
        Opcode::UMIN => a.min(b),
        Opcode::UMAX => a.max(b),
        Opcode::CTPOP => a.count_ones().into(),
        Opcode::CTLZ => (a.leading_zeros() - (128 - width)).into(),
        Opcode::CTTZ => a.trailing_zeros().min(width).into(),
        Opcode::BSWAP => a.swap_bytes() >> (128 - width),
        Opcode::BITREVERSE => a.reverse_bits() >> (128 - width),
        Opcode::SEXT_IN_REGISTER => signed(a, scale) as u128,
        Opcode::SADD_SAT => clamped(x.checked_add(y), x < 0),
        Opcode::SSUB_SAT => clamped(x.checked_sub(y), x < 0),
        Opcode::UADD_SAT => a.saturating_add(b).min(most),
        Opcode::USUB_SAT => a.saturating_sub(b),
        Opcode::SSHL_SAT => clamped(Some(x << amount()?).filter(|shifted| shifted >> b == x), x < 0),
        Opcode::USHL_SAT => fits_unsigned(Some(a << amount()?).filter(|shifted| shifted >> b == a)).unwrap_or(most),
        Opcode::SADD_OVERFLOWS => fits(x.checked_add(y)).is_none().into(),
        Opcode::SSUB_OVERFLOWS => fits(x.checked_sub(y)).is_none().into(),
        Opcode::SMUL_OVERFLOWS => fits(x.checked_mul(y)).is_none().into(),
        Opcode::UADD_OVERFLOWS => fits_unsigned(a.checked_add(b)).is_none().into(),
        Opcode::USUB_OVERFLOWS => (a < b).into(),
        Opcode::UMUL_OVERFLOWS => fits_unsigned(a.checked_mul(b)).is_none().into(),
        Opcode::SMUL_FIXED | Opcode::SDIV_FIXED if width <= 64 => {
            let exact = if node.opcode == Opcode::SMUL_FIXED {
                (x * y) >> scale
            } else {
                (x << scale).checked_mul(y.signum())?.checked_div_euclid(y.abs())?
            };
            if saturates { exact.clamp(least, greatest) as u128 } else { fits(Some(exact))? as u128 }
        }
        Opcode::UMUL_FIXED | Opcode::UDIV_FIXED if width <= 64 => {
            let exact =
                if node.opcode == Opcode::UMUL_FIXED { (a * b) >> scale } else { (a << scale).checked_div(b)? };
            if saturates { exact.min(most) } else { fits_unsigned(Some(exact))? }
        }
        Opcode::SCMP => x.cmp(&y) as i128 as u128,
        Opcode::UCMP => a.cmp(&b) as i128 as u128,
        Opcode::TRUNC | Opcode::ZEXT | Opcode::ANYEXT => a,
        Opcode::SEXT => x as u128,
        _ => return None,
    })
}
