# What MSVC makes and Clang does not: a function in parts, each chained to the first, that saves registers
# with moves and has its frame pointer in the middle of its frame. Takes a callback in rdi.
	.text
	.globl shapes
	.seh_proc shapes
shapes:
	push %rbp
	.seh_pushreg %rbp
	sub $64, %rsp
	.seh_stackalloc 64
	lea 32(%rsp), %rbp
	.seh_setframe %rbp, 32
	mov %rbx, 8(%rsp)
	.seh_savereg %rbx, 8
	.seh_endprologue
	sub $160, %rsp
	call in_parts
	mov -24(%rbp), %rbx
	lea 32(%rbp), %rsp
	pop %rbp
	ret
	.seh_endproc

	.seh_proc in_parts
in_parts:
	sub $40, %rsp
	.seh_stackalloc 40
	.seh_endprologue
	jmp 1f
	.seh_startchained
1:	mov %rbp, 16(%rsp)
	.seh_savereg %rbp, 16
	.seh_endprologue
	mov %rdi, %rbp
	xor %edi, %edi
	call *%rbp
	mov 16(%rsp), %rbp
	add $40, %rsp
	ret
	.seh_endchained
	.seh_endproc
