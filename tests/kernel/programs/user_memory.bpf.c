/* Sends what a workload says, in the way that `by` names. */
#include "on_say.h"

char LICENSE[] SEC("license") = "GPL";
STBPF_MODE(merged);

enum way {
	string,
	precision,
	bytes,
	dump,
	field,
	chunks
};

const volatile enum way by;
__u64 calls;

struct said {
	char text[8];
};

ON_SAY
{
	struct said event = {};

	if (by == chunks) {
		stbpf_write_chunks(ctx, ++calls, 0, (void *)address, length);
		return;
	}

	STBPF_ENTRY(out, ctx);
	if (by == string)
		stbpf_printf(out, "%s", stbpf_user(address));
	if (by == precision)
		stbpf_printf(out, "%.*s", length, stbpf_user(address));
	if (by == bytes)
		stbpf_printf(out, "%.*m", length, stbpf_user(address));
	if (by == dump)
		stbpf_memory_user(out, address, length);
	if (by == field) {
		stbpf_read_string(out, event.text, stbpf_user(address));
		stbpf_emit(out, &event);
	}
}
