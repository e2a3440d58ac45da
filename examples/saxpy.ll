; y[i] = a * x[i] + y[i], one element for each thread.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @saxpy(i32 %count, float %a, ptr noalias readonly %x, ptr noalias %y) {
entry:
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %width = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %first = mul i32 %block, %width
  %index = add i32 %first, %thread
  %inside = icmp slt i32 %index, %count
  br i1 %inside, label %work, label %done

work:
  %x.address = getelementptr inbounds float, ptr %x, i32 %index
  %y.address = getelementptr inbounds float, ptr %y, i32 %index
  %x.value = load float, ptr %x.address, align 4
  %y.value = load float, ptr %y.address, align 4
  %scaled = fmul contract float %a, %x.value
  %sum = fadd contract float %scaled, %y.value
  store float %sum, ptr %y.address, align 4
  br label %done

done:
  ret void
}

declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
