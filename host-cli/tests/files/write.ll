; The text of a function, a variable and a string.
; RUN: -march=nvptx64 -mcpu=sm_80
; RUN: -march=powerpc64le
; RUN: -march=riscv64
; RUN: -march=powerpc
@count = global i32 1
@text = private unnamed_addr constant [3 x i8] c"hi\00"

define ptr @f() {
  store i32 2, ptr @count
  ret ptr @text
}
