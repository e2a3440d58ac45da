; A static chain, passed outright and by a trampoline, with arguments in every kind of place.
@format = private constant [10 x i8] c"%d %d %d\0A\00"
declare i32 @printf(ptr, ...)
declare i32 @mprotect(ptr, i32, i32)
declare void @llvm.init.trampoline(ptr, ptr, ptr)
declare ptr @llvm.adjust.trampoline(ptr)
@page = internal global [65536 x i8] zeroinitializer, align 65536

define internal i32 @nested(ptr nest %chain, i32 %a, double %b, i32 %c, i32 %d, i32 %e, i32 %f, i32 %g, i32 %h, i32 %i, i32 %last) noinline {
  %captured = load i32, ptr %chain
  %whole = fptosi double %b to i32
  %product = mul i32 %a, %whole
  %sum = add i32 %captured, %product
  %result = sub i32 %sum, %last
  store i32 %result, ptr %chain
  ret i32 %result
}

define internal i32 @apply(ptr %function) noinline {
  %result = call i32 %function(i32 3, double 10.5, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 1)
  ret i32 %result
}

define i32 @main() {
  %captured = alloca i32
  %pointer = alloca ptr
  store i32 1000, ptr %captured
  %direct = call i32 @nested(ptr nest %captured, i32 2, double 50.0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 7)
  store volatile ptr @nested, ptr %pointer
  %function = load volatile ptr, ptr %pointer
  %indirect = call i32 %function(ptr nest %captured, i32 1, double 9.0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 2)
  call i32 @mprotect(ptr @page, i32 zeroext 65536, i32 signext 7)
  call void @llvm.init.trampoline(ptr @page, ptr @nested, ptr %captured)
  %closure = call ptr @llvm.adjust.trampoline(ptr @page)
  %bounced = call i32 @apply(ptr %closure)
  call i32 (ptr, ...) @printf(ptr @format, i32 %direct, i32 %indirect, i32 %bounced)
  ret i32 0
}
