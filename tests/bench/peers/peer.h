/* What peer.c and peer.bpf.c agree on. */
#ifndef BENCH_PEER_H
#define BENCH_PEER_H

enum transport {
	RING,
	PERF,
	TEST_ONLY
};

/* Constants of one run, so that the verifier deletes the code that they switch off. */
struct settings {
	__u32 transport;
	__u32 target;
	__u32 records;
	__u32 timed;
	__u32 size; /* of random data, for the ring; 0 for a struct pair */
};

struct counts {
	__u64 passed; /* target tests, for TEST_ONLY */
	__u64 lost;
};

#endif
