#include "engine/base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

void error_vformat(struct error *error, enum error_code code, const char *format, va_list arguments)
{
    if (!error)
        return;
    error->code = code;
    vsnprintf(error->message, sizeof error->message, format, arguments);
}

void error_format(struct error *error, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_vformat(error, code, format, arguments);
    va_end(arguments);
}

void error_format_errno(struct error *error, const char *format, ...)
{
    char storage[128];
    const char *cause = strerror_r(errno, storage, sizeof storage);
    va_list arguments;
    va_start(arguments, format);
    error_vformat(error, ERROR_FAILED, format, arguments);
    va_end(arguments);
    error_append(error, ": %s", cause);
}

void error_prefix(struct error *error, const char *format, ...)
{
    if (!error)
        return;
    struct error inner = *error;
    va_list arguments;
    va_start(arguments, format);
    error_vformat(error, inner.code, format, arguments);
    va_end(arguments);
    error_append(error, ": %s", inner.message);
}

void error_append(struct error *error, const char *format, ...)
{
    if (!error)
        return;
    size_t used = strlen(error->message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message + used, sizeof error->message - used, format, arguments);
    va_end(arguments);
}
