// Shows one process a wall clock that is about a day ahead, and steps by hours five times a second.
// The kernel's receive stamps follow it, as they would a real step.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/socket.h>
#include <time.h>

static const int HOURS_AHEAD[] = { 24, 25, 27, 23, 26 };

static void shift(struct timespec *time) {
    time->tv_sec += 3600 * HOURS_AHEAD[time->tv_nsec / 200000000];
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    static __typeof__(clock_gettime) *real;
    if (!real) real = dlsym(RTLD_NEXT, "clock_gettime");
    int outcome = real(clock, time);
    if (outcome == 0 && clock == CLOCK_REALTIME) shift(time);
    return outcome;
}

ssize_t recvmsg(int socket, struct msghdr *message, int flags) {
    static __typeof__(recvmsg) *real;
    if (!real) real = dlsym(RTLD_NEXT, "recvmsg");
    ssize_t length = real(socket, message, flags);
    for (struct cmsghdr *part = length > 0 ? CMSG_FIRSTHDR(message) : 0; part; part = CMSG_NXTHDR(message, part))
        if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_TIMESTAMPNS) shift((void *)CMSG_DATA(part));
    return length;
}
