; A value that is live across a call goes where the call leaves it alone.
; RUN: -march=nvptx64 -mcpu=sm_80 --print-after=allocate -filetype=null
; RUN: -march=powerpc64le --print-after=allocate -filetype=null
; RUN: -march=riscv64 --print-after=allocate -filetype=null
declare i64 @g(i64)

define i64 @f(i64 %a) {
  %is_zero = icmp eq i64 %a, 0
  br i1 %is_zero, label %quick, label %slow
quick:
  ret i64 1
slow:
  %b = call i64 @g(i64 %a)
  %sum = add i64 %a, %b
  ret i64 %sum
}
