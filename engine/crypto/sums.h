/* Adding hom and paillier ciphertexts without a key. What is added is a single value or an earlier sum, and
 * what comes out opens with ciphers_open_sums. All of it is safe on malformed values.
 *
 * operators/aggregate/sealed_sums.c makes `sum` and `avg` of this. So that a row need not select its key and
 * resize a block, a hom sum collects row ids inline and spills them now and then, and that file folds whole
 * ranges of rows under the flag SELECTS_KEYS. */
#ifndef ENGINE_CRYPTO_SUMS_H
#define ENGINE_CRYPTO_SUMS_H

#include "engine/crypto/cipher.h"

/* ---- hom ----
 * A sum lists the ids of its rows, in a log of steps that docs/cryptography.md describes. Ids may come in any
 * order, repeat, and belong to any number of keys. */

enum {
    HOM_HEAD_BYTES = KEY_ID_BYTES + 16,
    HOM_VALUE_BYTES = HOM_HEAD_BYTES + 8, /* a sum is longer */
    /* A sum is one value. That is room for 8 million scattered rows or more, and for any number in runs. */
    HOM_MAX_LOG_BYTES = SPATE_MAX_VALUE_BYTES - 256,
    HOM_LANES = 8,
    HOM_PENDING_BYTES = 76,
    HOM_BUNDLE_ROWS = 48,
};

/* A step opens with a varint. */
enum hom_step {
    HOM_STEP_LANE = 0,                    /* plus a lane, which becomes the current one */
    HOM_STEP_KEY = HOM_LANES,             /* the same, then a key id for that lane, whose next id is 0 */
    HOM_STEP_RUN = 2 * HOM_LANES,         /* then a varint: so many rows, from the next id on */
    HOM_STEP_JUMP = HOM_STEP_RUN + 1,     /* then a zigzag varint: one row, that far from the next id */
    HOM_STEP_SKIP = HOM_STEP_JUMP + 1,    /* plus a distance: one row, that far past the next id */
    HOM_SKIPS = (1 << 14) - HOM_STEP_SKIP /* that fit two bytes */
};

/* Zero is empty, and it holds no pointers. Its log is what it has spilled, then `run`, then `pending`. */
struct hom_sum {
    uint64_t run;
    uint8_t pending[HOM_PENDING_BYTES];
    uint8_t pending_bytes;
    uint8_t lane, newest_lane;
    uint8_t has_rows;
    uint64_t total[2];
    struct hom_lane {
        uint64_t key_id, next_id;
    } lanes[HOM_LANES];
};

static inline uint64_t hom_row_id(spate_string value)
{
    uint64_t id;
    memcpy(&id, value.data + HOM_HEAD_BYTES, sizeof id);
    return id;
}

static inline void hom_add_number(uint64_t into[2], const void *number)
{
    unsigned __int128 total, addend;
    memcpy(&total, into, sizeof total);
    memcpy(&addend, number, sizeof addend);
    total += addend;
    memcpy(into, &total, sizeof total);
}

/* Notes the usual row: one a little after the last, with room for it. Otherwise it changes nothing. */
static inline bool hom_sum_note_quickly(struct hom_sum *sum, uint64_t key_id, uint64_t id)
{
    struct hom_lane *lane = &sum->lanes[sum->lane % HOM_LANES];
    uint64_t distance = id - lane->next_id;
    size_t used = sum->pending_bytes;
    if (UNLIKELY(key_id != lane->key_id || !key_id || distance >= HOM_SKIPS || used > HOM_PENDING_BYTES - 2))
        return false;
    /* No branch on the varint's size, which is a coin toss at some numbers of groups. */
    uint32_t step = (uint32_t)distance + HOM_STEP_SKIP, is_long = step > 127;
    uint16_t varint = (uint16_t)((step & 127) | is_long << 7 | step >> 7 << 8);
    memcpy(sum->pending + used, &varint, sizeof varint);
    sum->pending_bytes = (uint8_t)(used + 1 + is_long);
    lane->next_id = id + 1;
    return true;
}

