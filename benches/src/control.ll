entry:
  %tag = load i8, ptr %data, align 1
  switch i8 %tag, label %done [ i8 1, label %field  i8 2, label %call  i8 5, label %test  i8 9, label %field ]
field:
  %address = getelementptr inbounds i8, ptr %data, i64 16
  %value = load i64, ptr %address, align 8
  %is.null = icmp eq i64 %value, 0
  br i1 %is.null, label %done, label %call
call:
  %argument = phi i64 [ %value, %field ], [ #, %entry ]
  %called = call i64 @f0(ptr %data, i64 %argument, i64 %seed)
  %sum = add i64 %called, %count
  store i64 %sum, ptr %data, align 8
  br label %done
test:
  %is.low = icmp slt i64 %seed, #
  %is.some = icmp ne i64 %count, 0
  %both = and i1 %is.low, %is.some
  br i1 %both, label %field, label %done
done:
  %result = phi i64 [ -1, %entry ], [ 0, %field ], [ %sum, %call ], [ %seed, %test ]
  ret i64 %result
