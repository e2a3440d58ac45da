; A choice that nearly always goes one way is a branch, and the rare side's work sinks behind it.
; RUN: -march=x86_64
define i64 @biased(i64 %a, i64 %b) {
  %is_less = icmp ult i64 %a, %b
  %product = mul i64 %a, %b
  %chosen = select i1 %is_less, i64 %product, i64 %a, !prof !0
  ret i64 %chosen
}

define i64 @unpredictable(i64 %a, i64 %b) {
  %is_less = icmp ult i64 %a, %b
  %chosen = select i1 %is_less, i64 %b, i64 %a, !prof !0, !unpredictable !{}
  ret i64 %chosen
}

!0 = !{!"branch_weights", i32 1, i32 2000}
