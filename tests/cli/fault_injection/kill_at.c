// Kills the process just before its KILL_AT-th change to the file system.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/types.h>

#define COUNTED(name, parameters, arguments)                           \
    int name parameters {                                              \
        if (++changes == atoi(getenv("KILL_AT"))) raise(SIGKILL);      \
        return ((int(*) parameters)dlsym(RTLD_NEXT, #name)) arguments; \
    }

static _Atomic int changes;

COUNTED(mkdir, (const char *path, mode_t mode), (path, mode))
COUNTED(fsync, (int file), (file))
COUNTED(rename, (const char *from, const char *to), (from, to))
COUNTED(linkat, (int at, const char *from, int to_at, const char *to, int flags), (at, from, to_at, to, flags))
COUNTED(unlink, (const char *path), (path))
COUNTED(unlinkat, (int at, const char *path, int flags), (at, path, flags))
