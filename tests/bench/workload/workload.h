/* timing.c repeats one action on pinned threads, and times it. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include <stdbool.h>

struct settings {
	long calls;	   /* by each thread */
	long silent_calls; /* before those, to learn what a call costs when nothing is written */
	long records;	   /* for each call */
	long threads;
	long burst;    /* calls between pauses */
	long pause;    /* in nanoseconds */
	long period;   /* for a low rate: nanoseconds from one call to the next */
	long together; /* threads begin each burst at once, and outrank the tracer */
	long size;     /* of each record's random data */
	long stacks;
	char **command;
};

struct call {
	const struct settings *settings;
	bool loud;
	int thread;
	long number;
	const char *data; /* `size` random bytes for each record */
};

struct action {
	const char *name;
	void (*run)(const struct call *call);
	void (*prepare)(void); /* may be null */
};

/* Ends with one that has no name. */
extern const struct action actions[];

/* Exits with errno's text unless `succeeded`. */
void check(bool succeeded, const char *what);

static inline long first_counter(const struct call *call)
{
	return call->number * call->settings->records;
}

#endif
