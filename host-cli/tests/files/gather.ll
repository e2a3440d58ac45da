; Bytes that make up one number are loaded and stored at once, and a short comparison needs no call.
; RUN: -march=x86_64
declare i32 @bcmp(ptr, ptr, i64)

define i32 @load_halves(ptr %p) {
  %second = getelementptr i8, ptr %p, i64 2
  %a = load i16, ptr %p
  %b = load i16, ptr %second
  %low = zext i16 %a to i32
  %wide = zext i16 %b to i32
  %high = shl i32 %wide, 16
  %whole = or i32 %low, %high
  ret i32 %whole
}

define void @store_halves(ptr %p, i32 %whole) {
  %second = getelementptr i8, ptr %p, i64 2
  %shifted = lshr i32 %whole, 16
  %low = trunc i32 %whole to i16
  %high = trunc i32 %shifted to i16
  store i16 %low, ptr %p
  store i16 %high, ptr %second
  ret void
}

define i32 @differs(ptr %p, ptr %q) {
  %result = call i32 @bcmp(ptr %p, ptr %q, i64 12)
  ret i32 %result
}
