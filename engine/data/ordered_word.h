/* Numbers as 64-bit words that sort as they do. */
#ifndef ENGINE_DATA_ORDERED_WORD_H
#define ENGINE_DATA_ORDERED_WORD_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#define SIGN_BIT (UINT64_C(1) << 63)

/* Both zeros give one word, and every NaN the highest. */
static inline uint64_t word_of_float(double value)
{
    uint64_t bits;
    value = value == 0 ? 0 : value;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? UINT64_MAX : bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

static inline double float_of_word(uint64_t word)
{
    uint64_t bits = word & SIGN_BIT ? word & ~SIGN_BIT : ~word;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint64_t word_of_int(int64_t value)
{
    return (uint64_t)value ^ SIGN_BIT;
}

static inline int64_t int_of_word(uint64_t word)
{
    return (int64_t)(word ^ SIGN_BIT);
}

#endif
