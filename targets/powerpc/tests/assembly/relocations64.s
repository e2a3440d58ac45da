# The modifiers and branch hints of 64-bit code.
.globl entry
.type entry,@function
entry: addis 2,12,.TOC.-entry@ha; addi 2,2,.TOC.-entry@l
bl outside; beq outside
addis 3,2,outside@toc@ha; addi 3,3,outside@toc@l; ld 3,outside+8@toc@l(3); ld 3,outside@toc(2); lwz 3,outside@toc(2)
addis 3,2,outside@got@ha; ld 3,outside@got@l(3); ld 3,outside@got(2); ld 3,outside@l(3); std 3,outside(0)
lis 3,outside@highest; ori 3,3,outside@higher; lis 3,outside@highesta; ori 3,3,outside@highera; oris 3,3,outside@h
lis 3,0x1122334455668788@highest; ori 3,3,0x11223344ffff8788@highera
addis 3,13,thread@tprel@ha; addi 3,3,thread@tprel@l; ld 3,thread@tprel@l(3); ld 3,thread@tprel(13)
addis 3,2,thread@got@tprel@ha; ld 3,thread@got@tprel@l(3); ld 3,thread@got@tprel(2); add 3,3,thread@tls
addis 3,2,thread@got@tlsgd@ha; addi 3,3,thread@got@tlsgd@l; bl __tls_get_addr(thread@tlsgd)
addis 3,2,thread@got@tlsld@ha; addi 3,3,thread@got@tlsld@l; bl __tls_get_addr(thread@tlsld)
addis 3,3,thread@dtprel@ha; ld 3,thread@dtprel@l(3); addi 3,3,thread@dtprel
1: bne- 1b; beq+ 7,1b; bdnz+ 1b; bdz- 1b; beqlr-; bnectr+
.data
.quad entry,.TOC.@tocbase,outside-.
.llong 5
