; Operations on a long integer of an odd width, against other ways to the same value.
@value = global i777 -81985529216486895
@amount = global i777 u0x10000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000003039

define i32 @main() {
  %seed = load volatile i777, ptr @value
  %amount = load volatile i777, ptr @amount
  %a = mul i777 %seed, %amount

  ; The amount is 181 modulo the width.
  %funnel = call i777 @llvm.fshl(i777 %a, i777 %seed, i777 %amount)
  %upper = shl i777 %a, 181
  %lower = lshr i777 %seed, 596
  %joined = or i777 %upper, %lower
  %funnel_differs = icmp ne i777 %funnel, %joined

  %product = call i777 @llvm.clmul(i777 %a, i777 u0x400000000000000000000000000000001)
  %raised = shl i777 %a, 130
  %sum = xor i777 %a, %raised
  %product_differs = icmp ne i777 %product, %sum

  %first = zext i1 %funnel_differs to i32
  %status = select i1 %product_differs, i32 2, i32 %first
  ret i32 %status
}
