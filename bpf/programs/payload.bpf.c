// SPDX-License-Identifier: MIT
#include "common/calls.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
STBPF_MODE(merged);
STBPF_DESCRIPTION(
	"The exact bytes that are read or written on a descriptor\n"
	"\n"
	"  stbpf run payload --set fd=0 --set direction=in -o copy -- cat < FILE\n"
	"\n"
	"The bytes of copy_file_range, sendfile, splice, tee and vmsplice do not pass through\n"
	"a buffer that can be read, so each such call counts as a lost entry. Those of mmap,\n"
	"io_uring and AIO are not seen.");

enum direction {
	both,
	in,
	out
};

const volatile int fd STBPF_HELP("the descriptor, or -1 for any") = 1;
const volatile __u64 inode STBPF_HELP("watch the file, pipe or socket with this inode instead") = 0;
const volatile enum direction
	direction STBPF_HELP("bytes read (in), written (out), or both") = both;
const volatile bool headers STBPF_HELP("describe each call in a line before its bytes") = false;

#define MSG_PEEK 0x2
#define MSG_TRUNC 0x20
#define MSG_ERRQUEUE 0x2000
#define IOV_MAX 1024

enum shape {
	NO_BYTES,
	BUFFER,
	VECTOR,
	MESSAGE,
	MESSAGES,
	IN_KERNEL
};

struct transfer {
	__u64 call; /* as in its chunks */
	__u32 tid;
	enum call name;
	__s32 fd;
	enum direction direction;
	__s64 result;
};

/* How a call moves bytes. Descriptors and flags are given as arguments, from 1; 0 is none. */
struct form {
	__u8 shape, source, sink, flags;
};

static __always_inline struct form form_of(enum call name)
{
	/* clang-format off */
	switch (name) {
	case read: case pread64:		return (struct form){BUFFER, .source = 1};
	case write: case pwrite64: case sendto:	return (struct form){BUFFER, .sink = 1};
	case recvfrom:				return (struct form){BUFFER, .source = 1, .flags = 4};
	case readv: case preadv: case preadv2:	return (struct form){VECTOR, .source = 1};
	case writev: case pwritev: case pwritev2: return (struct form){VECTOR, .sink = 1};
	case recvmsg:				return (struct form){MESSAGE, .source = 1, .flags = 3};
	case sendmsg:				return (struct form){MESSAGE, .sink = 1};
	case recvmmsg: case recvmmsg_time64:	return (struct form){MESSAGES, .source = 1, .flags = 4};
	case sendmmsg:				return (struct form){MESSAGES, .sink = 1};
	case sendfile: case sendfile64:		return (struct form){IN_KERNEL, .source = 2, .sink = 1};
	case splice: case copy_file_range:	return (struct form){IN_KERNEL, .source = 1, .sink = 3};
	case tee:				return (struct form){IN_KERNEL, .sink = 2};
	case vmsplice:				return (struct form){IN_KERNEL, .source = 1, .sink = 1};
	default:				return (struct form){NO_BYTES};
	}
	/* clang-format on */
}

/* Where the bytes that are still to be sent lie. */
struct walk {
	__u64 call, offset;
	__u64 message, messages; /* the next struct msghdr or mmsghdr, and how many are left */
	__u64 vector, vectors;	 /* the same for struct iovec */
	__u64 bytes;		 /* left of the call or of its message */
	__u64 word_size;
	bool counted; /* each message has its own length */
};

__u64 last_call;

/*
 * The next two are global, so that the verifier checks each alone and not as a loop in a loop.
 * It then knows nothing of the walk's values either, and need not follow them.
 */
__noinline int send_buffer(struct bpf_raw_tracepoint_args *ctx, struct walk *walk, __u64 address,
			   __u64 size)
{
	if (!walk)
		return 0;
	if (size > walk->bytes)
		size = walk->bytes;
	stbpf_write_chunks(ctx, walk->call, walk->offset, (void *)address, size);
	walk->offset += size;
	walk->bytes -= size;
	return 0;
}

/* The structs of vectors and messages are made of words, of 4 or 8 bytes. */
static __always_inline bool read_word(__u64 *word, const struct walk *walk, __u64 base, int index)
{
	*word = 0;
	return !bpf_probe_read_user(word, walk->word_size == 4 ? 4 : 8,
				    (void *)base + index * walk->word_size);
}

static __always_inline int count_as_lost(void *ctx)
{
	STBPF_ENTRY(entry, ctx);
	stbpf_fail(entry, STBPF_FAILED_UNREADABLE);
	return 1;
}

