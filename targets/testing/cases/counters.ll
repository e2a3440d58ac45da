; Both counters tick.
@format = constant [7 x i8] c"%d %d\0A\00"
declare i32 @printf(ptr, ...)
declare i32 @usleep(i32)

define i32 @main() {
  %steady = call i64 @llvm.readsteadycounter()
  %cycles = call i64 @llvm.readcyclecounter()
  call i32 @usleep(i32 1000)
  %steady.later = call i64 @llvm.readsteadycounter()
  %cycles.later = call i64 @llvm.readcyclecounter()
  %first = icmp ne i64 %steady, %steady.later
  %second = icmp ne i64 %cycles, %cycles.later
  %a = zext i1 %first to i32
  %b = zext i1 %second to i32
  call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b)
  ret i32 0
}
