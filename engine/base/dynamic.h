/* Client libraries that are loaded when an operator first needs them, so that a worker without one runs all
 * else.
 *
 *     #define PQ_FUNCTIONS(X) X(PQconnectdb) X(PQfinish)
 *     DYNAMIC_DECLARE(pq, PQ_FUNCTIONS);                           in a header
 *     DYNAMIC_DEFINE(pq, PQ_FUNCTIONS, "libpq.so.5", "libpq5");    in one source file
 *
 *     if (dynamic_load(&pq_library, error) == 0)
 *         pq.PQconnectdb("");
 */
#ifndef ENGINE_BASE_DYNAMIC_H
#define ENGINE_BASE_DYNAMIC_H

#include "engine/base/error.h"

struct dynamic_library {
    const char *file;
    const char *package;      /* Debian's, for the message */
    const char *const *names; /* ended by NULL */
    void *functions;          /* a pointer for each name */
    bool is_loaded;
};

#define DYNAMIC_MEMBER(function) __typeof__(function) *function; // NOLINT(bugprone-macro-parentheses): a name
#define DYNAMIC_NAME(function) #function,

#define DYNAMIC_DECLARE(name, FUNCTIONS) \
    struct name##_functions {            \
        FUNCTIONS(DYNAMIC_MEMBER)        \
    };                                   \
    extern struct name##_functions name; \
    extern struct dynamic_library name##_library

#define DYNAMIC_DEFINE(name, FUNCTIONS, file_name, package_name) \
    struct name##_functions name;                                \
    struct dynamic_library name##_library = {                    \
        file_name, package_name, (const char *const[]){FUNCTIONS(DYNAMIC_NAME) NULL}, &(name), false}

/* Safe from any thread, and cheap once it has succeeded. A library is never unloaded. */
int dynamic_load(struct dynamic_library *library, struct error *error) MUST_CHECK;

#endif
