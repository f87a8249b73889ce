/* For a process that holds keys or protected rows. */
#ifndef ENGINE_BASE_DUMPS_H
#define ENGINE_BASE_DUMPS_H

#include <sys/prctl.h>
#include <sys/resource.h>

/* It also keeps the user's other processes from reading this one's memory. It lasts until an exec. */
static inline void dumps_forbid_here(void)
{
    prctl(PR_SET_DUMPABLE, 0);
}

/* The limit is inherited, but does not stop a dump that the kernel pipes to a program. */
static inline void dumps_forbid(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    dumps_forbid_here();
}

#endif
