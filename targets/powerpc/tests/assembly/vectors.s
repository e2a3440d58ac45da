# The ways to spell the operands of the vector unit's instructions. The table's own test has each row.
	lxv 34,-32(3); stxv %vs63,32752(%r1); lxvx 0,0,4; lxsd 2,8(3); lxvp 34,16(3); stxvpx %vs2,3,4
	plxv 34,100001(3),0; pstxvp 62,-8(4); plxssp %v3,4(5)
	lxv 34,datum@toc@l(3)
	xxspltib 34,-1; xxspltib 3,200; xxspltiw 34,-2; xxspltidp 1,0x3f800000; xxsplti32dx 63,1,0xffffffff
	vcmpneb. 2,3,4; vstribr. 2,3; bcdcfz. 2,3,1; bcdctn. 2,3; vcmpuq %cr6,2,3
	xsrqpi 1,2,3,2; xsaddqpo %v2,%v3,%v4; xststdcqp 7,2,127; xvtstdcsp 34,3,0x65; xsmaxcdp 34,35,1
	xxeval 34,1,63,32,0xe8; xxpermx 1,2,3,4,7; vinsw 2,3,12; mtvsrdd 34,0,3; mtvsrbmi 2,0xffff
	xxsetaccz 7; xxmtacc %a1; xvf64gernp 0,34,63; xvi8ger4pp 2,0,32; pmxvbf16ger2nn 3,34,35,15,1,2
	dmsetaccz 7; dmxxmfacc 1; dmxvf32ger 0,34,35; pmdmxvf64gerpp 1,2,35,15,3
	.data
	.p2align 4
datum:	.quad 0,0
