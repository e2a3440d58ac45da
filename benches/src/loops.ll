entry:
  br label %loop
loop:
  %index = phi i64 [ 0, %entry ], [ %next, %loop ]
  %hash = phi i64 [ %seed, %entry ], [ %mixed, %loop ]
  %address = getelementptr inbounds i32, ptr %data, i64 %index
  %word = load i32, ptr %address, align 4
  %wide = zext i32 %word to i64
  %merged = xor i64 %hash, %wide
  %product = mul i64 %merged, 10995116282#
  %high = lshr i64 %product, 29
  %mixed = add i64 %product, %high
  %narrow = trunc i64 %mixed to i32
  %is.small = icmp ult i32 %narrow, %word
  %least = select i1 %is.small, i32 %narrow, i32 %word
  store i32 %least, ptr %address, align 4
  %next = add nuw i64 %index, 1
  %again = icmp ult i64 %next, %count
  br i1 %again, label %loop, label %done
done:
  ret i64 %mixed
