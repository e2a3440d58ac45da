; Improving turns the address in a loop into an induction variable, and counts the loop where the target can.
; RUN: -march=powerpc64le --print-after=improve -filetype=null
; RUN: -march=riscv64 --print-after=improve -filetype=null
define void @f(ptr %p, i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %address = getelementptr inbounds i32, ptr %p, i64 %i
  %x = load i32, ptr %address
  %y = xor i32 %x, 305419896
  store i32 %y, ptr %address
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, %count
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
