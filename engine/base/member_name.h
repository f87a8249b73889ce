/* The name of a member of a cluster, such as a worker. */
#ifndef ENGINE_BASE_MEMBER_NAME_H
#define ENGINE_BASE_MEMBER_NAME_H

#include "engine/base/error.h"

enum {
    MEMBER_NAME_BYTES = 64 /* with the final zero */
};

/* Letters, digits, '_', '-', '.' and '@', not starting with '-' or '.'. */
int member_name_check(const char *name, struct error *error) MUST_CHECK;

#endif
