/* Ints, floats and bools from text, and ints to text. */
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <strings.h>

#include "engine/base/memory.h"
#include "engine/data/convert.h"
#include "engine/data/digits.h"

enum {
    MAX_EXACT_DIGITS = 19, /* always fit 64 bits */
    MAX_EXACT_POWER = 22,  /* of ten, in a double */
    HUGE_EXPONENT = 1000000,
};

static const char not_a_float[] = "is not a float";

static bool is_word(spate_string text, const char *word)
{
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

/* Takes a sign off the text, and tells whether it was a minus. */
static inline bool take_sign(spate_string *text)
{
    if (text->size == 0 || (text->data[0] != '-' && text->data[0] != '+'))
        return false;
    text->size--;
    return *text->data++ == '-';
}

const char *parse_int(spate_string text, int64_t *value)
{
    bool negative = take_sign(&text);
    while (UNLIKELY(text.size > MAX_EXACT_DIGITS) && text.data[0] == '0')
        text.data++, text.size--;
    uint64_t magnitude = 0;
    if (text.size == 0 || take_digits(text.data, text.data + text.size, &magnitude) != text.data + text.size)
        return "is not an int";
    if (text.size > MAX_EXACT_DIGITS || magnitude > (uint64_t)INT64_MAX + negative)
        return "does not fit a 64-bit int";
    *value = (int64_t)(negative ? 0 - magnitude : magnitude);
    return NULL;
}

static locale_t plain_locale;

static void make_plain_locale(void)
{
    plain_locale = newlocale(LC_ALL_MASK, "C", NULL);
}

static double convert_with_libc(spate_string text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_plain_locale);
    struct buffer copy = {0};
    buffer_append(&copy, text.data, text.size);
    double value = strtod_l(buffer_text(&copy), NULL, plain_locale);
    buffer_fini(&copy);
    return value;
}

/* digits * 10^exponent, where that can be had with a single rounding. */
static inline bool convert_exactly(uint64_t digits, int64_t exponent, double *value)
{
    static const double powers[MAX_EXACT_POWER + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (exponent < -MAX_EXACT_POWER || exponent > MAX_EXACT_POWER)
        return false;
    if (LIKELY(digits <= UINT64_C(1) << 53)) {
        *value = exponent < 0 ? (double)digits / powers[-exponent] : (double)digits * powers[exponent];
        return true;
    }
    if (exponent > 0)
        return false;
    /* The quotient has 63 or 64 bits, so a remainder can be kept in the last one to break ties. */
    uint64_t divisor = powers_of_five[-exponent];
    int shift = 63 + __builtin_clzll(digits) - __builtin_clzll(divisor);
    uint128 dividend = (uint128)digits << shift;
    uint64_t quotient = (uint64_t)(dividend / divisor);
    quotient |= (uint128)quotient * divisor != dividend;
    *value = ldexp((double)quotient, (int)exponent - shift);
    return true;
}

static bool read_exponent(spate_string text, int64_t *exponent)
{
    bool negative = take_sign(&text);
    int64_t magnitude = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!is_digit(text.data[i]))
            return false;
        magnitude = MIN_OF(magnitude * 10 + (text.data[i] - '0'), (int64_t)HUGE_EXPONENT * HUGE_EXPONENT);
    }
    *exponent += negative ? -magnitude : magnitude;
    return text.size > 0;
}

static const char *parse_named_float(spate_string text, double *value)
{
    if (is_word(text, "nan"))
        *value = NAN;
    else if (is_word(text, "inf") || is_word(text, "infinity"))
        *value = INFINITY;
    else
        return not_a_float;
    return NULL;
}

static inline const char *parse_magnitude(spate_string text, double *value)
{
    const char *end = text.data + text.size;
    uint64_t digits = 0;
    const char *at = take_digits(text.data, end, &digits);
    int64_t count = at - text.data, exponent = 0;
    if (at < end && *at == '.') {
        const char *fraction = at + 1;
        at = take_digits(fraction, end, &digits);
        exponent = fraction - at;
        count -= exponent;
    }
    if (UNLIKELY(count == 0))
        return parse_named_float(text, value);
    if (at < end &&
        ((*at | 0x20) != 'e' || !read_exponent((spate_string){at + 1, (size_t)(end - at - 1)}, &exponent)))
        return not_a_float;
    if (LIKELY(count <= MAX_EXACT_DIGITS && convert_exactly(digits, exponent, value)))
        return NULL;
    *value = convert_with_libc(text);
    return isinf(*value) ? "is too large for a float" : NULL;
}

const char *parse_float(spate_string text, double *value)
{
    bool negative = take_sign(&text);
    double magnitude = 0;
    const char *problem = text.size ? parse_magnitude(text, &magnitude) : not_a_float;
    if (!problem)
        *value = negative ? -magnitude : magnitude;
    return problem;
}

const char *parse_bool(spate_string text, bool *value)
{
    static const char *const words[] = {"false", "true", "0", "1", "f", "t", "no", "yes", "n", "y"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (is_word(text, words[i])) {
            *value = i % 2;
            return NULL;
        }
    }
    return "is not true or false";
}

size_t format_int(char *text, int64_t value)
{
    size_t sign = value < 0;
    uint64_t magnitude = sign ? 0 - (uint64_t)value : (uint64_t)value;
    size_t count = count_digits(magnitude);
    text[0] = '-';
    put_digits(text + sign, magnitude, count);
    return sign + count;
}
