#ifndef ENGINE_CRYPTO_REQUIRE_H
#define ENGINE_CRYPTO_REQUIRE_H

#include <stdlib.h>

#include "engine/base/common.h"

/* For calls of OpenSSL that fail only for want of memory, or of the algorithms. */
static inline void require(bool has_worked)
{
    if (!has_worked)
        abort();
}

#endif
