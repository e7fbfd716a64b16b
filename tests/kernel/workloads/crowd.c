/* crowd THREADS STEPS: every thread calls take_step() that many times, all at once. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define THREADS_MAX 256

static long steps;
static atomic_long finished;
static pthread_barrier_t start;

__attribute__((noinline)) void take_step(long thread, long step, long done, const char *filling)
{
	asm volatile("" : : "r"(thread), "r"(step), "r"(done), "r"(filling) : "memory");
}

static void *walk(void *argument)
{
	long thread = (long)argument;
	char filling[200];

	memset(filling, (int)thread, sizeof(filling));
	pthread_barrier_wait(&start);
	for (long step = 0; step < steps; step++) {
		take_step(thread, step, finished, filling);
		finished++;
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS_MAX];
	long count = argc == 3 ? atol(argv[1]) : 0;

	if (count < 1 || count > THREADS_MAX)
		return 2;
	steps = atol(argv[2]);
	pthread_barrier_init(&start, NULL, count);
	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, walk, (void *)i))
			return 1;
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
