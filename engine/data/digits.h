/* Decimal digits, for the files that implement convert.h. */
#ifndef ENGINE_DATA_DIGITS_H
#define ENGINE_DATA_DIGITS_H

#include <string.h>

#include "engine/base/common.h"

typedef unsigned __int128 uint128;

/* All that fit 63 bits. */
static const uint64_t powers_of_five[] = {1,
                                          5,
                                          25,
                                          125,
                                          625,
                                          3125,
                                          15625,
                                          78125,
                                          390625,
                                          1953125,
                                          9765625,
                                          48828125,
                                          244140625,
                                          1220703125,
                                          6103515625,
                                          30517578125,
                                          152587890625,
                                          762939453125,
                                          3814697265625,
                                          19073486328125,
                                          95367431640625,
                                          476837158203125,
                                          2384185791015625,
                                          11920928955078125,
                                          59604644775390625,
                                          298023223876953125,
                                          1490116119384765625,
                                          7450580596923828125};

/* `exponent` is at most 19. */
static inline uint64_t power_of_ten(size_t exponent)
{
    return powers_of_five[exponent] << exponent;
}

static inline bool is_digit(char byte)
{
    return (unsigned char)(byte - '0') < 10;
}

/* Shifts a run of digits into `value`, which may wrap, and returns the end of the run. */
static inline const char *take_digits(const char *at, const char *end, uint64_t *value)
{
    uint64_t sum = *value;
    for (unsigned digit; at < end && (digit = (unsigned char)*at - (unsigned)'0') < 10; at++)
        sum = sum * 10 + digit;
    *value = sum;
    return at;
}

static inline size_t count_digits(uint64_t value)
{
    value |= 1;
    size_t estimate = (size_t)(64 - __builtin_clzll(value)) * 1233 >> 12; /* 1233 / 4096 is log10(2) */
    return estimate + (value >= power_of_ten(estimate));
}

/* Writes `value` as exactly `count` digits. */
static inline void put_digits(char *text, uint64_t value, size_t count)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    for (; count >= 2; value /= 100) {
        count -= 2;
        memcpy(text + count, pairs + value % 100 * 2, 2);
    }
    if (count)
        text[0] = (char)('0' + value);
}

#endif
