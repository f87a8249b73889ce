/* One try at one operation, as both kinds of storage carry it out. They return what storage.h says. */
#ifndef ENGINE_STORAGE_REQUEST_H
#define ENGINE_STORAGE_REQUEST_H

#include <stdatomic.h>

#include "engine/storage/storage.h"

#define S3_SCHEME "s3://"

struct storage_request {
    enum {
        REQUEST_FIND,
        REQUEST_READ,
        REQUEST_LIST,
        REQUEST_WRITE, /* this and the rest change something */
        REQUEST_COPY,
        REQUEST_REMOVE,
        REQUEST_MAKE_FOLDER,
    } kind;
    const char *address;
    const char *source;              /* of a copy, and of the same kind of storage */
    const void *bytes;               /* to write */
    size_t size;                     /* of those, or the most to read */
    struct buffer *content;          /* to append to */
    struct storage_listing *listing; /* to append to */
    const char *shared_root;         /* as in storage_config */
    const atomic_bool *is_cancelled; /* or NULL */
};

int folder_try(const struct storage_request *request, struct error *error) MUST_CHECK;
int s3_try(const struct storage_request *request, struct error *error) MUST_CHECK;
int s3_check_address(const char *address, struct error *error) MUST_CHECK;

/* Takes the entry's name. */
int request_add_entry(const struct storage_request *request, struct storage_entry entry,
                      struct error *error) MUST_CHECK;

/* As error_set, for a storage_problem. */
#define problem_set(error, problem, ...) (error_format(error, ERROR_FAILED, __VA_ARGS__), (int)(problem))

#endif
