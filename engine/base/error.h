/* A fallible function returns 0 or an error code, and explains the code in a caller's `struct error`. */
#ifndef ENGINE_BASE_ERROR_H
#define ENGINE_BASE_ERROR_H

#include <stdarg.h>

#include "engine/base/common.h"

/* The values are also the exit statuses of the commands. */
enum error_code {
    ERROR_NONE = 0,
    ERROR_FAILED = 1,       /* something went wrong while running */
    ERROR_INVALID = 2,      /* bad usage or a bad file */
    ERROR_NO_PLACEMENT = 3, /* no worker can take the tasks */
};

enum {
    ERROR_MESSAGE_BYTES = 1024
};

struct error {
    enum error_code code;
    char message[ERROR_MESSAGE_BYTES]; /* cut short if longer */
};

/* Each of these accepts a NULL `error`, and yields the code, for `return error_set(...)`. They are macros so
 * that the analyzer sees that the result is not zero. */
#define error_set(error, code, ...) (error_format(error, code, __VA_ARGS__), (int)(code))

/* As ERROR_FAILED, with ": " and the text of errno added. */
#define error_from_errno(error, ...) (error_format_errno(error, __VA_ARGS__), (int)ERROR_FAILED)

void error_format(struct error *error, enum error_code code, const char *format, ...) PRINTF_LIKE(3);
void error_vformat(struct error *error, enum error_code code, const char *format, va_list arguments)
    VPRINTF_LIKE(3);
void error_format_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Puts what the caller was doing, and ": ", before the message. */
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);
void error_append(struct error *error, const char *format, ...) PRINTF_LIKE(2);

#endif
