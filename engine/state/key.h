/* Keys: the fields of a row that say which task it goes to and which state it sees. */
#ifndef ENGINE_STATE_KEY_H
#define ENGINE_STATE_KEY_H

#include <spate.h>

#include "engine/base/buffer.h"

enum {
    MAX_KEY_FIELDS = 32
};

/* An encoded key of up to 15 bytes lies inline, so that it is hashed and compared as two words. A longer one
 * holds its size, its offset in some other bytes, and a hash of itself. */
struct key {
    uint64_t low;
    uint64_t high;
};

/* The keys of one batch. Zero is a valid empty one. It is large: keep it on the heap, and reuse it. */
struct key_batch {
    uint32_t rows;
    struct key keys[SPATE_BATCH_ROWS];
    uint64_t hashes[SPATE_BATCH_ROWS];
    uint16_t groups[SPATE_BATCH_ROWS]; /* the caller may change these before it looks up state */
    struct buffer long_keys;
};

/* What every task of a topology must agree on. The hash is the same on every machine and in every release. */
struct key_space {
    uint64_t seed;
    uint32_t group_count;
};

/* Keys are equal when their values are: null equals null, 0.0 equals -0.0, and NaN equals NaN. With no
 * fields, every row gets the same key, in group 0. */
void key_batch_fill(struct key_batch *keys, const struct key_space *space, const spate_batch *batch,
                    const uint32_t *fields, uint32_t field_count);

/* One key: that of this row. */
void key_batch_fill_row(struct key_batch *keys, const struct key_space *space, const spate_batch *batch,
                        uint32_t row, const uint32_t *fields, uint32_t field_count);

/* One key, the same as that of a single string field. */
void key_batch_fill_name(struct key_batch *keys, const struct key_space *space, spate_string name);
void key_batch_fini(struct key_batch *keys);

/* The other group that a key may use under `partial-key`. */
uint16_t key_second_group(const struct key_space *space, uint64_t hash);

/* One field of a decoded key. */
struct key_value {
    bool is_null;
    union {
        int64_t integer; /* int, time, bool */
        double real;
        spate_string text;
    };
};

#endif
