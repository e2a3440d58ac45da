; Legalizing splits a wide integer and promotes an odd one.
; RUN: -march=nvptx64 -mcpu=sm_80 --print-after=legalize -filetype=null
; RUN: -march=powerpc64le --print-after=legalize -filetype=null
; RUN: -march=riscv64 --print-after=legalize -filetype=null
; RUN: -march=powerpc --print-after=legalize -filetype=null
define void @f(ptr %wide, ptr %odd) {
  %a = load i128, ptr %wide
  %b = shl i128 %a, 1
  store i128 %b, ptr %wide
  %c = load i7, ptr %odd
  %d = ashr i7 %c, 2
  store i7 %d, ptr %odd
  ret void
}
