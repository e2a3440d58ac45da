entry:
  %lanes = load <6 x i32>, ptr %data, align 32
  %squares = mul <6 x i32> %lanes, %lanes
  %is.large = icmp sgt <6 x i32> %squares, splat (i32 #)
  %chosen = select <6 x i1> %is.large, <6 x i32> %lanes, <6 x i32> %squares
  store <6 x i32> %chosen, ptr %data, align 32
  %left = sext i64 %count to i128
  %right = zext i64 %seed to i128
  %product = mul i128 %left, %right
  %shifted = lshr i128 %product, 37
  %odd = trunc i128 %shifted to i33
  %quotient = sdiv i33 %odd, 7
  %result = sext i33 %quotient to i64
  ret i64 %result
