# Sections, symbols, data, repetition and unwind records.
    .globl function, table
    .type function,@function
    .p2align 4
function:
    .cfi_startproc
    mflr 0
    .cfi_register lr,0
    stwu 1,-400(1)
    .cfi_def_cfa_offset 400
    .cfi_offset 65,16
    .cfi_rel_offset 31,8
    .rept 20
    .rept 4
    nop
    .endr
    .endr
    .cfi_def_cfa_register 31
    .cfi_adjust_cfa_offset 16
    bl outside
    b weakly
    .pushsection .rodata.str1.1,"aMS",@progbits,1
.Ltext: .string "a\t\"b\";#\101\x42\\"
    .popsection
    lis 3,.Ltext@ha
    addi 3,3,.Ltext+1@l
    lwz 3,table+8@l(3)
    lis 3,hidden@h
    addis 3,3,outside-function@ha
    addi 3,3,outside-function@l
    li 3,later
    .cfi_restore 65
    .cfi_def_cfa 1,0
    blr
    .cfi_endproc
    .size function,.-function

    .data
    .balign 8
    .type table,@object
table:
    .byte 1,-1,255
    .align 2
    .short 0x1234,-2
    .word 7
    .long function,outside+4,outside-.,2f-table
    .quad 0x1122334455667788
    .ascii "no end"
    .asciz "a","b"
2:  .float 1.5,-0.1
    .double 3e100
    .zero 3
    .space 2,0xaa
    .fill 3,2,0x102
    .balign 16,0x55
    .byte 1
    .p2align 6,,3
    .size table,.-table
    count = 3
    .rept count
    .byte count
    .set count,count-1
    .endr
    .rept 0
    unknown
    .endr
    .if count == 0
    .byte 0x10
    .if 0
    unknown
    .else
    .byte 0x11
    .endif
    .else
    unknown
    .endif
    .equ later,77

    .section .text.once,"axG",@progbits,once,comdat
    .weak once, weakly
    .protected once
once: blr
    .previous
    .globl hidden, "odd name"
    .hidden hidden
hidden: "odd name": .long 5
    .globl alias
    .set alias,table+4
    .section .note.mine,"a",@note
    .long 0,0,0
    .section unloaded
    .byte 9
    .section .tbss,"awT",@nobits
    .globl thread
thread: .zero 8
    .comm shared,24,8
    .lcomm private,8
    .local also_private
    .comm also_private,4,8
