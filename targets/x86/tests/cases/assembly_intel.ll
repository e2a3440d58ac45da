; Inline assembly as rustc writes it.
module asm ".intel_syntax"
module asm ".globl square"
module asm "square: mov rax, rdi"
module asm "  imul rax, rdi"
module asm "  ret"
module asm ".att_syntax"

@format = private constant [29 x i8] c"%lx %lx %lx %x %lx %ld %ld\0A\00\00"
@cell = internal global [2 x i64] [i64 5, i64 6]

declare i32 @printf(ptr, ...)
declare i64 @square(i64)

; The outputs that nothing reads stand for `clobber_abi`, on a CPU with AVX-512.
define internal i64 @calls(i64 %x) noinline {
  %all = call { i64, i32, float, float, i16, i32 } asm sideeffect alignstack inteldialect "call ${7:c}", "={ax},={cx},={xmm0},={xmm16},={k1},={di},{di},s,~{dx},~{si},~{r8},~{xmm17},~{zmm3},~{k0},~{mm0},~{tmm0},~{st},~{st(1)},~{dirflag},~{fpsr},~{flags},~{memory}"(i64 %x, ptr @square)
  %result = extractvalue { i64, i32, float, float, i16, i32 } %all, 0
  ret i64 %result
}

define i32 @main() {
  %slot = alloca [2 x i64]
  store i64 40, ptr %slot
  %a = call i64 asm inteldialect "lea ${0:q}, [${1:q} + 8*${2:q} - 0x10]\0Ashl ${0:q}, 1 + 2", "=&r,r,r,~{flags}"(i64 1000, i64 3)
  %b = call i64 asm sideeffect inteldialect "mov $0, qword ptr [rip + ${1:c} + 8]\0Aadd $0, $2\0Aadd $0, $3\0Aadd $0, $$7\0Aadd $0, $4", "=&r,s,*m,*m,i,~{flags}"(ptr @cell, ptr elementtype(i64) %slot, ptr elementtype(i64) @cell, i32 100)
  %c = call i64 asm inteldialect "mov ecx, 4\0A2:\0Arol ${0:w}, 3\0Axor ${0:h}, ${0:b}\0Adec ecx\0Ajnz 2b", "=Q,0,~{cx},~{flags}"(i64 u0x1122334455667788)
  %d = call i32 asm inteldialect "$(movl $$1, $0$|mov $0, 0xff$)", "=r"()
  %e = call i64 asm inteldialect "push $1\0Apop $0", "=r,r,~{memory}"(i64 %a)
  %f = call i64 @calls(i64 12)
  %g = callbr i64 asm sideeffect inteldialect "mov $0, 3\0Ajmp ${1:l}", "=r,!i"() to label %wrong [label %right]
wrong:
  ret i32 1
right:
  call i32 (ptr, ...) @printf(ptr @format, i64 %a, i64 %b, i64 %c, i32 %d, i64 %e, i64 %f, i64 %g)
  ret i32 0
}
