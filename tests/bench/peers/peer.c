/*
 * peer OBJECT ring|perf|test RECORDS TIMED SIZE OUTPUT COMMAND...
 *
 * A libbpf loader, tuned as a careful author would tune it. It traces the command, writes the
 * records to OUTPUT unless that is "-", and prints how many arrived and how many were lost.
 */
#define _GNU_SOURCE
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "peer.h"

/* For each CPU, as stbpf has by default. */
#define BUFFER_SIZE (16 << 20)
#define RING_POLL_MICROSECONDS 2000
#define PERF_POLL_MILLISECONDS 10
#define PAIR_SIZE 16

enum {
	OBJECT = 1,
	TRANSPORT,
	RECORDS,
	TIMED,
	SIZE,
	OUTPUT,
	COMMAND
};

struct reader {
	FILE *output;
	size_t record_size;
	__u64 entries;
	struct ring_buffer *ring;
	struct perf_buffer *perf;
};

static void check(bool succeeded, const char *what)
{
	if (!succeeded)
		err(1, "cannot %s", what);
}

static int take_record(void *context, void *data, size_t size)
{
	struct reader *reader = context;

	reader->entries++;
	if (reader->output)
		check(fwrite_unlocked(data, size, 1, reader->output) == 1, "write");
	return 0;
}

static enum bpf_perf_event_ret take_sample(void *context, int cpu __attribute__((unused)),
					   struct perf_event_header *event)
{
	struct reader *reader = context;

	/* The sample's own size includes padding. */
	if (event->type == PERF_RECORD_SAMPLE)
		take_record(reader, (char *)(event + 1) + sizeof(__u32), reader->record_size);
	return LIBBPF_PERF_EVENT_CONT;
}

static void open_reader(struct reader *reader, struct bpf_object *object, enum transport transport)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_type = PERF_SAMPLE_RAW,
		.sample_period = 1,
		.watermark = 1,
		.wakeup_watermark = BUFFER_SIZE / 4,
	};

	if (transport == PERF)
		reader->perf = perf_buffer__new_raw(
			bpf_object__find_map_fd_by_name(object, "buffers"),
			BUFFER_SIZE / getpagesize(), &attributes, take_sample, reader, NULL);
	else
		reader->ring = ring_buffer__new(bpf_object__find_map_fd_by_name(object, "ring"),
						take_record, reader, NULL);
	check(reader->perf || reader->ring, "open the buffers");
}

/* A reader that spun would keep taking the ring's cache lines from the writer. */
static void read_some(struct reader *reader)
{
	if (reader->perf) {
		perf_buffer__poll(reader->perf, PERF_POLL_MILLISECONDS);
	} else {
		usleep(RING_POLL_MICROSECONDS);
		ring_buffer__consume(reader->ring);
	}
}

static void read_rest(struct reader *reader)
{
	if (reader->perf)
		perf_buffer__consume(reader->perf);
	else
		ring_buffer__consume(reader->ring);
	check(!reader->output || fclose(reader->output) == 0, "write");
}

/* The command starts when a byte is written to *gate. */
static pid_t fork_held(char **command, int *gate)
{
	int ends[2];
	pid_t child;
	char byte;

	check(pipe2(ends, O_CLOEXEC) == 0, "make a pipe");
	child = fork();
	check(child >= 0, "fork");
	if (child == 0) {
		close(ends[1]);
		if (read(ends[0], &byte, 1) == 1)
			execv(command[0], command);
		_exit(1);
	}
	*gate = ends[1];
	return child;
}

static struct bpf_object *attach(const char *path, const struct settings *settings)
{
	struct bpf_object *object = bpf_object__open(path);

	check(object, "open the object");
	check(!bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"), settings,
					  sizeof(*settings)),
	      "set the constants");
	/* One ring serves the two CPUs that the workload may use. */
	if (settings->transport == RING)
		bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "ring"),
					 2 * BUFFER_SIZE);
	check(!bpf_object__load(object), "load the object");
	check(bpf_program__attach(bpf_object__next_program(object, NULL)), "attach");
	return object;
}

static enum transport transport_named(const char *name)
{
	return !strcmp(name, "ring") ? RING : !strcmp(name, "perf") ? PERF : TEST_ONLY;
}

int main(int argc, char **argv)
{
	static char output_buffer[1 << 18];
	struct reader reader = {};
	struct bpf_object *object;
	struct settings settings;
	struct counts counts;
	int gate, status, key = 0;

	if (argc <= COMMAND)
		errx(2, "usage: peer OBJECT ring|perf|test RECORDS TIMED SIZE OUTPUT COMMAND...");
	settings = (struct settings){
		.transport = transport_named(argv[TRANSPORT]),
		.target = fork_held(argv + COMMAND, &gate),
		.records = atoi(argv[RECORDS]),
		.timed = atoi(argv[TIMED]),
		.size = atoi(argv[SIZE]),
	};
	reader.record_size = PAIR_SIZE + (settings.timed ? sizeof(__u64) : 0);
	if (strcmp(argv[OUTPUT], "-") != 0) {
		reader.output = fopen(argv[OUTPUT], "w");
		check(reader.output, "create the output");
		setvbuf(reader.output, output_buffer, _IOFBF, sizeof(output_buffer));
	}
	object = attach(argv[OBJECT], &settings);
	open_reader(&reader, object, settings.transport);

	check(write(gate, "", 1) == 1, "start the command");
	while (waitpid(settings.target, &status, WNOHANG) == 0)
		read_some(&reader);
	read_rest(&reader);

	check(!bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(object, ".bss"), &key, &counts),
	      "read the counts");
	printf("{\"entries\": %llu, \"lost\": %llu}\n", reader.entries + counts.passed,
	       counts.lost);
	return status != 0;
}
