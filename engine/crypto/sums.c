#include "engine/crypto/sums.h"

#include <gmp.h>

enum {
    MAX_VARINT_BYTES = 10,
    MAX_ROW_BYTES = 1 + KEY_ID_BYTES + 1 + MAX_VARINT_BYTES, /* a key and a jump */
    MIN_RUN = 4,
};

static_assert(HOM_MAX_LOG_BYTES + HOM_HEAD_BYTES + HOM_PENDING_BYTES + 2 * (1 + MAX_VARINT_BYTES) <=
                  SPATE_MAX_VALUE_BYTES,
              "the longest sum is a value");

/* ---- Writing logs ---- */

static uint8_t *put_varint(uint8_t *at, uint64_t number)
{
    for (; number > 127; number >>= 7)
        *at++ = (uint8_t)(number | 128);
    *at++ = (uint8_t)number;
    return at;
}

static void append_run(struct buffer *log, uint64_t rows)
{
    if (rows == 0)
        return;
    uint8_t step[1 + MAX_VARINT_BYTES] = {rows == 1 ? HOM_STEP_SKIP : HOM_STEP_RUN};
    buffer_append(log, step, rows == 1 ? 1 : (size_t)(put_varint(step + 1, rows) - step));
}

/* How many of the last steps are skips of no distance, if that is worth a run. A byte that looks like one may
 * be part of an earlier step, but no step is longer than a key id or a varint after its first byte. */
static size_t final_run(const uint8_t *steps, size_t size)
{
    size_t count = 0;
    while (count < size && steps[size - 1 - count] == HOM_STEP_SKIP)
        count++;
    return count >= KEY_ID_BYTES + MIN_RUN ? count - KEY_ID_BYTES : 0;
}

/* Appends the run and the pending steps, except for the run that they end with, which it returns. Runs are
 * found here so that adding a row need not branch on them. */
static uint64_t append_pending(const struct hom_sum *sum, struct buffer *log)
{
    size_t first = 0, end = MIN_OF(sum->pending_bytes, HOM_PENDING_BYTES);
    while (first < end && sum->pending[first] == HOM_STEP_SKIP)
        first++;
    if (first == end)
        return sum->run + first;
    append_run(log, sum->run + first);
    size_t run = final_run(sum->pending + first, end - first);
    buffer_append(log, sum->pending + first, end - first - run);
    return run;
}

static void spill_all(struct hom_sum *sum, struct buffer *spill)
{
    append_run(spill, append_pending(sum, spill));
    sum->run = 0;
    sum->pending_bytes = 0;
}

static void add_to_total(struct hom_sum *sum, const void *number)
{
    hom_add_number(sum->total, number);
    sum->has_rows = true;
}

/* A new key takes the lane of the oldest. */
static uint8_t *put_lane(struct hom_sum *sum, uint8_t *at, uint64_t key_id)
{
    if (sum->lanes[sum->lane % HOM_LANES].key_id == key_id)
        return at;
    for (unsigned lane = 0; lane < HOM_LANES; lane++) {
        if (sum->lanes[lane].key_id == key_id) {
            sum->lane = (uint8_t)lane;
            *at = (uint8_t)(HOM_STEP_LANE + lane);
            return at + 1;
        }
    }
    sum->lane = sum->newest_lane = sum->lanes[0].key_id ? (sum->newest_lane + 1) % HOM_LANES : 0;
    sum->lanes[sum->lane] = (struct hom_lane){.key_id = key_id};
    *at++ = (uint8_t)(HOM_STEP_KEY + sum->lane);
    memcpy(at, &key_id, sizeof key_id);
    return at + sizeof key_id;
}

static void note_row(struct hom_sum *sum, uint64_t key_id, uint64_t id, struct buffer *spill)
{
    if (sum->pending_bytes > HOM_PENDING_BYTES - MAX_ROW_BYTES) {
        sum->run = append_pending(sum, spill);
        sum->pending_bytes = 0;
    }
    uint8_t *at = put_lane(sum, sum->pending + sum->pending_bytes, key_id);
    struct hom_lane *lane = &sum->lanes[sum->lane % HOM_LANES];
    uint64_t distance = id - lane->next_id;
    if (distance <= UINT32_MAX) {
        at = put_varint(at, HOM_STEP_SKIP + distance);
    } else {
        *at++ = HOM_STEP_JUMP;
        at = put_varint(at, distance << 1 ^ -(distance >> 63));
    }
    lane->next_id = id + 1;
    sum->pending_bytes = (uint8_t)(at - sum->pending);
}

