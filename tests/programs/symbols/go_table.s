# The tables of Go 1.20 and later, for a function that has a call inlined in an inlined call:
#   bytes 0-15 main.outer, line 10;  16-31 main.middle, line 20;  32-63 main.inner, other.go line 30
	.text
	.globl _start
_start:
	.fill 64, 1, 0

	.section .go.buildinfo, "a"
	.byte 0

	.section .gopclntab, "a"
	.balign 8
header:
	.long 0xfffffff1
	.byte 0, 0, 1, 8
	.quad 1, 2, 0 # functions, files, and the start of the code, which Go 1.26 leaves to moduledata
	.quad names - header, unit_files - header, files - header, programs - header, functions - header
names:
	.asciz "main.outer"
middle:
	.asciz "main.middle"
inner:
	.asciz "main.inner"
unit_files:
	.long 0, other - files
files:
	.asciz "/src/main.go"
other:
	.asciz "/src/other.go"
programs: # twice the step in the value, which starts at -1, then the step in the address
	.byte 0
file_program:
	.byte 2, 32, 2, 32, 0
line_program:
	.byte 22, 16, 20, 16, 20, 32, 0
inline_program:
	.byte 0, 16, 2, 16, 2, 32, 0
functions:
	.long 0, outer - functions, 64
outer:
	.long 0, 0, 0, 0, 0 # entry, name, args, deferreturn, pcsp
	.long file_program - programs, line_program - programs, 3, 0, 9 # then npcdata, cuOffset, startLine
	.byte 0, 0, 0, 4
	.long 0, 0, inline_program - programs
	.long -1, -1, -1, 0

	.section .rodata
inline_tree: # funcID, name, parentPc, startLine
	.long 0, middle - names, 4, 19
	.long 0, inner - names, 20, 29

	.section .noptrdata, "aw"
	.balign 8
	.quad header, names
	.fill 20, 8, 0
	.quad _start
	.fill 14, 8, 0
.ifdef GO_1_27
	.quad header, 8, functions, 0, 8, header # types, typedesclen, etypes, itaboffset, itabsize, rodata
.else
	.quad header, functions, header # types, etypes, rodata
.endif
	.quad inline_tree
