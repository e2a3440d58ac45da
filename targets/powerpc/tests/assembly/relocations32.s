# The modifiers of 32-bit code.
bl outside@plt; bl outside@local; beq outside; lwz 3,outside@got(30); addis 3,30,outside@got@ha
lwz 3,outside@got@l(3); li 3,outside; lis 3,outside@h
addis 3,2,thread@tprel@ha; addi 3,3,thread@tprel@l; addi 3,2,thread@tprel
lwz 3,thread@got@tprel(30); add 3,3,thread@tls
addi 3,30,thread@got@tlsgd; bl __tls_get_addr(thread@tlsgd)@plt
addi 3,30,thread@got@tlsld; bl __tls_get_addr(thread@tlsld)@plt; addis 3,3,thread@dtprel@ha; lwz 3,thread@dtprel@l(3)
1: addis 30,30,_GLOBAL_OFFSET_TABLE_-1b@ha; addi 30,30,_GLOBAL_OFFSET_TABLE_-1b@l
