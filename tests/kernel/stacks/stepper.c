/*
 * stepper POINTS PROGRAM [ARGUMENT...]: stops a program at so many points, and writes the frames
 * that libdw finds at each as a line. The points are runs of single steps, from the program's first
 * instruction and then from random ones. A line ends in "?" where libdw could not go on, and in
 * "!?" where a table led it out of the code. It starts with "+" after a single step that brought no
 * signal, and otherwise with "*".
 */
#include <elfutils/libdwfl.h>
#include <err.h>
#include <gelf.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIRST_RUN 150
#define LONGEST_RUN 40
#define START_UP_MICROSECONDS 500000

static int no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			 const char *file, const char *link, GElf_Word crc, char **found)
{
	(void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)crc,
		(void)found;
	return -1;
}

/* Whether the table has rules for the address. If so, whether they say that it has no caller. */
static bool has_rules(Dwarf_CFI *table, Dwarf_Addr address, bool *is_outermost)
{
	Dwarf_Op room[3], *operations;
	Dwarf_Frame *frame = NULL;
	size_t count;

	if (!table || dwarf_cfi_addrframe(table, address, &frame))
		return false;
	*is_outermost = !dwarf_frame_register(frame, dwarf_frame_info(frame, NULL, NULL, NULL),
					      room, &operations, &count) &&
			!count;
	free(frame);
	return true;
}

static bool holds_code(Dwfl_Module *module, Dwarf_Addr address)
{
	Dwarf_Addr bias = 0;
	Elf *elf = dwfl_module_getelf(module, &bias);
	GElf_Phdr segment;

	for (int index = 0; gelf_getphdr(elf, index, &segment); index++)
		if (segment.p_flags & PF_X && address - bias - segment.p_vaddr < segment.p_memsz)
			return true;
	return false;
}

static int print_frame(Dwfl_Frame *frame, void *is_outermost)
{
	Dwarf_Addr pc, bias = 0;
	Dwfl_Module *module;
	Dwarf_CFI *table;
	bool exact;

	if (!dwfl_frame_pc(frame, &pc, &exact))
		return DWARF_CB_ABORT;
	module = dwfl_addrmodule(dwfl_thread_dwfl(dwfl_frame_thread(frame)), pc - !exact);
	if (!module || !holds_code(module, pc - !exact)) {
		printf("!");
		return DWARF_CB_ABORT;
	}
	printf("0x%lx ", pc);
	pc -= !exact;
	table = dwfl_module_eh_cfi(module, &bias);
	if (has_rules(table, pc - bias, is_outermost))
		return DWARF_CB_OK;
	table = dwfl_module_dwarf_cfi(module, &bias);
	return has_rules(table, pc - bias, is_outermost) ? DWARF_CB_OK : DWARF_CB_ABORT;
}

/* It starts afresh whenever the number of mappings that hold code has changed. */
static Dwfl *modules_of(pid_t pid)
{
	static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
						 .find_debuginfo = no_debug_file};
	static Dwfl *modules;
	static int known;
	char line[512];
	int count = 0;
	FILE *maps;

	snprintf(line, sizeof(line), "/proc/%d/maps", pid);
	maps = fopen(line, "r");
	while (fgets(line, sizeof(line), maps))
		count += strstr(line, " r-xp ") != NULL;
	fclose(maps);
	if (count == known)
		return modules;
	known = count;
	dwfl_end(modules);
	modules = dwfl_begin(&callbacks);
	if (dwfl_linux_proc_report(modules, pid) || dwfl_report_end(modules, NULL, NULL) ||
	    dwfl_linux_proc_attach(modules, pid, true))
		errx(1, "%s", dwfl_errmsg(-1));
	return modules;
}

int main(int argc, char **argv)
{
	int steps = FIRST_RUN, longest = 300, runs = 0, status;
	bool has_started = false, has_stepped = false;
	pid_t pid;

	if (argc < 3)
		errx(2, "usage: stepper POINTS PROGRAM [ARGUMENT...]");
	pid = fork();
	if (!pid) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execv(argv[2], argv + 2);
		err(1, "%s", argv[2]);
	}
	for (int points = atoi(argv[1]);;) {
		bool is_whole = false;
		long signal;

		if (waitpid(pid, &status, 0) != pid || !WIFSTOPPED(status))
			errx(1, "the program has ended");
		putchar(has_stepped ? '+' : '*');
		dwfl_getthread_frames(modules_of(pid), pid, print_frame, &is_whole);
		puts(is_whole ? "" : "?");
		if (!--points)
			break;
		/* Programs that have no handler ignore these two. */
		signal = WSTOPSIG(status) != SIGSTOP || rand() % 4 ? 0
			 : rand() % 2				   ? SIGURG
								   : SIGWINCH;
		has_stepped = steps && !signal;
		if (steps--) {
			ptrace(PTRACE_SINGLESTEP, pid, 0, signal);
			continue;
		}
		/* A long run now and then gets through a signal handler. */
		steps = rand() % (rand() % 8 ? LONGEST_RUN : 8 * LONGEST_RUN);
		ptrace(PTRACE_CONT, pid, 0, 0);
		/* On a slow machine, it takes longer runs to get out of the dynamic linker. */
		has_started |= is_whole;
		longest = has_started || longest > 100000 ? 300 : longest * 4;
		/* Under emulation, short runs alone would hardly get as far as main. */
		usleep(++runs == 4 ? START_UP_MICROSECONDS : longest / 2 + rand() % longest);
		kill(pid, SIGSTOP);
	}
	kill(pid, SIGKILL);
	waitpid(pid, &status, 0);
}
