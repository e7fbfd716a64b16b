/*
 * talk STEP...: tells the test programs what to write. A step is NAME or NAME=VALUE, from the
 * table at the end. Counting goes on from one step to the next.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../programs/talk.h"

static char **next_step;
static char buffer[1 << 17];
static cpu_set_t allowed;
static long counted, width, pace;

static void *take_steps(void *unused);

static void say_bytes(const void *bytes, size_t length)
{
	syscall(TALK_SYSCALL, TALK_SAY, bytes, length);
}

static void say(const char *text)
{
	say_bytes(buffer, sprintf(buffer, "%s\n", text));
}

static void say_next_number(void)
{
	int length = sprintf(buffer, "%ld", ++counted);

	if (length < width - 1) {
		memset(buffer + length, ' ', width - 1 - length);
		length = (int)width - 1;
	}
	buffer[length] = '\n';
	say_bytes(buffer, length + 1);
	if (pace && counted % pace == 0)
		usleep(1000);
}

static void move_to(long cpu)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	if (sched_setaffinity(0, sizeof(one), &one)) {
		perror("talk: cannot change CPU");
		exit(1);
	}
}

/* To the nth of the CPUs that it could use at the start, round and round. */
static void move_to_nth(long n)
{
	n %= CPU_COUNT(&allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && n-- == 0)
			move_to(cpu);
}

static void set_width(long bytes)
{
	width = bytes;
}

static void set_pace(long lines)
{
	pace = lines;
}

static void count(long lines)
{
	while (lines--)
		say_next_number();
}

static void hop(long lines)
{
	while (lines--) {
		move_to_nth(counted);
		say_next_number();
	}
}

static void *count_in_turn(void *last)
{
	static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

	for (int more = 1; more;) {
		pthread_mutex_lock(&turn);
		more = counted < (long)last;
		if (more)
			say_next_number();
		pthread_mutex_unlock(&turn);
	}
	return NULL;
}

static void relay(long lines)
{
	long last = counted + lines;
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, count_in_turn, (void *)last);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

static void rush(long calls)
{
	while (calls--)
		say_bytes(buffer, 0);
}

static void say_letters(long length)
{
	for (long i = 0; i < length; i++)
		buffer[i] = (char)('a' + (length + i) % 26);
	say_bytes(buffer, length);
}

static void dirty(long kilobytes)
{
	memset(buffer, 0xff, 1024);
	while (kilobytes--)
		say_bytes(buffer, 1024);
}

static void say_unreadable(long length)
{
	say_bytes(mmap(NULL, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), length);
}

/* Says PID/TID as the pid namespace of /proc sees them. */
static void say_ids(__attribute__((unused)) long unused)
{
	char link[64] = "";

	if (readlink("/proc/thread-self", link, sizeof(link) - 1) > 0)
		say(link);
}

static void ask_exit(__attribute__((unused)) long unused)
{
	syscall(TALK_SYSCALL, TALK_ASK_EXIT);
}

static void ask_snapshot(long times)
{
	while (times--)
		syscall(TALK_SYSCALL, TALK_ASK_SNAPSHOT);
}

static void print(const char *text)
{
	dprintf(STDOUT_FILENO, "%s\n", text);
}

static void touch(const char *path)
{
	close(creat(path, 0666));
}

static void await(const char *path)
{
	while (access(path, F_OK))
		usleep(2000);
}

static void spin(long milliseconds)
{
	while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000))
		for (volatile int i = 0; i < 100000; i++)
			;
}

__attribute__((noinline)) long doubled(long value)
{
	/* Keeps the USDT probe off the address of the function. */
	asm volatile("nop" : "+r"(value));
	DTRACE_PROBE1(talk, doubling, value);
	return 2 * value;
}

static void call(long value)
{
	doubled(value);
}

static void go_on_in_thread(__attribute__((unused)) long unused)
{
	pthread_t thread;

	pthread_create(&thread, NULL, take_steps, NULL);
	pthread_join(thread, NULL);
}

static void go_on_in_child(__attribute__((unused)) long unused)
{
	if (fork() == 0)
		return;
	wait(NULL);
	exit(0);
}

static void end_with(long status)
{
	exit((int)status);
}

static const struct step {
	const char *name;
	void (*with_number)(long);
	void (*with_text)(const char *);
} steps[] = {
	{"say", NULL, say},		/* a line */
	{"count", count, NULL},		/* that many numbered lines; -1 for no end */
	{"hop", hop, NULL},		/* the same, each on another CPU */
	{"relay", relay, NULL},		/* the same, from threads that take turns */
	{"width", set_width, NULL},	/* pads numbered lines to that many bytes */
	{"pace", set_pace, NULL},	/* sleeps 1 ms after that many of them */
	{"rush", rush, NULL},		/* that many empty calls */
	{"letters", say_letters, NULL}, /* one entry of that length */
	{"dirty", dirty, NULL},		/* that many KiB of 0xff */
	{"unreadable", say_unreadable, NULL},
	{"ids", say_ids, NULL},
	{"ask-exit", ask_exit, NULL},
	{"ask-snapshot", ask_snapshot, NULL},
	{"cpu", move_to, NULL},
	{"nth-cpu", move_to_nth, NULL},
	{"print", NULL, print}, /* a line on standard output */
	{"touch", NULL, touch},
	{"await", NULL, await}, /* until that file exists */
	{"spin", spin, NULL},	/* until it has used that many ms of CPU */
	{"call", call, NULL},
	{"thread", go_on_in_thread, NULL},
	{"fork", go_on_in_child, NULL},
	{"exit", end_with, NULL},
	{NULL, NULL, NULL},
};

static void *take_steps(void *unused)
{
	while (*next_step) {
		char *value = *next_step++;
		const char *name = strsep(&value, "=");
		const struct step *step = steps;

		while (step->name && strcmp(step->name, name) != 0)
			step++;
		if (step->with_number) {
			step->with_number(value ? atol(value) : 1);
		} else if (step->with_text && value) {
			step->with_text(value);
		} else {
			fprintf(stderr, "talk: bad step %s\n", name);
			exit(2);
		}
	}
	return unused;
}

int main(int argc, char **argv)
{
	sched_getaffinity(0, sizeof(allowed), &allowed);
	next_step = argv + (argc > 0);
	take_steps(NULL);
	return 0;
}
