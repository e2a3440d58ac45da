; An index into an array of no elements, as for a flexible member or a slice, still steps by the element's size.
%header = type { i32, [0 x [2 x i32]] }
@format = private constant [13 x i8] c"%d %d %d %d\0A\00"
@words = global [8 x i32] [i32 10, i32 11, i32 12, i32 13, i32 14, i32 15, i32 16, i32 17]
@pointer = global ptr getelementptr ([0 x i32], ptr @words, i32 0, i32 7)
@two = global i32 2
declare i32 @printf(ptr, ...)

define i32 @main() {
  %index = load volatile i32, ptr @two
  %variable = getelementptr [0 x i32], ptr @words, i32 0, i32 %index
  %member = getelementptr %header, ptr @words, i32 0, i32 1, i32 %index, i32 1
  %stored = load volatile ptr, ptr @pointer
  %a = load i32, ptr %variable
  %b = load i32, ptr %member
  %c = load i32, ptr getelementptr ([0 x i32], ptr @words, i32 0, i32 3)
  %d = load i32, ptr %stored
  call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b, i32 %c, i32 %d)
  ret i32 0
}
