//! Random loads, stores and atomics. Memory is only read as the type that it was written as.

use super::values::{Shape, Value, Writer};

/// Each `@lanes` and `@cells` is only ever accessed as integers of the width in its name.
pub(super) const GLOBALS: &str = "\
@input = global i64 81985529216486895, align 8
@buffer = global [1024 x i8] zeroinitializer, align 16
@lanes8 = global [64 x i8] zeroinitializer, align 16
@lanes16 = global [64 x i16] zeroinitializer, align 16
@lanes32 = global [64 x i32] zeroinitializer, align 16
@lanes64 = global [64 x i64] zeroinitializer, align 16
@cells8 = global [8 x i8] zeroinitializer, align 8
@cells16 = global [8 x i16] zeroinitializer, align 8
@cells32 = global [8 x i32] zeroinitializer, align 8
@cells64 = global [8 x i64] zeroinitializer, align 8
";

const UPDATES: [&str; 13] =
    ["xchg", "add", "sub", "and", "nand", "or", "xor", "max", "min", "umax", "umin", "uinc_wrap", "udec_wrap"];

impl Writer {
    pub fn through_memory(&mut self, shape: Shape) -> Value {
        let (value, offset) = (self.operand(shape), self.pick(&[16_u32, 16, 8, 4, 2, 1]));
        let (address, volatile) =
            (format!("ptr getelementptr (i8, ptr @buffer, i32 {offset})"), self.pick(&["", "volatile "]));
        self.statement(format!("store {volatile}{value}, {address}, align {offset}"));
        self.emit(shape, format!("load {volatile}{shape}, {address}, align {offset}"))
    }

    pub fn masked(&mut self) -> Value {
        let (bits, lanes) = (self.pick(&[8, 16, 32, 64]), self.random.u32(1..10));
        let shape = Shape { bits, lanes: Some(lanes) };
        let (value, mask, start) = (self.operand(shape), self.condition(shape), self.lane_index(16));
        let (writes, reads) = self.pick(&[("store", "load"), ("scatter", "gather"), ("compressstore", "expandload")]);
        let mut address = ("ptr".to_owned(), self.named(format!("getelementptr i{bits}, ptr @lanes{bits}, {start}")));
        if writes == "scatter" {
            let indices = self.variable(shape.with_bits(4));
            let indices = self.resize(&indices, 32, "zext");
            address = (shape.of("ptr"), self.named(format!("getelementptr i{bits}, ptr {}, {indices}", address.1)));
        }
        let address = format!("{} align {} {}", address.0, bits / 8, address.1);
        self.statement(format!("call void @llvm.masked.{writes}({value}, {address}, {mask})"));
        let (mask, otherwise) = (self.condition(shape), self.operand(shape));
        self.emit(shape, format!("call {shape} @llvm.masked.{reads}({address}, {mask}, {otherwise})"))
    }

    pub fn atomic(&mut self) -> Value {
        let (bits, index) = (self.pick(&[8, 16, 32, 64]), self.lane_index(8));
        let (shape, ordering) = (Shape::scalar(bits), self.pick(&["monotonic", "seq_cst"]));
        let (value, cell) =
            (self.operand(shape), self.named(format!("getelementptr i{bits}, ptr @cells{bits}, {index}")));
        let load = format!("load atomic {shape}, ptr {cell} {ordering}, align {}", bits / 8);
        match self.random.u8(..6) {
            0 => self.statement(format!("store atomic {value}, ptr {cell} {ordering}, align {}", bits / 8)),
            1 => {
                let expected = if self.random.bool() { self.emit(shape, load.clone()) } else { self.operand(shape) };
                let both = self.named(format!("cmpxchg ptr {cell}, {expected}, {value} {ordering} monotonic"));
                for (position, part) in [shape, Shape::scalar(1)].into_iter().enumerate() {
                    let part = self.emit(part, format!("extractvalue {{{shape}, i1}} {both}, {position}"));
                    self.observe(&part);
                }
            }
            _ => {
                let update = self.pick(&UPDATES);
                let old = self.emit(shape, format!("atomicrmw {update} ptr {cell}, {value} {ordering}"));
                self.observe(&old);
            }
        }
        self.emit(shape, load)
    }
}
