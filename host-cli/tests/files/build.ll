; Building folds as it goes, shares equal nodes, and skips the blocks that a folded branch cuts off.
; RUN: -march=riscv64 --print-after=build -filetype=null
define i32 @f(i32 %a, { i32, i8 } %pair) {
  %same = add i32 %a, 0
  %first = mul i32 %same, 8
  %second = shl i32 %a, 3
  %equal = icmp eq i32 %first, %second
  br i1 %equal, label %kept, label %cut
kept:
  %member = extractvalue { i32, i8 } %pair, 0
  %sum = add i32 %first, %member
  ret i32 %sum
cut:
  ret i32 -1
}
