; Selection folds an offset into a load, and a comparison into what uses it.
; RUN: -march=nvptx64 -mcpu=sm_80 --print-after=select -filetype=null
; RUN: -march=powerpc64le --print-after=select -filetype=null
; RUN: -march=riscv64 --print-after=select -filetype=null
define i64 @f(ptr %p, i64 %limit) {
  %field = getelementptr i8, ptr %p, i64 16
  %x = load i64, ptr %field
  %is_less = icmp slt i64 %x, %limit
  %y = select i1 %is_less, i64 %x, i64 7
  ret i64 %y
}
