# What POWER9 and POWER10 add, in the spellings that the table does not have.
	.text
start:	lnia 3; addpcis 3,-2; subpcis 4,77; sc; sc 1; scv 0; cnttzw. 3,4; cnttzd. 3,4; extswsli. 3,4,33
	sync 1; hwsync; ptesync; phwsync; plwsync; stncisync; stcisync; stsync; wait; wait 1; waitrsv; pause_short
	paste. 3,4; copy 3,4; cpabort; miso; mdoio; mdoom; exser; mtmsrd 3; mtmsrd 3,1; slbia; rfebb
	tbegin.; tbegin. 1; tend.; tendall.; tsuspend.; tresume.; tabort. 3; trechkpt.; tcheck 7
	dcbfl 3,4; dcbflp 3,4; dcbfps 3,4; dcbstps 0,4; dcbtct 3,4; dcbtds 3,4,8; dcbna 3,4; dcbzl 0,3
	mfudscr 3; mtuamr 3; mfdscr 3; mtdsisr 3; mfdar 3; mtdec 3; mfsrr0 3; mtsrr1 3; mfcfar 3; mtamr 3; mfpvr 3
	mftar 3; mttar 4; mfppr 3; mtppr32 3; mfvrsave 3; mfpir 3; setbc 3,4*cr7+eq; setnbcr 3,9; mffscrni 1,2
	dadd. 1,2,3; dmulq. 2,4,6; drdpq. 2,4; dquai. -3,1,2,3; icbt 3,4
	.p2align 3
	pli 3,-0x123456789; pla 3,8(4); pla 3,8(0),1; paddi 3,4,100000; paddi 3,0,16,1; psubi 3,4,100000; pnop
	pld 3,100000(4); pld 3,(4+4)(4),0; pstd 3,-8(0),1; plbz 3,1(4); plwa 3,3(4); pstfd 1,1<<20(4); plq 4,8(3)
	pld 3,far@got@pcrel; pld 3,far@got@pcrel(0),1; plwz 3,far@pcrel; pla 3,far@pcrel; pli 3,far
	paddi 3,13,mine@tprel; paddi 3,3,mine@dtprel; pld 3,mine@got@tprel@pcrel; pla 3,mine@got@tlsld@pcrel
	pla 3,mine@got@tlsgd@pcrel; bl __tls_get_addr@notoc(mine@tlsgd); add 3,3,mine@tls@pcrel; b far@notoc
# Some that would cross a boundary.
	.rept 16
	pld 3,far@pcrel; nop
	.endr
