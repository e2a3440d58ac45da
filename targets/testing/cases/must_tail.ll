; Calls that must be jumps, at every level of optimization: a million deep, with arguments in memory that trade places.
@format = private constant [4 x i8] c"%d\0A\00"
declare i32 @printf(ptr, ...)

define internal i32 @ping(i32 %n, double %x, i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h, i64 %i) noinline {
  %room = alloca [200 x i8]
  store volatile i32 %n, ptr %room
  %is_done = icmp eq i32 %n, 0
  br i1 %is_done, label %done, label %again
again:
  %fewer = sub i32 %n, 1
  %more = fadd double %x, 1.0
  %result = musttail call i32 @pong(i32 %fewer, double %more, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h, i64 %i, i64 %a)
  ret i32 %result
done:
  %count = fptosi double %x to i32
  %tens = mul i64 %h, 10
  %digits = add i64 %tens, %i
  %low = trunc i64 %digits to i32
  %sum = add i32 %count, %low
  ret i32 %sum
}

define internal i32 @pong(i32 %n, double %x, i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h, i64 %i) noinline {
  %result = musttail call i32 @ping(i32 %n, double %x, i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %i, i64 %h)
  ret i32 %result
}

define i32 @main() {
  %result = call i32 @ping(i32 1000003, double 0.0, i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, i64 9)
  call i32 (ptr, ...) @printf(ptr @format, i32 %result)
  ret i32 0
}
