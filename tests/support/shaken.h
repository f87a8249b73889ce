/* For comparing a keyed bolt with a model: seeded rows with disorder and nulls, run through it in batches of
 * any size while it is rescaled and its runners are killed. */
#ifndef TESTS_SUPPORT_SHAKEN_H
#define TESTS_SUPPORT_SHAKEN_H

#include "engine/base/buffer.h"

enum {
    SHAKEN_ROWS = 600,
    SHAKEN_KEYS = 6,
    SHAKEN_NULL = 1000, /* above every value */
    SHAKEN_LAG_S = 20,
};

/* The fields are k, v, s, at and id. The rows begin a little before 1970. */
struct shaken_row {
    int key, value; /* the key SHAKEN_KEYS - 1 is null */
    const char *text;
    int at_s, id;
    bool is_late;
};

struct shaken {
    uint64_t seed;
    struct shaken_row rows[SHAKEN_ROWS];
    bool has_no_key;    /* so the bolt has one task */
    bool mixes_arrival; /* by passing the rows through several tasks first */
};

void shaken_init(struct shaken *shaken, uint64_t seed);

/* As CSV, with no end of line. */
void shaken_append_row(struct buffer *text, const struct shaken_row *row);
void shaken_append_time(struct buffer *text, int at_s);

/* Fails the test unless the bolt emits the expected lines in some order and, if `diverts_late_rows`, exactly
 * the late rows on `late`. Frees the buffer. */
void shaken_check(const struct shaken *shaken, const char *use, const char *with, bool diverts_late_rows,
                  struct buffer *expected);

#endif
