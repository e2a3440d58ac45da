; What C does not pass: wide integers, byval, vectors, halves, a static chain, and a tail call through memory.
@format = private constant [9 x i8] c"%016llx\0A\00"
declare i32 @printf(ptr, ...)

define void @show(i64 %x) {
  call i32 (ptr, ...) @printf(ptr @format, i64 %x)
  ret void
}

define i256 @wide(i256 %a, i200 %b) {
  %c = zext i200 %b to i256
  %sum = add i256 %a, %c
  ret i256 %sum
}

define i64 @overwrite(ptr byval([5 x i64]) align 8 %copy, ptr nest %chain) {
  %old = load i64, ptr %copy
  store volatile i64 0, ptr %copy
  %more = ptrtoint ptr %chain to i64
  %sum = add i64 %old, %more
  ret i64 %sum
}

define { float, half } @lanes(<10 x float> %v, half %h) {
  %last = extractelement <10 x float> %v, i32 9
  %first = insertvalue { float, half } poison, float %last, 0
  %both = insertvalue { float, half } %first, half %h, 1
  ret { float, half } %both
}

define i64 @rotate(i64 %n, [7 x i64] %registers, i64 %a, i64 %b) {
  %done = icmp eq i64 %n, 0
  br i1 %done, label %stop, label %again
stop:
  ret i64 %a
again:
  %m = sub i64 %n, 1
  %r = musttail call i64 @rotate(i64 %m, [7 x i64] %registers, i64 %b, i64 %a)
  ret i64 %r
}

define i32 @main() {
  %sum = call i256 @wide(i256 -1, i200 -1)
  %high = lshr i256 %sum, 150
  %word = trunc i256 %high to i64
  call void @show(i64 %word)

  %array = alloca [5 x i64]
  store i64 48, ptr %array
  %old = call i64 @overwrite(ptr byval([5 x i64]) align 8 %array, ptr nest inttoptr (i64 3 to ptr))
  %kept = load i64, ptr %array
  call void @show(i64 %old)
  call void @show(i64 %kept)

  %v = insertelement <10 x float> zeroinitializer, float 2.0, i32 9
  %pair = call { float, half } @lanes(<10 x float> %v, half 1.0)
  %f = extractvalue { float, half } %pair, 0
  %h = extractvalue { float, half } %pair, 1
  %f.whole = fptosi float %f to i64
  %h.bits = bitcast half %h to i16
  %h.wide = zext i16 %h.bits to i64
  call void @show(i64 %f.whole)
  call void @show(i64 %h.wide)

  %r = call i64 @rotate(i64 2000001, [7 x i64] zeroinitializer, i64 5, i64 6)
  call void @show(i64 %r)
  ret i32 0
}
