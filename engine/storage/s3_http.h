/* A signed request to an S3-compatible store. The endpoint and the credentials come from the environment, and
 * are in no message. */
#ifndef ENGINE_STORAGE_S3_HTTP_H
#define ENGINE_STORAGE_S3_HTTP_H

#include "engine/storage/request.h"

/* libcurl 7.88 signs the path and the query as they are written, so both must be in the canonical form: each
 * name and value encoded by s3_append_encoded, and the query's in order, each with its equals sign. */
struct s3_exchange {
    const char *method;
    const char *bucket, *key; /* not encoded; the key may be empty */
    const char *query;        /* or NULL */
    const char *header;       /* one more, or NULL */
    const void *body;
    size_t body_size;
    const atomic_bool *is_cancelled; /* or NULL */

    struct buffer *answer; /* gets the body of a success */
    size_t answer_limit;
};

/* The error does not say what was asked for. */
int s3_exchange(const struct s3_exchange *exchange, struct error *error) MUST_CHECK;

/* Whether there are credentials, a sound endpoint, and libcurl. */
int s3_check_environment(struct error *error) MUST_CHECK;

void s3_append_encoded(struct buffer *text, const char *plain, bool keeps_slashes);

/* The text of the first such element in `xml`, which the caller frees; or NULL. `rest`, if not NULL, is set
 * to what follows it. Answers are flat and have no attributes where it matters, so this is no parser. */
char *s3_element(const char *xml, const char *name, const char **rest);

#endif
