/* The machine code of shapes.c. */
#pragma once

/* The signal comes at the very first instruction, where a return address would name another. */
void trapping(void);
__asm__(".type before, @function\n"
	"before: .cfi_startproc; int3; .cfi_endproc\n"
	".size before, 1\n"
	".type interrupted, @function\n"
	"interrupted: .cfi_startproc; ret; .cfi_endproc\n"
	".size interrupted, 1\n"
	".set trapping, before\n");

/*
 * As hand-written code is: no table, and the frame pointer's register in other use. It finds its
 * own address as 32-bit code does.
 */
void bare(void (*work)(void));
__asm__(".type bare, @function\n"
	"bare: push %rbx; push %rbp; sub $24, %rsp\n"
	"  call 1f; 1: pop %rax\n"
	"  mov $1, %ebp; call *%rdi\n"
	"  add $24, %rsp; pop %rbp; pop %rbx; ret\n"
	".size bare, . - bare\n");

/* As glibc's __memmove_chk is. The system call returns into the padding, which has no table. */
void runs_on(void);
__asm__(".p2align 5\n"
	".type runs_on, @function\n"
	"runs_on: .cfi_startproc; mov $111, %eax; syscall; .cfi_endproc\n"
	".size runs_on, . - runs_on\n"
	".p2align 5\n"
	".cfi_startproc; xor %eax, %eax; ret; .cfi_endproc\n");

/* As 32-bit code finds its own address, with no table. It stays there. */
void locating(void);
__asm__(".type locating, @function\n"
	"locating: call 1f\n"
	"1: jmp 1b\n"
	".size locating, . - locating\n");

/* As OpenSSL's assembly is: the old stack pointer is in any register, or stored on the stack. */
void by_register(void);
void by_stored(void (*work)(void));
__asm__(".type by_register, @function\n"
	"by_register: .cfi_startproc\n"
	"  mov %rsp, %r8; .cfi_def_cfa_register %r8\n"
	"  sub $64, %rsp; and $-64, %rsp\n"
	"  mov $111, %eax; syscall\n"
	"  mov %r8, %rsp; .cfi_def_cfa_register %rsp\n"
	"  ret; .cfi_endproc\n"
	".size by_register, . - by_register\n"
	".type by_stored, @function\n"
	"by_stored: .cfi_startproc\n"
	"  mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
	"  sub $64, %rsp; and $-64, %rsp; mov %rax, 24(%rsp)\n"
	/* def_cfa_expression: breg7 24, deref, plus_uconst 8 */
	"  .cfi_escape 0x0f, 5, 0x77, 24, 0x06, 0x23, 8\n"
	"  call *%rdi\n"
	"  mov 24(%rsp), %rsp; .cfi_def_cfa %rsp, 8\n"
	"  ret; .cfi_endproc\n"
	".size by_stored, . - by_stored\n");

/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
static const char framed[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
/* The same with mov %rsi, %rbp, which leaves it pointing at what looks like a frame. */
static const char unframed[] = "\x55\x48\x89\xf5\xff\xd7\x5d\xc3";
/* sub $8, %rsp; call *%rdi; add $8, %rsp; ret */
static const char stub[] = "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3";
