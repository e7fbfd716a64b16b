// SPDX-License-Identifier: MIT
/*
 * Requests to the loader. No descriptor is kept between them: the program may close any, and
 * use its number for something else.
 */
#include "library.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* For headers older than Linux 5.14. */
#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71
#endif

static const struct timeval patience = {.tv_sec = STBPF_JOIN_SECONDS};

static struct stbpf_invitation invitation;
static int inherited;
static __u64 door_network;

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

bool stbpf_read_invitation(void)
{
	const char *value = secure_getenv(STBPF_CHANNEL_VARIABLE);

	if (!value || strlen(value) <= sizeof(invitation))
		return false;
	memcpy(&invitation, value, sizeof(invitation));
	inherited = (int)strtol(value + sizeof(invitation), NULL, 10);
	return true;
}

static socklen_t door_address(struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){.sun_family = AF_UNIX};
	memcpy(address->sun_path + 1, invitation.door, sizeof(invitation.door));
	return offsetof(struct sockaddr_un, sun_path) + 1 + sizeof(invitation.door);
}

static bool still_inherited(void)
{
	struct sockaddr_un door, peer;
	socklen_t size = sizeof(peer);

	return !getpeername(inherited, (struct sockaddr *)&peer, &size) &&
	       size == door_address(&door) && !memcmp(&peer, &door, size);
}

static int send_on(int socket, const struct msghdr *message, int flags)
{
	return TEMP_FAILURE_RETRY(sendmsg(socket, message, flags | MSG_NOSIGNAL)) < 0 ? errno : 0;
}

static bool can_see_door(int socket)
{
	__u64 network = 0;
	socklen_t size = sizeof(network);

	return !getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, &network, &size) &&
	       network == __atomic_load_n(&door_network, __ATOMIC_RELAXED);
}

static bool is_refusal(int error)
{
	return error == ECONNREFUSED || error == EPIPE;
}

static int send_by_name(struct msghdr message, int flags)
{
	int own = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un door;
	int error;

	if (own < 0)
		return errno;
	message.msg_name = &door;
	message.msg_namelen = door_address(&door);
	setsockopt(own, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	error = send_on(own, &message, flags);
	if (is_refusal(error) && can_see_door(own))
		stbpf_stop_recording();
	close(own);
	return error;
}

/* With no `reply_to`, which is then -1, it does not wait for room at the door either. */
static int knock(enum stbpf_request request, __u32 argument, __u32 lost, int reply_to)
{
	struct stbpf_knock knock = {
		.version = STBPF_CHANNEL_VERSION,
		.request = request,
		.byte_order = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? STBPF_BIG_ENDIAN
								     : STBPF_LITTLE_ENDIAN,
		.pointer_size = sizeof(void *),
		.argument = argument,
		.lost = lost,
		.time = stbpf_now(),
	};
	struct iovec part = {&knock, sizeof(knock)};
	struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
	union rights rights = {.space = {0}};
	int flags = reply_to < 0 ? MSG_DONTWAIT : 0;

	memcpy(knock.password, invitation.password, sizeof(knock.password));
	if (reply_to >= 0) {
		rights.header.cmsg_len = CMSG_LEN(sizeof(int));
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&rights.header), &reply_to, sizeof(int));
		message.msg_control = &rights;
		message.msg_controllen = sizeof(rights);
	}
	/* The socket works from any network namespace, and the name once the socket is closed. */
	if (still_inherited()) {
		int error = send_on(inherited, &message, flags);

		if (error == ECONNREFUSED)
			stbpf_stop_recording();
		if (!error || error == EAGAIN || error == ECONNREFUSED)
			return error;
	}
	return send_by_name(message, flags);
}

static int receive(int socket, struct stbpf_reply *reply, int *file)
{
	struct iovec part = {reply, sizeof(*reply)};
	union rights rights;
	struct msghdr message = {.msg_iov = &part,
				 .msg_iovlen = 1,
				 .msg_control = &rights,
				 .msg_controllen = sizeof(rights)};
	const struct cmsghdr *control;
	ssize_t size;

	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	size = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
	if (size < 0)
		return errno == EAGAIN ? ETIMEDOUT : errno;
	control = CMSG_FIRSTHDR(&message);
	if (control && control->cmsg_type == SCM_RIGHTS &&
	    control->cmsg_len >= CMSG_LEN(sizeof(int)))
		memcpy(file, CMSG_DATA(control), sizeof(int));
	if (size != sizeof(*reply) ||
	    memcmp(reply->answer, invitation.answer, sizeof(reply->answer)) != 0)
		return ECONNREFUSED;
	__atomic_store_n(&door_network, reply->network, __ATOMIC_RELAXED);
	return 0;
}

int stbpf_ask_loader(enum stbpf_request request, __u32 argument, struct stbpf_reply *reply,
		     int *file)
{
	int ends[2];
	int error;

	*file = -1;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return errno;
	error = knock(request, argument, 0, ends[1]);
	close(ends[1]);
	if (!error)
		error = receive(ends[0], reply, file);
	close(ends[0]);
	return error;
}

static bool tell_loader(enum stbpf_request request, __u32 argument, __u32 lost)
{
	int saved_errno = errno;
	int cancel_state, error;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	error = knock(request, argument, lost, -1);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
	return !error;
}

void stbpf_wake_loader(void)
{
	tell_loader(STBPF_REQUEST_COLLECT, 0, 0);
}

bool stbpf_report_lost(int error, __u32 lost)
{
	return tell_loader(STBPF_REQUEST_COUNT, error, lost);
}
