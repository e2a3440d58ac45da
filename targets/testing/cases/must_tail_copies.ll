; `musttail` calls whose arguments or results travel in memory that the caller owns. Each callee first overwrites the
; stack below it, where the frame of the function that jumped to it was.
%record = type { [40 x i64] }
@format = private constant [11 x i8] c"%lld %lld\0A\00"
declare i32 @printf(ptr, ...)

define internal void @scribble() noinline {
  %room = alloca [2048 x i8]
  call void @llvm.memset.p0.i64(ptr %room, i8 -1, i64 2048, i1 true)
  ret void
}

; Trades its two wide arguments, and doubles one, `%n` times.
define internal { i64, i64, i64 } @wide(i64 %n, i256 %a, [8 x i64] %registers, i256 %b) noinline {
  call void @scribble()
  %is_done = icmp eq i64 %n, 0
  br i1 %is_done, label %done, label %again
again:
  %m = sub i64 %n, 1
  %twice = shl i256 %b, 1
  %r = musttail call { i64, i64, i64 } @wide(i64 %m, i256 %twice, [8 x i64] %registers, i256 %a)
  ret { i64, i64, i64 } %r
done:
  %high_a = lshr i256 %a, 192
  %high_b = lshr i256 %b, 192
  %x = trunc i256 %high_a to i64
  %y = trunc i256 %high_b to i64
  %first = insertvalue { i64, i64, i64 } zeroinitializer, i64 %x, 0
  %both = insertvalue { i64, i64, i64 } %first, i64 %y, 2
  ret { i64, i64, i64 } %both
}

; Passes its second record first, a changed copy of its first second, and its third as it is.
define internal void @records(i64 %n, ptr byval(%record) %a, ptr byval(%record) %b, ptr byval(%record) %c) noinline {
  %own = alloca %record
  call void @scribble()
  %end_a = getelementptr i64, ptr %a, i64 39
  %end_b = getelementptr i64, ptr %b, i64 39
  %x = load i64, ptr %end_a
  %is_done = icmp eq i64 %n, 0
  br i1 %is_done, label %done, label %again
again:
  %m = sub i64 %n, 1
  %step = load i64, ptr %c
  %sum = add i64 %x, %step
  %end = getelementptr i64, ptr %own, i64 39
  store i64 %sum, ptr %end
  musttail call void @records(i64 %m, ptr byval(%record) %b, ptr byval(%record) %own, ptr byval(%record) %c)
  ret void
done:
  %y = load i64, ptr %end_b
  call i32 (ptr, ...) @printf(ptr @format, i64 %x, i64 %y)
  ret void
}

define i32 @main() {
  %a = shl i256 3, 192
  %b = shl i256 10, 192
  %r = call { i64, i64, i64 } @wide(i64 3, i256 %a, [8 x i64] zeroinitializer, i256 %b)
  %x = extractvalue { i64, i64, i64 } %r, 0
  %y = extractvalue { i64, i64, i64 } %r, 2
  call i32 (ptr, ...) @printf(ptr @format, i64 %x, i64 %y)

  %first = alloca %record
  %second = alloca %record
  %end_first = getelementptr i64, ptr %first, i64 39
  %end_second = getelementptr i64, ptr %second, i64 39
  store i64 1, ptr %first
  store i64 100, ptr %end_first
  store i64 7, ptr %end_second
  call void @records(i64 100001, ptr byval(%record) %first, ptr byval(%record) %second, ptr byval(%record) %first)
  %kept = load i64, ptr %end_first
  call i32 (ptr, ...) @printf(ptr @format, i64 %kept, i64 0)
  ret i32 0
}
