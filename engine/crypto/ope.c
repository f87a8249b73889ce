/* A digit is its bit plus a pseudorandom function of the bits before it. Those prefixes form a tree, and one
 * block of AES gives the function's values for four levels of it: 15 nodes, numbered as in a heap. */
#include "engine/crypto/ope.h"

#include "engine/crypto/cipher.h"

enum {
    GROUP_BITS = 4,
    GROUPS = 64 / GROUP_BITS,
    GROUPS_IN_HALF = GROUPS / 2,
};

static unsigned pad_at(uint64_t pads, unsigned node)
{
    return pads >> 2 * node & 3;
}

static unsigned encrypt_group(uint64_t pads, unsigned bits)
{
    unsigned path = bits | 1 << GROUP_BITS, digits = 0;
#pragma GCC unroll 4
    for (int below = GROUP_BITS - 1; below >= 0; below--)
        digits = digits << 2 | ((pad_at(pads, path >> (below + 1)) + (path >> below & 1)) & 3);
    return digits;
}

void ope_encrypt(const struct aes *aes, const uint64_t *words, uint32_t count, struct ope_digits *digits)
{
    aes_block pads[AES_BATCH];
    memset(digits, 0, count * sizeof *digits);
    for (unsigned group = 0; group < GROUPS; group++) {
        unsigned shift = 64 - GROUP_BITS * (group + 1);
        for (uint32_t i = 0; i < count; i++)
            pads[i] = (aes_block){words[i] >> shift >> GROUP_BITS, group};
        aes_encrypt(aes, pads, count);
        for (uint32_t i = 0; i < count; i++) {
            uint64_t *half = &digits[i].halves[group / GROUPS_IN_HALF];
            *half = *half << 2 * GROUP_BITS | encrypt_group(pads[i][0], words[i] >> shift & 15);
        }
    }
}

void ope_decrypt(const struct aes *aes, const struct ope_digits *digits, uint32_t count, uint64_t *words,
                 bool *is_sound)
{
    aes_block pads[AES_BATCH];
    memset(words, 0, count * sizeof *words);
    memset(is_sound, true, count * sizeof *is_sound);
    for (unsigned group = 0; group < GROUPS; group++) {
        unsigned shift = 64 - 2 * GROUP_BITS * (group % GROUPS_IN_HALF + 1);
        for (uint32_t i = 0; i < count; i++)
            pads[i] = (aes_block){words[i], group};
        aes_encrypt(aes, pads, count);
        for (uint32_t i = 0; i < count; i++) {
            unsigned sealed = (unsigned)(digits[i].halves[group / GROUPS_IN_HALF] >> shift), node = 1,
                     seen = 0;
#pragma GCC unroll 4
            for (int below = GROUP_BITS - 1; below >= 0; below--) {
                unsigned bit = (sealed >> 2 * below) - pad_at(pads[i][0], node);
                seen |= bit;
                node = node << 1 | (bit & 1);
            }
            words[i] = words[i] << GROUP_BITS | (node & 15);
            is_sound[i] &= !(seen & 2);
        }
    }
}

/* ---- Comparing ---- */

struct ope_value {
    uint64_t key_id;
    struct ope_digits digits;
};

static_assert(sizeof(struct ope_value) == OPE_BYTES, "it is the ciphertext's layout");

/* The first digits that differ share a pad, so they differ as their bits do. */
static inline int compare_values(const char *bytes, const struct ope_value *other)
{
    static const int8_t order_of_difference[] = {0, 1, OPE_INCOMPARABLE, -1};
    struct ope_value one;
    memcpy(&one, bytes, sizeof one);
    bool is_low = one.digits.halves[0] == other->digits.halves[0];
    uint64_t ours = is_low ? one.digits.halves[1] : one.digits.halves[0],
             theirs = other->digits.halves[is_low];
    unsigned shift = (63 - (unsigned)__builtin_clzll((ours ^ theirs) | 1)) & ~1U;
    int order = (int)order_of_difference[((ours >> shift) - (theirs >> shift)) & 3];
    return LIKELY(one.key_id == other->key_id) ? order : OPE_INCOMPARABLE;
}

int ope_compare(spate_string one, spate_string other)
{
    if (UNLIKELY(one.size != OPE_BYTES || other.size != OPE_BYTES))
        return OPE_INCOMPARABLE;
    struct ope_value value;
    memcpy(&value, other.data, sizeof value);
    return compare_values(one.data, &value);
}

void ope_compare_column(const spate_column *column, uint32_t rows, spate_string other, int8_t *orders)
{
    if (other.size != OPE_BYTES) {
        memset(orders, OPE_INCOMPARABLE, rows);
        return;
    }
    struct ope_value value;
    memcpy(&value, other.data, sizeof value);
    const uint32_t *offsets = column->offsets;
    const char *text = column->text;
    for (uint32_t row = 0; row < rows; row++)
        orders[row] = (int8_t)(LIKELY(offsets[row + 1] - offsets[row] == OPE_BYTES)
                                   ? compare_values(text + offsets[row], &value)
                                   : OPE_INCOMPARABLE);
}

__attribute__((flatten)) void ope_compare_columns(const spate_column *one, const spate_column *other,
                                                  uint32_t rows, int8_t *orders)
{
    for (uint32_t row = 0; row < rows; row++)
        orders[row] = (int8_t)ope_compare(spate_column_string(one, row), spate_column_string(other, row));
}
