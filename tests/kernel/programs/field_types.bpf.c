/* Emits structs of every sort of field, from the stack, from a map and from kernel memory. */
#include <stbpf/stbpf.bpf.h>

char LICENSE[] SEC("license") = "GPL";
STBPF_MODE(merged);

enum colour {
	RED,
	GREEN,
	BELOW = -1
};
enum wide {
	SMALL = 1,
	HUGE = 0x123456789abcdef0
};
enum rights {
	READING = 1,
	WRITING = 2,
	RUNNING = 4
};

struct bits {
	int negative : 3;
	unsigned int positive : 3;
	long wide : 61;
	bool truth : 1;
	enum colour colour : 2;
};

struct enums {
	enum colour colour, below, unnamed;
	enum wide wide;
	enum rights rights;
};

struct nested {
	union {
		__u16 whole;
		__u8 halves[2];
	} either;
	struct {
		short hidden;
		union {
			signed char deeper;
		};
	};
	char full[4];
	int grid[2][2];
	void *pointer;
};

struct tight {
	__u8 first;
	__u64 second;
	__int128 third;
} __attribute__((packed));

typedef struct {
	stbpf_errno_t error;
	stbpf_result_t result;
	stbpf_duration_t took;
	stbpf_port_t port;
	stbpf_ipv4_t four;
	stbpf_ipv6_t six;
	stbpf_octal_t mode;
} hinted;

/* As large as an entry may be. */
struct largest {
	char text[STBPF_ENTRY_MAX - sizeof(int)];
	int last;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct largest);
} large_values SEC(".maps");

struct task_name {
	char text[16];
};

static void from_stack(struct stbpf_entry *out)
{
	struct bits bits = {-4, 7, -(1L << 60), true, BELOW};
	struct enums enums = {GREEN, BELOW, 9, HUGE, READING | RUNNING};
	struct nested nested = {
		{0x0201}, {-5, {-6}}, {'f', 'u', 'l', 'l'}, {{1, 2}, {3, 4}}, (void *)255};
	struct tight tight = {1, ~0UL, -((__int128)1 << 100)};
	hinted hints = {2, -13, 1500, bpf_htons(443), bpf_htonl(0x0a000001), {[15] = 1}, 0644};
	struct sockaddr_in peer = {2, bpf_htons(22), {bpf_htonl(0x7f000001)}};
	long alone = -7;

	stbpf_emit(out, &bits);
	stbpf_emit(out, &enums);
	stbpf_emit(out, &nested);
	stbpf_emit(out, &tight);
	stbpf_emit(out, &hints);
	stbpf_emit(out, &peer);
	stbpf_emit(out, &alone);
}

STBPF_BEGIN
{
	STBPF_ENTRY(out, ctx);
	from_stack(out);
	stbpf_emit(out, (struct task_name *)stbpf_current()->comm);
}

STBPF_END
{
	__u32 first = 0;
	struct largest *largest = bpf_map_lookup_elem(&large_values, &first);

	if (!largest)
		return;
	largest->text[0] = 'a';
	largest->last = 9;

	STBPF_ENTRY(out, ctx);
	stbpf_emit(out, largest);
}
