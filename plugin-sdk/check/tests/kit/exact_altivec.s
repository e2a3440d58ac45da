# Linux starts a program with AltiVec taking subnormal numbers for zero. This clears that mode before `main`.
	.machine altivec
	.section .init,"ax",@progbits
	vxor 0, 0, 0
	mtvscr 0
	.section .note.GNU-stack,"",@progbits
