# What a disassembler never prints: pseudo-instructions, relocations and `.insn`.
start:
	.option push
	.option norvc
	la a0, outside; lla a1, outside+8; lga a2, outside; la.tls.ie a3, own; la.tls.gd a4, own
	.option push
	.option nopic
	la a0, outside
	.option pop
	lw a0, outside; ld a1, outside+16; sd a0, outside, t0; fld fa0, outside, t1; fsw fa1, outside, t2
	lui a0, %tprel_hi(own); add a0, a0, tp, %tprel_add(own); lw a0, %tprel_lo(own)(a0); sw a1, %tprel_lo(own)(a0)
	lui a0, %hi(outside); addi a0, a0, %lo(outside); lui a1, %hi(0x12345fff); addi a1, a1, %lo(0x12345fff)
	call outside; call t0, outside; tail outside; jump outside, t2
	jalr a0; jalr a0, a1; jalr a0, 8; jalr 8(a0); jr 8(a0); jr a0, 8; jalr a0, a1, 4
	add a0, a1, 5; addw a0, a1, -5; sltu a0, a1, 3; slt a0, a1, 3; sraw a0, a1, 3; and a0, a1, 15; ror a0, a1, 9
	rorw a0, a1, 9; bset a0, a1, 40; csrw fcsr, 3; csrs mstatus, 8; csrrw a0, hpmcounter7, 1; csrr a0, vlenb
	fgt.h a0, fa0, fa1; fgeq.d a0, fa0, fa1; fli.d fa0, 0x1p-16; fli.s fa0, 0.3125; fli.h fa0, inf
	sext.b a0, a1; zext.h a0, a1; zext.w a0, a1
	.option push
	.option arch, rv64imafd
	sext.b a0, a1; sext.h a0, a1; zext.h a0, a1; zext.w a0, a1; addi a0, a0, 1
	.option pop
1:	beqz a0, 1b; bgt a0, a1, 2f; bnez a0, 3f; bltu a0, a1, outside; j 2f; jal 1b
2:	.fill 1100, 4, 0x13
3:	bgez a0, 1b
4:	.insn r OP, 0, 32, a0, a1, a2
	.insn r 0x43, 7, 1, fa0, fa1, fa2, fa3
	.insn r4 MADD, 7, 1, fa0, fa1, fa2, fa3
	.insn i 0x0f, 0, x0, x0, 0x010
	.insn i LOAD, 3, a0, -8(sp)
	.insn i OP_IMM, 0, a0, a0, %lo(outside)
	.insn s STORE, 2, a0, 12(a1)
	.insn b BRANCH, 1, a0, a1, 4b
	.insn u LUI, a0, 0xfffff
	.insn j JAL, ra, 5f
	.insn 0x0100000f
	.insn 4, 0x00b50533
5:	.option pop
	.insn 0x8082
	.insn cr C2, 9, a0, a1
	.insn ci C1, 0, a0, -3
	.insn ciw C0, 0, a0, 13
	.insn css C2, 6, a0, 13
	.insn cl C0, 2, a0, 13(a1)
	.insn cs C0, 6, a0, 22(a1)
	.insn ca C1, 0x23, 3, a0, a1
6:	.insn cb C1, 6, a0, 6b
	.insn cj C1, 5, 6b
	c.j 6b; c.beqz a0, 6b; c.bnez s1, 7f
	addi a0, a0, 1; mv a0, a1; ld a0, 8(sp); nop; li a0, 3; ret
7:	vsetvli a0, a1, e32, m2, ta, ma; vsetivli zero, 4, e8, mf2, tu, mu; vsetvl a0, a1, a2
	vmsgt.vv v0, v2, v4; vmslt.vi v1, v2, 5, v0.t; vmfge.vv v1, v2, v3; vl2r.v v2, (a0); vle8.v v1, 0(a0)
	.macro read names:vararg
	.irp name, \names
	csrr a0, \name
	.endr
	.endm
	read fflags, frm, fcsr, vstart, vxsat, vxrm, vcsr, ssp, seed, jvt, cycle, time, instret, vl, vtype
	read vlenb, sstatus, sie, stvec, scounteren, senvcfg, sscratch, sepc, scause, stval, sip, stimecmp
	read siselect, sireg, stopei, satp, scountovf, stopi, vsstatus, vsie, vstvec, vsscratch, vsepc, vscause
	read vstval, vsip, vstimecmp, vsatp, hstatus, hedeleg, hideleg, hie, htimedelta, hcounteren, hgeie
	read henvcfg, htval, hip, hvip, htinst, hgatp, hgeip, mstatus, misa, medeleg, mideleg, mie, mtvec
	read mcounteren, menvcfg, mcountinhibit, mscratch, mepc, mcause, mtval, mip, mtinst, mtval2, mseccfg
	read mcycle, minstret, mvendorid, marchid, mimpid, mhartid, mconfigptr, tselect, tdata1, tdata2, tdata3
	read dcsr, dpc, dscratch0, dscratch1, hpmcounter31, mhpmcounter3, mhpmevent9, pmpcfg2, pmpaddr63
	read sstateen1, mstateen2, hstateen3