/* ---- Reading them ---- */

static bool take_varint(const uint8_t **at, const uint8_t *end, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0; shift < 64 && *at < end; shift += 7) {
        uint8_t byte = *(*at)++;
        *number |= (uint64_t)(byte & 127) << shift;
        if (byte < 128)
            return true;
    }
    return false;
}

/* Takes the steps that change the lane. Returns whether a step with rows follows. */
static bool take_lane(struct hom_reader *reader)
{
    while (reader->at < reader->end && *reader->at < HOM_STEP_RUN) {
        uint8_t step = *reader->at++;
        reader->lane = step % HOM_LANES;
        if (step < HOM_STEP_KEY)
            continue;
        if (reader->end - reader->at < KEY_ID_BYTES) {
            reader->is_malformed = true;
            return false;
        }
        reader->lanes[reader->lane] =
            (struct hom_lane){.key_id = ciphertext_key_id(spate_bytes(reader->at, KEY_ID_BYTES))};
        reader->at += KEY_ID_BYTES;
    }
    reader->is_malformed |= reader->at < reader->end && !reader->lanes[reader->lane].key_id;
    return reader->at < reader->end && !reader->is_malformed;
}

static bool take_range(const uint8_t **at, const uint8_t *end, uint64_t next_id, struct hom_range *range)
{
    uint64_t step, operand = 0;
    if (!take_varint(at, end, &step) || step < HOM_STEP_RUN ||
        (step < HOM_STEP_SKIP && !take_varint(at, end, &operand)))
        return false;
    if (step == HOM_STEP_RUN) {
        *range = (struct hom_range){next_id, next_id + operand};
        return operand > 0;
    }
    uint64_t id = next_id + (step == HOM_STEP_JUMP ? operand >> 1 ^ -(operand & 1) : step - HOM_STEP_SKIP);
    *range = (struct hom_range){id, id + 1};
    return true;
}

size_t hom_read_ranges(struct hom_reader *reader, uint64_t *key_id, struct hom_range *ranges, size_t capacity)
{
    if (!take_lane(reader))
        return 0;
    struct hom_lane *lane = &reader->lanes[reader->lane];
    const uint8_t *at = reader->at, *end = reader->end;
    uint64_t next_id = lane->next_id;
    size_t count = 0;
    for (; count < capacity && at < end && *at >= HOM_STEP_RUN; count++) {
        if (!take_range(&at, end, next_id, &ranges[count])) {
            reader->is_malformed = true;
            return 0;
        }
        next_id = ranges[count].end;
    }
    reader->at = at;
    lane->next_id = next_id;
    *key_id = lane->key_id;
    return count;
}

/* ---- hom ---- */

/* A sound log names its keys before it uses them, so it means the same after any other. */
static bool is_sound(spate_string log)
{
    struct hom_reader reader = {.at = (const uint8_t *)log.data, .end = (const uint8_t *)log.data + log.size};
    struct hom_range ranges[64];
    bool has_rows = false;
    for (uint64_t key_id; hom_read_ranges(&reader, &key_id, ranges, COUNT_OF(ranges));)
        has_rows = true;
    return has_rows && !reader.is_malformed && log.data[0] == HOM_STEP_KEY;
}

bool hom_sum_add(struct hom_sum *sum, spate_string value, struct buffer *spill)
{
    uint64_t key_id = ciphertext_key_id(value);
    if (value.size < HOM_VALUE_BYTES || !key_id)
        return false;
    spate_string rest = spate_bytes(value.data + HOM_HEAD_BYTES, value.size - HOM_HEAD_BYTES);
    if (value.size == HOM_VALUE_BYTES) {
        note_row(sum, key_id, hom_row_id(value), spill);
    } else if (is_sound(rest)) {
        spill_all(sum, spill);
        buffer_append(spill, rest.data, rest.size);
        memset(sum->lanes, 0, sizeof sum->lanes);
    } else {
        return false;
    }
    add_to_total(sum, value.data + KEY_ID_BYTES);
    return true;
}

