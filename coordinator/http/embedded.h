/* Files that the Makefile puts into the program. */
#ifndef COORDINATOR_HTTP_EMBEDDED_H
#define COORDINATOR_HTTP_EMBEDDED_H

#include "engine/base/common.h"

struct embedded_file {
    const char *path; /* in the repository; NULL ends the table */
    size_t size;
    const uint8_t *bytes;
};

extern const struct embedded_file embedded_files[];

/* The dashboard's file for a URL's path, or NULL. */
const struct embedded_file *embedded_page(const char *path);
const struct embedded_file *embedded_openapi(void);
const char *embedded_content_type(const struct embedded_file *file);

#endif
