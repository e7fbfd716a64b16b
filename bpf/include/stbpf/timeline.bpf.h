/* SPDX-License-Identifier: MIT */
/*
 * Field types that give an event its place on a timeline (--format chrome). They count in an
 * event's own fields, not in those of a struct or an array inside it. Other formats show them as
 * the types that they stand for.
 *
 *	STBPF_LABEL(call, enum call);
 *
 *	struct finished_call {
 *		stbpf_label_call_t name;
 *		stbpf_span_t duration;
 *	};
 *
 * One event, emitted when the work is over, is the whole span. So a lost entry takes away one
 * span and leaves the others right.
 */
#ifndef STBPF_TIMELINE_BPF_H
#define STBPF_TIMELINE_BPF_H

/* Nanoseconds. The event is a span of the entry's thread, which ends at the entry's time. */
typedef stbpf_duration_t stbpf_span_t;

/*
 * The same on the track of the entry's CPU, and named after the entry's task: emit it as a task
 * leaves the CPU, with the time since it came on. A length of 0 draws no span.
 */
typedef stbpf_duration_t stbpf_cpu_span_t;

/*
 * Declares the type stbpf_label_NAME_t. A field of that type names the span or the instant, in
 * place of the struct's name. `type` is an enum, an integer or a char array such as char[32].
 */
#define STBPF_LABEL(name, type) typedef __typeof__(type) stbpf_label_##name##_t

#endif /* STBPF_TIMELINE_BPF_H */