/* Sends one vector's bytes, or moves on to the next message. Gives 1 at the end. */
__noinline int send_next(struct bpf_raw_tracepoint_args *ctx, struct walk *walk)
{
	__u64 address, size;

	if (!walk)
		return 1;
	if (walk->vectors && walk->bytes) {
		if (!read_word(&address, walk, walk->vector, 0) ||
		    !read_word(&size, walk, walk->vector, 1))
			return count_as_lost(ctx);
		walk->vector += 2 * walk->word_size;
		walk->vectors--;
		send_buffer(ctx, walk, address, size);
		return 0;
	}
	if (!walk->messages)
		return 1;
	if (!read_word(&walk->vector, walk, walk->message, 2) ||
	    !read_word(&walk->vectors, walk, walk->message, 3) ||
	    (walk->counted && !read_word(&walk->bytes, walk, walk->message, 7)))
		return count_as_lost(ctx);
	walk->bytes = (__u32)walk->bytes;
	walk->message += 8 * walk->word_size;
	walk->messages--;
	return 0;
}

struct walking {
	void *ctx;
	struct walk walk;
};

static long take_step(__u32 index, struct walking *walking)
{
	return send_next(walking->ctx, &walking->walk) != 0;
}

static __always_inline void send_bytes(void *ctx, __u64 call, enum shape shape, const __u64 args[6],
				       long result, bool is_32_bit)
{
	struct walking walking = {ctx,
				  {.call = call, .bytes = result, .word_size = is_32_bit ? 4 : 8}};
	struct walk *walk = &walking.walk;

	if (shape == BUFFER) {
		send_buffer(ctx, walk, args[1], args[2]);
		return;
	}
	if (shape == VECTOR) {
		walk->vector = args[1];
		walk->vectors = (__u32)args[2];
	} else {
		walk->message = args[1];
		walk->counted = shape == MESSAGES;
		walk->messages = walk->counted ? result : 1;
	}
	bpf_loop(IOV_MAX * (IOV_MAX + 1), take_step, &walking, 0);
}

static __always_inline __u64 argument(const __u64 args[6], __u64 position)
{
	return position == 1   ? args[0]
	       : position == 2 ? args[1]
	       : position == 3 ? args[2]
			       : args[3];
}

static __always_inline bool is_watched(int descriptor)
{
	if (inode)
		return BPF_CORE_READ(file_of(descriptor), f_inode, i_ino) == inode;
	return fd < 0 || descriptor == fd;
}

/* With MSG_TRUNC, TCP throws the bytes away and leaves the buffer as it was. */
static __always_inline bool was_discarded(int descriptor, __u64 flags)
{
	const struct socket *socket;

	if (!(flags & MSG_TRUNC))
		return false;
	socket = BPF_CORE_READ(file_of(descriptor), private_data);
	return BPF_CORE_READ(socket, type) == SOCK_STREAM && BPF_CORE_READ(socket, sk, sk_protocol);
}

/* At the return the count is known, and the kernel has just had the buffers in memory. */
SEC("raw_tp/sys_exit")
int BPF_PROG(on_return, struct pt_regs *regs, long result)
{
	struct transfer transfer = {.result = result};
	__u64 args[6], flags;
	struct form form;
	bool is_32_bit;

	if (result <= 0 || !stbpf_is_target())
		return 0;
	is_32_bit = in_32_bit_call();
	transfer.name = signature_of(BPF_CORE_READ(regs, orig_ax), is_32_bit).name;
	read_arguments(args, regs, is_32_bit);
	if (transfer.name == socketcall)
		transfer.name = unwrap_socketcall(args);
	form = form_of(transfer.name);

	if (form.source && direction != out && is_watched(argument(args, form.source)))
		transfer.direction = in;
	else if (form.sink && direction != in && is_watched(argument(args, form.sink)))
		transfer.direction = out;
	else
		return 0;
	transfer.fd = argument(args, transfer.direction == in ? form.source : form.sink);
	/* Bytes that are peeked at will be read again, and an error queue is no part of the data.
	 */
	flags = form.flags ? argument(args, form.flags) : 0;
	if (flags & (MSG_PEEK | MSG_ERRQUEUE))
		return 0;

	transfer.call = stbpf_take_number(&last_call);
	if (headers) {
		STBPF_ENTRY(entry, ctx);

		transfer.tid = stbpf_tid(stbpf_current());
		stbpf_emit(entry, &transfer);
	}
	if (form.shape == IN_KERNEL || was_discarded(transfer.fd, flags))
		count_as_lost(ctx);
	else
		send_bytes(ctx, transfer.call, form.shape, args, result, is_32_bit);
	return 0;
}
