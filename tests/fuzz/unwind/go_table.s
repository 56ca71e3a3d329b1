# A function table as Go 1.18 lays it out, with one function, since a real Go program is too large to fuzz.
	.section .gopclntab, "a"
header:	.long 0xfffffff0
	.byte 0, 0, 1, 8
	.quad 1, 0, 512, names - header, 0, 0, values - header, functions - header
names:	.asciz "runtime.asyncPreempt"
values:	.byte 0, 2, 16, 64, 0xff, 0x07, 0
functions:
	.long 0, function - functions, 1024
function:
	.long 0, 0, 0, 0, 1, 0, 0, 0, 0, 0
