; What rustc's kernels call when a bounds check fails.
target triple = "nvptx64-nvidia-cuda"

define void @_RNvNtCsku5uvYCHRjy_4core9panicking18panic_bounds_check(i64 %index, i64 %length, ptr %place) {
  call void @llvm.trap()
  unreachable
}

define void @_RNvNtNtCsku5uvYCHRjy_4core5slice5index16slice_index_fail(i64 %start, i64 %end, i64 %length, ptr %place) {
  call void @llvm.trap()
  unreachable
}
