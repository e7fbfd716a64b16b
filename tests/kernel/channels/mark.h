/* What the channel tests' entries hold, whether a process or the kernel wrote them. */
#ifndef MARK_H
#define MARK_H

struct Mark {
	unsigned int writer;
	unsigned int number; /* counts the writer's marks from 0 */
};

/* Added to the writer of a mark that the kernel made of a system call. */
#define MARK_KERNEL 0x100000
/* Added to the writer of a mark made in a signal handler. */
#define MARK_HANDLER 0x200000

#define MARKS_PER_THREAD 200
#define MARKS_BETWEEN_MEETINGS 100

/* closes.bpf.c makes a mark of close(MARK_DESCRIPTOR(number)). */
#define MARK_DESCRIPTOR(number) (-1000 - (int)(number))

#endif
