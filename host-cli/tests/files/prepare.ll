; Preparing promotes a variable, infers the address space of a kernel's pointer and merges two loads.
; RUN: -march=nvptx64 -mcpu=sm_80 --print-after=prepare -filetype=null
define ptx_kernel void @f(ptr %p) {
  %variable = alloca ptr
  store ptr %p, ptr %variable
  %base = load ptr, ptr %variable
  %next = getelementptr float, ptr %base, i64 1
  %x = load float, ptr %base, align 8
  %y = load float, ptr %next, align 4
  %sum = fadd float %x, %y
  store float %sum, ptr %base
  ret void
}
