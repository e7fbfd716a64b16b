/*
 * workload ACTION [NAME=NUMBER...] [-- COMMAND...]
 *
 * The names are those of struct settings. The times go to workload.json.
 */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <time.h>

#include "workload.h"

#define THREADS_MAX 2
#define POOL_SIZE (1 << 20)
/* A lone call that takes longer than this many nanoseconds was preempted. */
#define PREEMPTED 20000

struct run {
	const struct action *action;
	struct settings settings;
	char *pool;
	cpu_set_t cpus;
	pthread_barrier_t barrier;
};

struct worker {
	struct run *run;
	int index;
	pthread_t thread;
	long silent_cpu, loud_cpu;
	long began, ended;
};

void check(bool succeeded, const char *what)
{
	if (!succeeded)
		err(1, "cannot %s", what);
}

static long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Gives the CPU time of the calls, without the pauses. */
static long make_calls(const struct worker *worker, bool loud, long calls)
{
	struct run *run = worker->run;
	const struct settings *settings = &run->settings;
	struct call call = {.settings = settings, .loud = loud, .thread = worker->index};
	unsigned long stride = settings->records * settings->size;
	long spent = 0;

	while (call.number < calls) {
		long end = settings->burst && call.number + settings->burst < calls
				   ? call.number + settings->burst
				   : calls;

		if (settings->pause)
			nanosleep(&(struct timespec){.tv_nsec = settings->pause}, NULL);
		if (settings->together)
			pthread_barrier_wait(&run->barrier);
		spent -= now(CLOCK_THREAD_CPUTIME_ID);
		for (; call.number < end; call.number++) {
			call.data = run->pool + call.number * stride % POOL_SIZE;
			run->action->run(&call);
		}
		spent += now(CLOCK_THREAD_CPUTIME_ID);
	}
	return spent;
}

/* It spins first, so that the CPU stays awake. */
static long time_lone_call(const struct run *run, struct call call)
{
	long until = now(CLOCK_MONOTONIC) + run->settings.period / 2;
	long began;

	while ((began = now(CLOCK_MONOTONIC)) < until)
		continue;
	run->action->run(&call);
	return now(CLOCK_MONOTONIC) - began;
}

/* Silent and loud calls alternate. A thread's CPU clock is too slow to read around each. */
static void trickle(struct worker *worker)
{
	const struct settings *settings = &worker->run->settings;
	long kept = 0, silent_sum = 0, loud_sum = 0;

	for (long number = 0; number < settings->calls; number++) {
		struct call call = {
			.settings = settings, .thread = worker->index, .number = number};
		long silent = time_lone_call(worker->run, call), loud;

		call.loud = true;
		loud = time_lone_call(worker->run, call);
		if (silent < PREEMPTED && loud < PREEMPTED) {
			silent_sum += silent;
			loud_sum += loud;
			kept++;
		}
	}
	check(kept > 0, "time any call");
	worker->silent_cpu = silent_sum * settings->silent_calls / kept;
	worker->loud_cpu = loud_sum * settings->calls / kept;
}

/* From the last CPU down, as the first tends to take the interrupts. */
static void pin(const struct worker *worker)
{
	int skip = worker->index;
	cpu_set_t one;

	CPU_ZERO(&one);
	for (int cpu = CPU_SETSIZE - 1; cpu >= 0; cpu--) {
		if (CPU_ISSET(cpu, &worker->run->cpus) && skip-- == 0)
			CPU_SET(cpu, &one);
	}
	check(!sched_setaffinity(0, sizeof(one), &one), "give each thread a CPU");
}

static void *work(void *context)
{
	struct worker *worker = context;
	struct run *run = worker->run;

	pin(worker);
	if (run->settings.together)
		check(!setpriority(PRIO_PROCESS, 0, PRIO_MIN), "raise the thread's priority");
	/* The first turn warms the caches, and outlasts the tracer's own start. */
	for (int turn = 0; turn < 2; turn++)
		worker->silent_cpu = make_calls(worker, false, run->settings.silent_calls);
	pthread_barrier_wait(&run->barrier);
	worker->began = now(CLOCK_REALTIME);
	if (run->settings.period)
		trickle(worker);
	else
		worker->loud_cpu = make_calls(worker, true, run->settings.calls);
	worker->ended = now(CLOCK_REALTIME);
	return NULL;
}

static struct settings parse(char **word)
{
	struct settings settings = {.calls = 1, .records = 1, .threads = 1, .stacks = 1};

#define READ(name) (sscanf(*word, #name "=%ld", &settings.name) == 1)
	for (; *word && strcmp(*word, "--") != 0; word++) {
		if (!READ(calls) && !READ(silent_calls) && !READ(records) && !READ(threads) &&
		    !READ(burst) && !READ(pause) && !READ(period) && !READ(together) &&
		    !READ(size) && !READ(stacks))
			errx(2, "unknown setting: %s", *word);
	}
	if (settings.threads < 1 || settings.threads > THREADS_MAX)
		errx(2, "threads must be from 1 to %d", THREADS_MAX);
	settings.command = *word ? word + 1 : word;
	return settings;
}

static const struct action *action_named(const char *name)
{
	for (const struct action *action = actions; name && action->name; action++) {
		if (!strcmp(action->name, name))
			return action;
	}
	errx(2, "usage: workload ACTION [NAME=NUMBER...] [-- COMMAND...]");
}

static char *random_pool(const struct settings *settings)
{
	ssize_t size = POOL_SIZE + settings->records * settings->size;
	char *pool = malloc(size);

	check(pool && (!settings->size || getrandom(pool, size, 0) == size), "get random data");
	return pool;
}

static void save_times(const struct worker *workers, int count)
{
	FILE *file = fopen("workload.json", "w");

	check(file, "create workload.json");
	for (int i = 0; i < count; i++)
		fprintf(file,
			"%s{\"silent_cpu\": %ld, \"loud_cpu\": %ld, \"began\": %ld, \"ended\": "
			"%ld}",
			i ? ", " : "[", workers[i].silent_cpu, workers[i].loud_cpu,
			workers[i].began, workers[i].ended);
	check(fputs("]\n", file) >= 0 && !fclose(file), "write workload.json");
}

int main(int argc __attribute__((unused)), char **argv)
{
	struct run run = {.action = action_named(argv[1])};
	struct worker workers[THREADS_MAX];

	run.settings = parse(argv + 2);
	run.pool = random_pool(&run.settings);
	check(!sched_getaffinity(0, sizeof(run.cpus), &run.cpus), "list the CPUs");
	pthread_barrier_init(&run.barrier, NULL, run.settings.threads);
	if (run.action->prepare)
		run.action->prepare();

	for (int i = 0; i < run.settings.threads; i++) {
		workers[i] = (struct worker){.run = &run, .index = i};
		errno = pthread_create(&workers[i].thread, NULL, work, &workers[i]);
		check(!errno, "start a thread");
	}
	for (int i = 0; i < run.settings.threads; i++)
		pthread_join(workers[i].thread, NULL);
	save_times(workers, run.settings.threads);
	return 0;
}
