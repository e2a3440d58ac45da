# Extended mnemonics, record forms, and the ways to spell an operand.
subi 3,4,5; subis 3,4,5; subic 3,4,-5; subic. 3,4,5; sub 3,4,5; sub. 3,4,5; subo 3,4,5; subco. 3,4,5
not 3,4; not. 3,4; mr 3,4; mr. 3,4; nop; xnop; la 3,8(4); li 3,-1; lis 3,0x8000; addis 3,4,0xffff
add. 3,4,5; addo 3,4,5; addzeo. 3,4; nego 3,4; mullwo. 3,4,5; divwuo 3,4,5; mulhw. 3,4,5; addic. 3,4,-1
and. 3,4,5; andi. 3,4,65535; xor. 3,4,5; extsb. 3,4; cntlzw. 3,4; srawi. 3,4,31; slw. 3,4,5
cmpw 3,4; cmpw 7,3,4; cmplw %cr1,%r3,%r4; cmpwi 3,-4; cmpwi cr7,3,4; cmplwi 3,65535; cmplwi 2,3,-1; cmp 1,0,3,4
cmpd 3,4; cmpld 3,4; cmpdi 3,4; cmpldi 3,4; cmpldi 6,3,4
isel 3,4,5,4*cr1+eq; isellt 3,4,5; iselgt 3,0,5; iseleq 3,4,5
extlwi 3,4,5,6; extrwi 3,4,5,6; extrwi 3,4,8,24; inslwi 3,4,5,6; inslwi 3,4,5,0; insrwi 3,4,5,6; insrwi 3,4,8,24
rotlwi 3,4,5; rotrwi 3,4,5; rotlw 3,4,5; rotlw. 3,4,5; slwi 3,4,0; slwi. 3,4,31; srwi 3,4,0; srwi 3,4,7
clrlwi 3,4,5; clrlwi. 3,4,24; clrrwi 3,4,5; clrlslwi 3,4,16,5
rlwinm 3,4,5,0xff00; rlwinm. 3,4,5,0xf000000f; rlwimi 3,4,5,-1; rlwnm 3,4,5,0x80000000; rlwinm 3,4,0,~0x10
extldi 3,4,5,6; extrdi 3,4,5,6; extrdi 3,4,8,56; insrdi 3,4,5,6; insrdi 3,4,32,32; rotldi 3,4,35; rotrdi 3,4,35
rotld 3,4,5; sldi 3,4,35; srdi. 3,4,35; srdi 3,4,0; clrldi 3,4,35; clrrdi 3,4,35; clrlsldi 3,4,40,5
crset 6; crclr 4*cr1+eq; crmove 1,2; crnot so,lt; mtcr 3; mfcr 3; mfocrf 3,0x80
mftb 3; mftbu 3; mfpvr 3; mfvrsave 3; mtvrsave 3; mfspr 3,268; mtspr 9,3; mflr 0; mtctr 12; mfxer 3
sync; sync 1; hwsync; lwsync; isync; eieio; sc; trap; dcbz 0,3; dcbf 3,4; dcbt 0,3; icbi 0,3
twlt 3,4; twlle 3,4; twnei 3,0; twlgti 3,-5; tdeq 3,4; tdgei 3,7; twu 3,4; tw 31,0,0
lwz 3,(4+4)*2(%r1); lwz %r3,-8(%sp); stwu 1,-16(1); lbzu 3,1(4); lwarx 3,0,4,1; stwcx. 3,0,4
fadd. %f1,%f2,%f3; fmr 1,2; fmadds. 1,2,3,4; mffs 0; mffs. 0; mtfsf 255,0; mtfsb0 30; mtfsfi 7,3; fcmpu 7,1,2
vor %v2,%v3,%v4; vnot 2,3; vmr 2,3; vcmpequw. 2,3,4; vspltisw 2,-16; lvx 2,0,3
xxlor %vs34,1,63; xxswapd 34,35; xxmrghd 0,1,2; xxmrgld 33,1,2; xxspltd 34,35,1; lxvd2x 0,0,3; stxvd2x 63,3,4
mffprd 3,1; mtfprd 1,3; mfvrd 3,2; mtvrd 2,3; mtvsrwz 34,3; mfvsrwz 3,34
mfvrwz 3,2; mtvrwa 2,3; mtvrwz 2,3; xvmovsp 34,1; xvmovdp 1,35; mtfsfi. 7,3,1; mtfsf. 255,1,1,0; lqarx %r4,0,3
dcbtct 3,4,2; dcbtstct 3,4,2; dcbtt 0,3; dcbtstt 0,3; bnetar 1; bgetarl; bdnzftar lt; bttar 2
li 3,0x12348765@l; lis 3,0x12348765@ha; lis 3,0x92348765@h; ori 3,3,0x12348765@l; li 3,'a'
li 3,1+2*3; li 3,1<<4|3; li 3,6-4&3; li 3,-7/2; li 3,7%4; li 3,~5^1; li 3,010+0b11; li 3,(2>1)+(1==2); li 3,!0
ADDI 3,4,5 /* a comment; over
two lines */

1:  blt 1b; ble 2,1b; beq cr7,2f; bge 1b; bgt 1b; bnl 1b; bne 1b; bng 1b; bso 1b; bns 1b; bun 1b; bnu 1b
2:  bltl 1b; beqlr; bnelr 7; bgtlrl; beqctr; bnectrl 1; blr; blrl; bctr; bctrl
1:  bdnz 1b; bdz 2b; bdnzl 1f; bdnzlr; bdzlr; bt 5,1b; bf 4*cr2+so,1b; bdnzt eq,1b; bdzf 1,1f; btlr 2; bfctr 2
1:  b 1b; bl .+8; b .Lfar; bc 12,2,1b; bcl 20,31,$+4; bclr 20,0; ba 0x100; bla 0x100
    li 3,(.Lfar-1b)-30000; li 3,1b-2b; addi 3,3,(.Lfar-1b)@l; addis 3,3,.Lfar-1b@ha
    .space 40000
.Lfar:
