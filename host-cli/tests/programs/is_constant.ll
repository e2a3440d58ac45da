; Only a manifest constant is one to llvm.is.constant: nothing that holds an address is.
@variable = global i32 0

define i32 @main() {
  %integer = call i1 @llvm.is.constant(i64 ptrtoint (ptr @variable to i64))
  %pointer = call i1 @llvm.is.constant(ptr @variable)
  %offset = call i1 @llvm.is.constant(ptr getelementptr (i8, ptr @variable, i32 2))
  %lane = call i1 @llvm.is.constant(<2 x ptr> <ptr null, ptr @variable>)
  %member = call i1 @llvm.is.constant({i32, ptr} {i32 1, ptr @variable})
  %no1 = or i1 %integer, %pointer
  %no2 = or i1 %no1, %offset
  %no3 = or i1 %no2, %lane
  %no = or i1 %no3, %member
  %number = call i1 @llvm.is.constant(double 1.0)
  %null = call i1 @llvm.is.constant(ptr null)
  %numbers = call i1 @llvm.is.constant({i32, <2 x i8>} {i32 1, <2 x i8> <i8 1, i8 2>})
  %size = call i32 @llvm.objectsize(ptr null, i1 false, i1 false, i1 false)
  %yes1 = and i1 %number, %null
  %yes = and i1 %yes1, %numbers
  %is_wrong = icmp uge i1 %no, %yes
  %status = select i1 %is_wrong, i32 1, i32 %size
  ret i32 %status
}
