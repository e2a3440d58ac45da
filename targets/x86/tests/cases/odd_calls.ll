; A trampoline, a jump that passes `...` on, and the places of return addresses.
@format = constant [25 x i8] c"%d %g %d %d %d %d %d %g\0A\00"
@line = constant [13 x i8] c"%d %d %d %d\0A\00"
declare i32 @printf(ptr, ...)
declare i32 @mprotect(ptr, i64, i32)
@page = global [4096 x i8] zeroinitializer, align 4096

define i32 @nested(ptr nest %chain, i32 %x) {
  %base = load i32, ptr %chain
  %sum = add i32 %base, %x
  ret i32 %sum
}

define i32 @thunk(ptr %format, ...) noinline {
  call i32 (ptr, ...) @printf(ptr @line, i32 0, i32 0, i32 0, i32 0)
  %count = musttail call i32 (ptr, ...) @printf(ptr %format, ...)
  ret i32 %count
}

define i32 @places() noinline {
  %place = call ptr @llvm.addressofreturnaddress.p0()
  %kept = load ptr, ptr %place
  %address = call ptr @llvm.returnaddress(i32 0)
  %frame = call ptr @llvm.eh.dwarf.cfa(i32 -8)
  %first = icmp eq ptr %kept, %address
  %second = icmp eq ptr %frame, %place
  %both = and i1 %first, %second
  %number = zext i1 %both to i32
  ret i32 %number
}

define i32 @widened(ptr addrspace(270) %signed, ptr addrspace(271) %unsigned) noinline {
  %first = addrspacecast ptr addrspace(270) %signed to ptr
  %second = addrspacecast ptr addrspace(271) %unsigned to ptr
  %a = ptrtoint ptr %first to i64
  %b = ptrtoint ptr %second to i64
  %difference = sub i64 %b, %a
  %high = lshr i64 %difference, 32
  %number = trunc i64 %high to i32
  ret i32 %number
}

define i32 @main() {
  %base = alloca i32
  store i32 40, ptr %base
  call i32 @mprotect(ptr @page, i64 4096, i32 7)
  call void @llvm.init.trampoline(ptr @page, ptr @nested, ptr %base)
  call void @llvm.clear_cache(ptr @page, ptr getelementptr (i8, ptr @page, i32 32))
  %function = call ptr @llvm.adjust.trampoline(ptr @page)
  %sum = call i32 %function(i32 2)
  %places = call i32 @places()
  %widened = call i32 @widened(ptr addrspace(270) inttoptr (i32 -1 to ptr addrspace(270)), ptr addrspace(271) inttoptr (i32 -1 to ptr addrspace(271)))
  call void @llvm.set.rounding(i32 3)
  %mode = call i32 @llvm.get.rounding()
  call i32 (ptr, ...) @printf(ptr @line, i32 %sum, i32 %places, i32 %widened, i32 %mode)
  call i32 (ptr, ...) @thunk(ptr @format, i32 1, double 2.5, i32 3, i32 4, i32 5, i32 6, i32 7, double 8.5)
  ret i32 0
}
