// Hand-written x86-64 code without unwind tables, in the styles of GMP, x264 and libjpeg-turbo.
	.text
	.globl assembly
	.type assembly, @function
// Uses rbp for data, and enters its loop through a computed jump.
assembly:
	push %rbx
	push %rbp
	push %r12
	mov %rdi, %r12
	mov $3, %ebp
	lea 1f(%rip), %rax
	jmp *%rax
1:	mov %r12, %rdi
	call keeps_old_sp
	mov %r12, %rdi
	call aligns_with_record
	dec %ebp
	jnz 1b
	pop %r12
	pop %rbp
	pop %rbx
	ret
	.size assembly, . - assembly

// These two have no symbols.
keeps_old_sp = .
	mov %rsp, %rax
	sub $72, %rsp
	and $-32, %rsp
	mov %rax, 32(%rsp)
	mov %rdi, %rax
	mov $1, %edi
	call *%rax
	mov 32(%rsp), %rsp
	ret

aligns_with_record = .
	push %rbp
	mov %rsp, %rbp
	and $-64, %rsp
	mov %rdi, %rax
	mov $2, %edi
	call *%rax
	leave
	ret

	.section .note.GNU-stack, "", @progbits
