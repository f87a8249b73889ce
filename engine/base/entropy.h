/* The kernel's random numbers, for ids and seeds that must be neither repeated nor guessed. */
#ifndef ENGINE_BASE_ENTROPY_H
#define ENGINE_BASE_ENTROPY_H

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

static inline uint64_t entropy_next(void)
{
    uint64_t value;
    while (getrandom(&value, sizeof value, 0) != sizeof value)
        if (errno != EINTR)
            abort();
    return value;
}

#endif