/* If it returns false nothing has changed, and the value is for hom_sum_add. */
static inline bool hom_sum_add_quickly(struct hom_sum *sum, spate_string value)
{
    if (UNLIKELY(value.size != HOM_VALUE_BYTES ||
                 !hom_sum_note_quickly(sum, ciphertext_key_id(value), hom_row_id(value))))
        return false;
    hom_add_number(sum->total, value.data + KEY_ID_BYTES);
    return true;
}

/* A few single values of one key, added up in a fixed size, for combining before a shuffle. Zero is empty. */
struct hom_bundle {
    uint64_t key_id, first_id;
    uint64_t total[2];
    uint32_t count;
    uint32_t distances[HOM_BUNDLE_ROWS]; /* from `first_id` */
};

/* The first value that it is asked about decides which others it admits. */
static inline bool hom_bundle_admits(struct hom_bundle *bundle, spate_string value)
{
    if (UNLIKELY(value.size != HOM_VALUE_BYTES || !ciphertext_key_id(value)))
        return false;
    if (UNLIKELY(!bundle->key_id)) {
        bundle->key_id = ciphertext_key_id(value);
        bundle->first_id = hom_row_id(value);
    }
    return bundle->key_id == ciphertext_key_id(value) && hom_row_id(value) - bundle->first_id <= UINT32_MAX;
}

/* It must admit the value, and have room. */
static inline void hom_bundle_add(struct hom_bundle *bundle, spate_string value)
{
    bundle->distances[bundle->count++] = (uint32_t)(hom_row_id(value) - bundle->first_id);
    hom_add_number(bundle->total, value.data + KEY_ID_BYTES);
}

/* These may append to `spill`, which the caller appends to what the sum has spilled before, up to
 * HOM_MAX_LOG_BYTES. A malformed value changes nothing and returns false. */
bool hom_sum_add(struct hom_sum *sum, spate_string value, struct buffer *spill) MUST_CHECK;
bool hom_sum_add_bundle(struct hom_sum *sum, const struct hom_bundle *bundle,
                        struct buffer *spill) MUST_CHECK;
void hom_sum_merge(struct hom_sum *into, const struct hom_sum *from, spate_string spilled_by_from,
                   struct buffer *spill);

/* Appends the ciphertext of a sum that has rows. */
void hom_sum_write(const struct hom_sum *sum, spate_string spilled, struct buffer *ciphertext);

/* Goes through a log. Set `at` and `end`, and zero the rest. */
struct hom_reader {
    const uint8_t *at, *end;
    struct hom_lane lanes[HOM_LANES];
    unsigned lane;
    bool is_malformed;
};

/* The ids from `first` up to `end`, modulo 2^64. */
struct hom_range {
    uint64_t first, end;
};

/* Gives up to `capacity` ranges of one key. Returns how many: 0 at the end, or at what is malformed. */
size_t hom_read_ranges(struct hom_reader *reader, uint64_t *key_id, struct hom_range *ranges,
                       size_t capacity);

/* ---- paillier ----
 * A value and a sum have the same form and size, so a ciphertext is its own accumulator. It has one key. */

enum {
    PAILLIER_MODULUS_BYTES = 256,
    PAILLIER_NUMBER_BYTES = 2 * PAILLIER_MODULUS_BYTES,
    PAILLIER_HEAD_BYTES = KEY_ID_BYTES + 8,
    PAILLIER_BYTES = PAILLIER_HEAD_BYTES + PAILLIER_NUMBER_BYTES,
};

/* Gives the public part of a key, or nothing if it is unknown. */
struct modulus_source {
    void *context;
    spate_string (*find)(void *context, uint64_t key_id);
};

enum paillier_outcome {
    PAILLIER_ADDED,
    PAILLIER_MALFORMED,
    PAILLIER_OTHER_KEY,   /* than the sum's */
    PAILLIER_UNKNOWN_KEY, /* to `moduli` */
};

/* A sum of zero bytes is empty. It changes only with PAILLIER_ADDED. */
enum paillier_outcome paillier_sum_add(uint8_t sum[PAILLIER_BYTES], spate_string value,
                                       const struct modulus_source *moduli) MUST_CHECK;

#endif
