# Macros, conditions, repetitions, subsections and what needs a second pass.
	.macro fetch to, slot=2, base:req
	lwz \to, \slot*4(\base)
	.endm
	.macro bytes first, rest:vararg
	.byte \first
	.ifnb \rest
	bytes \rest
	.endif
	.endm
	.macro Entry name
	.globl \name\()_entry
\name\()_entry:
.Lcount\@: .long \@
	.ifc \name,early
	.exitm
	.endif
	nop
	.endm
	.macro outer name, value
	.macro \name
	li 3, \value
	.endm
	.endm

	.text
	fetch 3, 1, 4
	fetch 3 5 4
	fetch base=5, to=6
	fetch 3,, 4
	entry early
	ENTRY late
	outer seven, 3 + 4
	seven
	.purgem seven
	outer seven, "1 + 1"
	seven
	.irp n, 3, 4, 5
	.irpc c, 12
	addi \n, \n, \c
	.endr
	.endr
1:	.rept 2
	.if 0
	.rept 5
	.endr
	.elseif . - 1b == 0
	li 3, 1
	.else
	li 3, 2
	.endif
	.endr
	li 3, (3f - 2f) / 4
	li 4, afterwards
2:	.subsection 2
	li 5, 2
	.subsection 1
	li 5, 1
	.text
	nop
	nop
3:	.org 3b + 8
	.equ afterwards, 9
	.pushsection .text, 1
	li 5, 3
	.popsection

	.data
	bytes 1, 2, 'a', '\n', 4
	.irp value, -1, 0, 1
	.irp test, ifeq, ifne, iflt, ifle, ifgt, ifge
	.\test \value
	.byte 1
	.else
	.byte 0
	.endif
	.endr
	.endr
	.ifdef late_entry; .byte 5; .endif
	.ifndef absent; .byte 6; .endif
	.ifeqs "a,b", "a,b"; .byte 7; .endif
	.ifnes "a", "a"; .byte 8; .endif
	.ifnc a, b; .byte 9; .endif
	.octa 0x0102030405060708090a0b0c0d0e0f10, 0xffffffffffffffff, -2, 010
	.uleb128 624485, 5f - 4f
	.sleb128 -123456, 63, 64
4:	.ascii "side " "by side"
5:	.set .Lmark, .
	.byte 1
	.byte . - .Lmark
	.set .Lmark, .
	.byte . - .Lmark

	.altmacro
	.macro spell number
	.ascii "\number"
	.endm
	.macro twice text, amount
	LOCAL here
here:	.byte amount
	spell %(amount * 2)
	spell <text>
	.byte . - here
	.endm
	twice <a,b>, 21
	twice c, 4
	.noaltmacro

	.section .text.grouped, "axG", @progbits, signature, comdat
	.globl signature
signature: nop
	.pushsection .marks, "?", "note"
	.long 1
	.popsection
	.section .plain, "aG", @progbits, loose
	.long 2
	.section .left_out, "e"
	.long 3

	.text
	.cfi_startproc
	nop
	.cfi_undefined 14, 15
	.cfi_same_value 16
	.cfi_remember_state
	.cfi_def_cfa_offset 64
	nop
	.cfi_val_offset 17, -16
	.cfi_restore_state
	.cfi_adjust_cfa_offset 16
	nop
	.cfi_escape 0x10, 18, 2, 0x71, 8
	.cfi_endproc
	.cfi_startproc simple
	.cfi_signal_frame
	.cfi_return_column 20
	nop
	.cfi_def_cfa 2, 8
	nop
	.cfi_offset 20, -8
	nop
	.cfi_endproc
