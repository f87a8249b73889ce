/* The shortest text that reads back as the same float. */
#include <float.h>
#include <math.h>
#include <stdio.h>

#include "engine/data/convert.h"
#include "engine/data/digits.h"

enum {
    FRACTION_BITS = 52,
    EXPONENT_BIAS = 1023,
    /* Where the point may lie, counted from the first digit, before an exponent is used: as in JavaScript. */
    MIN_PLAIN_POINT = -5,
    MAX_PLAIN_POINT = 21,
};

/* digits * 10^exponent */
struct decimal {
    uint64_t digits;
    int exponent;
};

/* For 1e-9 to 1e15. Scales the float, and the ends of the interval that rounds to it, to integers of 18 or 19
 * digits, which 128 bits do exactly, and drops digits while the interval still holds a whole number. */
static struct decimal shortest_in_range(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint64_t fraction = bits & ((UINT64_C(1) << FRACTION_BITS) - 1);
    int power = (int)(bits >> FRACTION_BITS) - EXPONENT_BIAS;
    int scale = 17 - (power * 1233 >> 12);
    int shift = FRACTION_BITS + 2 - power - scale;
    uint64_t factor = powers_of_five[scale];
    uint128 middle = (uint128)((fraction | UINT64_C(1) << FRACTION_BITS) * 4) * factor;

    /* The candidates are (below, above]. The ends round to the float only if it is even. */
    bool even = fraction % 2 == 0;
    uint64_t below = (uint64_t)((middle - (fraction ? 2 * factor : factor) - even) >> shift);
    uint64_t above = (uint64_t)((middle + 2 * factor - !even) >> shift);
    size_t dropped = 0;
#pragma GCC unroll 5
    for (size_t step = 16; step > 0; step /= 2) {
        uint64_t unit = power_of_ten(step);
        if (below / unit < above / unit) {
            below /= unit;
            above /= unit;
            dropped += step;
        }
    }
    struct decimal result = {above, (int)dropped - scale};
    if (above - below > 1) {
        uint64_t digits = (uint64_t)(middle >> shift) / power_of_ten(dropped);
        uint128 unit = (uint128)power_of_ten(dropped) << shift, rest = middle - digits * unit;
        digits += 2 * rest + digits % 2 > unit;
        result.digits = CLAMP(digits, below + 1, above);
    }
    return result;
}

static bool reads_back(struct decimal decimal, double value)
{
    char text[2 * FORMATTED_BYTES];
    size_t size = format_int(text, (int64_t)decimal.digits);
    text[size++] = 'e';
    size += format_int(text + size, decimal.exponent);
    double read;
    return !parse_float((spate_string){text, size}, &read) && read == value;
}

static struct decimal round_to_digits(double value, int count)
{
    char text[FORMATTED_BYTES];
    snprintf(text, sizeof text, "%.*e", count - 1, value);
    struct decimal decimal = {0};
    const char *at = text;
    for (; *at != 'e'; at++) {
        if (is_digit(*at))
            decimal.digits = decimal.digits * 10 + (uint64_t)(*at - '0');
    }
    uint64_t magnitude = 0;
    take_digits(at + 2, at + strlen(at), &magnitude);
    decimal.exponent = (at[1] == '-' ? -(int)magnitude : (int)magnitude) - (count - 1);
    return decimal;
}

static struct decimal shortest_by_trial(double value)
{
    struct decimal decimal;
    for (int count = value < DBL_MIN ? 1 : DBL_DIG;; count++) {
        decimal = round_to_digits(value, count);
        if (reads_back(decimal, value))
            break;
        /* Above a power of two the interval is wider, and may hold the farther neighbour alone. */
        decimal.digits++;
        if (reads_back(decimal, value))
            break;
    }
    for (; decimal.digits % 10 == 0; decimal.digits /= 10)
        decimal.exponent++;
    return decimal;
}

/* Writes the digits with a point after the first `point` of them, unless that is all of them. */
static size_t put_with_point(char *text, uint64_t digits, size_t count, size_t point)
{
    put_digits(text + 1, digits, count);
    for (size_t i = 0; i < point; i++)
        text[i] = text[i + 1];
    text[point] = '.';
    return count + (point < count);
}

static size_t put_decimal(char *text, struct decimal decimal)
{
    size_t count = count_digits(decimal.digits);
    int point = (int)count + decimal.exponent;
    if (point < MIN_PLAIN_POINT || point > MAX_PLAIN_POINT) {
        size_t size = put_with_point(text, decimal.digits, count, 1);
        text[size++] = 'e';
        if (point > 0)
            text[size++] = '+';
        return size + format_int(text + size, point - 1);
    }
    if (point <= 0)
        return put_with_point(text, decimal.digits, count + (size_t)(1 - point), 1);
    if (decimal.exponent < 0)
        return put_with_point(text, decimal.digits, count, (size_t)point);
    put_digits(text, decimal.digits, count);
    memset(text + count, '0', (size_t)decimal.exponent);
    return (size_t)point;
}

static size_t put_word(char *text, const char *word)
{
    return (size_t)((char *)mempcpy(text, word, strlen(word)) - text);
}

size_t format_float(char *text, double value)
{
    if (isnan(value))
        return put_word(text, "NaN");
    size_t sign = signbit(value) ? put_word(text, "-") : 0;
    text += sign;
    value = fabs(value);
    if (value < 0x1p53 && value == (double)(int64_t)value)
        return sign + format_int(text, (int64_t)value);
    if (isinf(value))
        return sign + put_word(text, "Infinity");
    return sign + put_decimal(text, value >= 1e-9 && value < 1e15 ? shortest_in_range(value)
                                                                  : shortest_by_trial(value));
}
