; Prints how many steps the Collatz sequence takes from 27 to 1.
target triple = "powerpc64le-unknown-linux-gnu"

@format = private constant [10 x i8] c"%d steps\0A\00"

define i32 @steps(i64 %start) {
entry:
  br label %loop

loop:
  %value = phi i64 [ %start, %entry ], [ %next, %loop ]
  %count = phi i32 [ 0, %entry ], [ %counted, %loop ]
  %odd = trunc i64 %value to i1
  %half = lshr i64 %value, 1
  %triple = mul i64 %value, 3
  %grown = add i64 %triple, 1
  %next = select i1 %odd, i64 %grown, i64 %half
  %counted = add i32 %count, 1
  %again = icmp ne i64 %next, 1
  br i1 %again, label %loop, label %done

done:
  ret i32 %counted
}

define i32 @main() {
  %count = call i32 @steps(i64 27)
  call i32 (ptr, ...) @printf(ptr @format, i32 signext %count)
  ret i32 0
}

declare i32 @printf(ptr, ...)
