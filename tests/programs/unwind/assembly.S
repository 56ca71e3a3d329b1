// Hand-written x86-64 code, mostly without unwind tables, in the styles of GMP, x264 and OpenSSL.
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
	call frame_in_rax
	call wrong_table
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

// As in OpenSSL: the table counts on a callee leaving rax alone.
frame_in_rax:
	.cfi_startproc
	mov %rsp, %rax
	.cfi_def_cfa_register %rax
	and $-64, %rsp
	call 1f
	mov %rax, %rsp
	.cfi_def_cfa_register %rsp
	ret
	.cfi_endproc
1:	ret

wrong_table:
	.cfi_startproc
	push $-1
	pop %rax
	ret
	.cfi_endproc

	.section .note.GNU-stack, "", @progbits
