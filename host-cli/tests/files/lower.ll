; Lowering hands arguments, a call and the result to the target.
; RUN: -march=nvptx64 -mcpu=sm_80 --print-after=lower -filetype=null
; RUN: -march=powerpc64le --print-after=lower -filetype=null
; RUN: -march=riscv64 --print-after=lower -filetype=null
declare double @g(i32 signext, double)

define double @f(double %x, i32 signext %n) {
  %y = call double @g(i32 signext %n, double %x)
  ret double %y
}
