/* Emits types that differ from one kernel to the next. */
#include <stbpf/stbpf.bpf.h>

char LICENSE[] SEC("license") = "GPL";
STBPF_MODE(merged);

struct mixed {
	enum skb_drop_reason reason;
	struct timespec64 time;
};

STBPF_BEGIN
{
	struct mixed mixed = {
		bpf_core_enum_value(enum skb_drop_reason, SKB_DROP_REASON_NEIGH_DEAD),
		{1, 2},
	};

	STBPF_ENTRY(out, ctx);
	stbpf_emit(out, stbpf_current());
	stbpf_emit(out, &mixed);
}
