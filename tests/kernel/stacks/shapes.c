/* shapes STEP...: calls getpgrp from stacks of known shapes. It has no frame pointers. */
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../machine/machine.h"
#include "late.h"

#ifdef __aarch64__
#include "shapes_arm64.h"
#else
#include "shapes_x86_64.h"
#endif

#define APART __attribute__((noipa))

static volatile long sink;
static char **step;

APART void leaf(void)
{
	call_inline(MARK_CALL, 0, 0, 0);
}

APART void middle(void)
{
	leaf(); /* the call */
	sink++;
}

static APART void recurse(int depth, int late)
{
	volatile char room[200];

	room[0] = 1;
	depth > 1 ? recurse(depth - 1, late) : late ? call_late(leaf) : leaf();
	sink += room[0];
}

static APART void *in_thread(void *unused)
{
	middle();
	return unused;
}

static APART void in_handler(int number)
{
	middle();
	sink += number;
}

static APART void take_signal(int flags)
{
	static char signal_stack[64 * 1024];

	sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof(signal_stack)}, NULL);
	sigaction(SIGTRAP, &(struct sigaction){.sa_handler = in_handler, .sa_flags = flags}, NULL);
	trapping();
	sink++;
}

/* It starts slowly, to give the loader time. */
static APART void in_memfd(int count)
{
	int fd = memfd_create("code", 0);
	void (*generated)(void (*)(void));

	if (write(fd, framed, sizeof(framed)) < 0)
		err(1, "memfd");
	generated = mmap(NULL, sizeof(framed), PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
	for (int call = 0; call < count; call++) {
		generated(middle);
		if (call < 10)
			usleep(50 * 1000);
	}
}

static APART void run_generated(const void *code, size_t size, const void *argument)
{
	void (*generated)(void (*)(void), const void *) = mmap(
		NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(generated, code, size);
	__builtin___clear_cache((char *)generated, (char *)generated + size);
	generated(middle, argument);
	sink++;
}

static APART void generate(const char *kind)
{
	const void *decoy[] = {NULL, (char *)middle + 1};

	if (!strcmp(kind, "stub"))
		run_generated(stub, sizeof(stub), NULL);
	else
		run_generated(strcmp(kind, "framed") ? unframed : framed, sizeof(framed), decoy);
	sink++;
}

static APART void call_plugin(const char *path)
{
#ifdef DYNAMIC
	void *library = dlopen(path, RTLD_NOW);
	void (*plugin)(void) = library ? dlsym(library, "plugin") : NULL;

	if (!plugin)
		errx(1, "%s", dlerror());
	plugin();
	fprintf(stderr, "plugin at %p\n", plugin);
	dlclose(library);
#else
	errx(1, "a static program cannot load %s", path);
#endif
}

static APART void with_secret(void)
{
	char secret[64];

	snprintf(secret, sizeof(secret), "%s-%s", "hunter2", "on-the-stack");
	middle();
	__asm__ volatile("" : : "r"(secret) : "memory");
}

static APART void in_children(int count)
{
	while (count--) {
		if (!fork()) {
			middle();
			_exit(0);
		}
		wait(NULL);
	}
}

static int is(const char *name)
{
	return !strcmp(*step, name);
}

static APART void steps(void)
{
	for (pthread_t thread; *step; step++) {
		if (is("late")) {
			step++;
			call_late(steps);
			break;
		}
		if (is("mark"))
			middle();
		else if (is("marks")) /* Unrolled, the loop would make two stacks. */
			for (volatile int count = atoi(*++step); count; count--)
				middle();
		else if (is("deep"))
			recurse(atoi(*++step), 0);
		else if (is("deep-late"))
			recurse(atoi(*++step), 1);
		else if (is("thread") && !pthread_create(&thread, NULL, in_thread, NULL))
			pthread_join(thread, NULL);
		else if (is("signal") || is("signal-stack"))
			take_signal(is("signal") ? 0 : SA_ONSTACK);
		else if (is("bare"))
			bare(middle);
		else if (is("padding"))
			runs_on();
#ifdef __x86_64__
		else if (is("locating"))
			locating();
#endif
		else if (is("generated"))
			generate(*++step);
		else if (is("realigned"))
			for (int count = atoi(*++step); count; count--)
				by_stored(by_register);
		else if (is("memfd"))
			in_memfd(atoi(*++step));
		else if (is("plugin"))
			call_plugin(*++step);
		else if (is("secret"))
			with_secret();
		else if (is("children"))
			in_children(atoi(*++step));
		else if (is("sleep"))
			usleep(1000 * atoi(*++step));
		else if (is("exec"))
			execv(step[1], step + 1);
		else
			errx(2, "unknown step %s", *step);
	}
	sink++;
}

int main(int argc, char **argv)
{
	step = argv + 1;
	steps();
	return sink < argc - 1000;
}