bool hom_sum_add_bundle(struct hom_sum *sum, const struct hom_bundle *bundle, struct buffer *spill)
{
    if (bundle->count == 0)
        return true;
    if (bundle->count > HOM_BUNDLE_ROWS || !bundle->key_id)
        return false;
    for (uint32_t i = 0; i < bundle->count; i++) {
        uint64_t id = bundle->first_id + bundle->distances[i];
        if (!hom_sum_note_quickly(sum, bundle->key_id, id))
            note_row(sum, bundle->key_id, id, spill);
    }
    add_to_total(sum, bundle->total);
    return true;
}

void hom_sum_merge(struct hom_sum *into, const struct hom_sum *from, spate_string spilled_by_from,
                   struct buffer *spill)
{
    if (!from->has_rows)
        return;
    spill_all(into, spill);
    buffer_append(spill, spilled_by_from.data, spilled_by_from.size);
    struct hom_sum merged = *from;
    add_to_total(&merged, into->total);
    *into = merged;
}

void hom_sum_write(const struct hom_sum *sum, spate_string spilled, struct buffer *ciphertext)
{
    size_t start = ciphertext->size;
    buffer_append(ciphertext, &(uint64_t){0}, KEY_ID_BYTES);
    buffer_append(ciphertext, sum->total, sizeof sum->total);
    buffer_append(ciphertext, spilled.data, spilled.size);
    append_run(ciphertext, append_pending(sum, ciphertext));
    /* Every ciphertext begins with a key id. A sum's is that of its first step. */
    if (ciphertext->size - start > HOM_VALUE_BYTES)
        memcpy(ciphertext->data + start, ciphertext->data + start + HOM_HEAD_BYTES + 1, KEY_ID_BYTES);
}

/* ---- paillier ---- */

enum {
    MODULUS_LIMBS = PAILLIER_MODULUS_BYTES / sizeof(mp_limb_t),
    NUMBER_LIMBS = 2 * MODULUS_LIMBS,
};

static void multiply_modulo_square(uint8_t *into, const char *factor, const char *modulus_bytes)
{
    mp_limb_t modulus[MODULUS_LIMBS], square[NUMBER_LIMBS], one[NUMBER_LIMBS], other[NUMBER_LIMBS];
    mp_limb_t product[2 * NUMBER_LIMBS], quotient[NUMBER_LIMBS + 1];
    memcpy(modulus, modulus_bytes, sizeof modulus);
    memcpy(one, into, sizeof one);
    memcpy(other, factor, sizeof other);
    mpn_sqr(square, modulus, MODULUS_LIMBS);
    mpn_mul_n(product, one, other, NUMBER_LIMBS);
    mpn_tdiv_qr(quotient, one, 0, product, COUNT_OF(product), square, NUMBER_LIMBS);
    memcpy(into, one, sizeof one);
}

enum paillier_outcome paillier_sum_add(uint8_t sum[PAILLIER_BYTES], spate_string value,
                                       const struct modulus_source *moduli)
{
    uint64_t key_id = ciphertext_key_id(value), own = ciphertext_key_id(spate_bytes(sum, PAILLIER_BYTES));
    if (value.size != PAILLIER_BYTES || !key_id)
        return PAILLIER_MALFORMED;
    if (!own) {
        memcpy(sum, value.data, PAILLIER_BYTES);
        return PAILLIER_ADDED;
    }
    if (own != key_id)
        return PAILLIER_OTHER_KEY;
    spate_string modulus = moduli->find(moduli->context, key_id);
    if (modulus.size != PAILLIER_MODULUS_BYTES || (uint8_t)modulus.data[modulus.size - 1] < 128)
        return PAILLIER_UNKNOWN_KEY;
    uint64_t count, more;
    memcpy(&count, sum + KEY_ID_BYTES, sizeof count);
    memcpy(&more, value.data + KEY_ID_BYTES, sizeof more);
    if (__builtin_add_overflow(count, more, &count))
        return PAILLIER_MALFORMED;
    memcpy(sum + KEY_ID_BYTES, &count, sizeof count);
    multiply_modulo_square(sum + PAILLIER_HEAD_BYTES, value.data + PAILLIER_HEAD_BYTES, modulus.data);
    return PAILLIER_ADDED;
}
