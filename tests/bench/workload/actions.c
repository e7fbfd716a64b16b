/* What the workload can repeat. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stbpf/channel.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

#define RECORD_MAX (32 * 1024)
#define BLOCK_SIZE 4096
#define STACK_DEPTH 5
#define STEPS 10
#define SPINS_BEFORE_YIELD 10000

/* What an action's prepare() opens. */
static int reading, writing;

/* See programs/call.h. It has a name and a frame, for uprobes and stacks. */
__attribute__((noinline)) void call_getppid(const struct call *call)
{
	syscall(SYS_getppid, (long)call->loud, first_counter(call), call->data);
}

/* Its tracepoint gives perf an event of two longs. */
static void call_getpriority(const struct call *call)
{
	syscall(SYS_getpriority, call->number, call->number * 3);
}

/* Each decimal digit of `path` picks the next function, so that each path is another stack. */
typedef void step(const struct call *call, long path, int depth);
static step *const steps[STEPS];

#define STEP(digit)                                                                            \
	static __attribute__((noinline)) void step_##digit(const struct call *call, long path, \
							   int depth)                          \
	{                                                                                      \
		asm volatile("" : : "i"(digit)); /* or the ten would be folded into one */     \
		if (depth == STACK_DEPTH)                                                      \
			call_getppid(call);                                                    \
		else                                                                           \
			steps[path % STEPS](call, path / STEPS, depth + 1);                    \
	}
#define STEP_NAME(digit) step_##digit,
#define EACH_DIGIT(apply) \
	apply(0) apply(1) apply(2) apply(3) apply(4) apply(5) apply(6) apply(7) apply(8) apply(9)

EACH_DIGIT(STEP)
static step *const steps[STEPS] = {EACH_DIGIT(STEP_NAME)};

static void call_from_stack(const struct call *call)
{
	/* A prime stride visits every path, in an order that no cache likes. */
	long path = call->number * 7919 % call->settings->stacks;

	steps[path % STEPS](call, path / STEPS, 1);
}

/* Each call ends before the next begins on another CPU, and carries its place in that order. */
static void pass_token(const struct call *call)
{
	static atomic_long token;
	struct call turn = *call;

	turn.number = call->number * call->settings->threads + call->thread;
	for (long spins = 1; token != turn.number; spins++) {
		if (spins % SPINS_BEFORE_YIELD == 0)
			sched_yield();
	}
	call_getppid(&turn);
	atomic_store_explicit(&token, turn.number + 1, memory_order_release);
}

static void prepare_channel(void)
{
	stbpf_channel_prepare();
}

static void write_to_channel(const struct call *call)
{
	for (long i = 0, counter = first_counter(call); call->loud && i < call->settings->records;
	     i++)
		stbpf_channel_words(1, counter + i, (counter + i) * 3);
}

static void read_clock(const struct call *call)
{
	struct timespec time;

	for (long i = 0; call->loud && i < call->settings->records; i++)
		clock_gettime(CLOCK_MONOTONIC, &time);
}

static void copy_memory(const struct call *call)
{
	static char copy[RECORD_MAX];
	long size = call->settings->size;

	for (long i = 0; call->loud && i < call->settings->records; i++) {
		memcpy(copy, call->data + i * size, size);
		asm volatile("" : : "r"(copy) : "memory");
	}
}

static void open_file(const struct call *call __attribute__((unused)))
{
	check(!close(open("/etc/os-release", O_RDONLY)), "open a file");
}

static void prepare_input(void)
{
	check(dup2(open("/dev/zero", O_RDONLY), STDIN_FILENO) == STDIN_FILENO, "open /dev/zero");
}

static void read_input(const struct call *call __attribute__((unused)))
{
	static char block[BLOCK_SIZE];

	check(read(STDIN_FILENO, block, sizeof(block)) == sizeof(block), "read");
}

static void prepare_disk(void)
{
	writing = open("blocks", O_WRONLY | O_CREAT | O_DIRECT, 0600);
	check(writing >= 0, "open a file for direct I/O");
}

static void write_block(const struct call *call __attribute__((unused)))
{
	static _Alignas(BLOCK_SIZE) char block[BLOCK_SIZE];

	check(pwrite(writing, block, sizeof(block), 0) == sizeof(block), "write a block");
}

static void *echo(void *context)
{
	const int *ends = context;
	char byte;

	while (read(ends[0], &byte, 1) == 1 && write(ends[1], &byte, 1) == 1)
		continue;
	return NULL;
}

/* On the caller's own CPU, so that each round trip is two switches. */
static void start_echo(void)
{
	static int ends[2];
	int there[2], back[2];
	pthread_t thread;

	check(!pipe(there) && !pipe(back), "make pipes");
	writing = there[1];
	ends[0] = there[0];
	ends[1] = back[1];
	reading = back[0];
	errno = pthread_create(&thread, NULL, echo, ends);
	check(!errno, "start a thread");
}

static void round_trip(const struct call *call)
{
	char byte = 0;

	if (call->number == 0)
		start_echo();
	check(write(writing, &byte, 1) == 1 && read(reading, &byte, 1) == 1, "pass a byte");
}

static struct sockaddr_in listener;

static void prepare_listener(void)
{
	socklen_t size = sizeof(listener);

	listener =
		(struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	reading = socket(AF_INET, SOCK_STREAM, 0);
	check(!bind(reading, (struct sockaddr *)&listener, size) && !listen(reading, 1) &&
		      !getsockname(reading, (struct sockaddr *)&listener, &size),
	      "listen");
}

static void connect_to_self(const struct call *call __attribute__((unused)))
{
	int client = socket(AF_INET, SOCK_STREAM, 0);

	check(!connect(client, (struct sockaddr *)&listener, sizeof(listener)) &&
		      !close(accept(reading, NULL, NULL)) && !close(client),
	      "connect");
}

static void run_command(const struct call *call)
{
	char **command = call->settings->command;
	pid_t child;
	int status;

	errno = posix_spawnp(&child, command[0], NULL, NULL, command, environ);
	check(!errno && waitpid(child, &status, 0) == child && status == 0, "run the command");
}

const struct action actions[] = {
	{"getppid", call_getppid, NULL},
	{"getpriority", call_getpriority, NULL},
	{"stacks", call_from_stack, NULL},
	{"token", pass_token, NULL},
	{"channel", write_to_channel, prepare_channel},
	{"clock", read_clock, NULL},
	{"memcpy", copy_memory, NULL},
	{"open", open_file, NULL},
	{"read", read_input, prepare_input},
	{"disk", write_block, prepare_disk},
	{"switch", round_trip, NULL},
	{"connect", connect_to_self, prepare_listener},
	{"command", run_command, NULL},
	{},
};
