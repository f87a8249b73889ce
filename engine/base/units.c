#include "engine/base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/clock.h"

#define DIGITS "0123456789"

struct unit {
    const char *name; /* NULL ends a table */
    int64_t scale;
};

/* Largest first. */
static const struct unit duration_units[] = {
    {"d", 86400 * SECOND_NS},
    {"h", 3600 * SECOND_NS},
    {"m", 60 * SECOND_NS},
    {"s", SECOND_NS},
    {"ms", MILLISECOND_NS},
    {"us", MICROSECOND_NS},
    {"ns", 1},
    {NULL, 0},
};

static const struct unit size_units[] = {
    {"TiB", INT64_C(1) << 40},
    {"TB", INT64_C(1000000000000)},
    {"GiB", 1 << 30},
    {"GB", 1000000000},
    {"MiB", 1 << 20},
    {"MB", 1000000},
    {"KiB", 1 << 10},
    {"kB", 1000},
    {"KB", 1000},
    {"B", 1},
    {NULL, 0},
};

static const struct unit binary_units[] = {
    {"TiB", INT64_C(1) << 40}, {"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}, {"B", 1}, {NULL, 0},
};

static const char too_large[] = "is too large";

/* How many bytes at the start of `text` are a number such as 12, 1.5 or .5. */
static size_t number_size(const char *text)
{
    size_t whole = strspn(text, DIGITS);
    size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;
    return fraction ? whole + 1 + fraction : whole;
}

/* Adds number * scale, rounded down. It uses integers, because 0.3s must be exactly 300ms. */
static bool add_scaled(const char *number, size_t size, int64_t scale, int64_t *total)
{
    size_t whole_size = strspn(number, DIGITS);
    int64_t whole = 0, fraction = 0;
    for (size_t i = 0; i < whole_size; i++) {
        if (__builtin_mul_overflow(whole, 10, &whole) ||
            __builtin_add_overflow(whole, number[i] - '0', &whole))
            return false;
    }
    for (size_t i = size - 1; i > whole_size; i--)
        fraction = (fraction + (number[i] - '0') * scale) / 10;
    return !__builtin_mul_overflow(whole, scale, &whole) && !__builtin_add_overflow(*total, whole, total) &&
           !__builtin_add_overflow(*total, fraction, total);
}

/* Consumes a unit and the spaces around it. Returns its scale, or 0. */
static int64_t take_unit(const char **text, const struct unit *units)
{
    const char *name = *text + strspn(*text, " ");
    size_t size = strcspn(name, DIGITS " ");
    *text = name + size + strspn(name + size, " ");
    for (const struct unit *unit = units; unit->name; unit++) {
        if (strlen(unit->name) == size && memcmp(unit->name, name, size) == 0)
            return unit->scale;
    }
    return 0;
}

const char *parse_duration(const char *text, int64_t *duration_ns)
{
    int64_t total = 0, previous_scale = INT64_MAX;
    if (strcmp(text, "0") == 0) {
        *duration_ns = 0;
        return NULL;
    }
    do {
        const char *number = text;
        size_t size = number_size(number);
        text += size;
        int64_t scale = take_unit(&text, duration_units);
        if (size == 0 || scale == 0 || scale >= previous_scale)
            return "is not a duration such as 250ms, 2s, 5m, 1h or 1d";
        if (!add_scaled(number, size, scale, &total))
            return too_large;
        previous_scale = scale;
    } while (*text);
    *duration_ns = total;
    return NULL;
}

const char *parse_size(const char *text, int64_t *bytes)
{
    size_t size = number_size(text);
    const char *rest = text + size;
    int64_t total = 0, scale = *rest ? take_unit(&rest, size_units) : 1;
    if (size == 0 || scale == 0 || *rest || (scale == 1 && memchr(text, '.', size)))
        return "is not a size such as 512, 64KiB or 100MB";
    if (!add_scaled(text, size, scale, &total))
        return too_large;
    *bytes = total;
    return NULL;
}

static struct amount_text format_exact(int64_t amount, const struct unit *unit)
{
    struct amount_text result;
    while (amount % unit->scale != 0)
        unit++;
    snprintf(result.text, sizeof result.text, "%" PRId64 "%s", amount / unit->scale, unit->name);
    return result;
}

static struct amount_text format_rounded(int64_t amount, const struct unit *unit)
{
    struct amount_text result;
    while (unit->scale > 1 && amount / unit->scale == 0)
        unit++;
    snprintf(result.text, sizeof result.text, "%.*f%s", amount % unit->scale != 0,
             (double)amount / (double)unit->scale, unit->name);
    return result;
}

struct amount_text format_duration(int64_t duration_ns)
{
    return duration_ns ? format_exact(duration_ns, duration_units) : (struct amount_text){"0s"};
}

struct amount_text format_size(int64_t bytes)
{
    return bytes ? format_exact(bytes, size_units) : (struct amount_text){"0B"};
}

struct amount_text format_duration_rounded(int64_t duration_ns)
{
    return duration_ns ? format_rounded(duration_ns, duration_units) : (struct amount_text){"0s"};
}

struct amount_text format_size_rounded(int64_t bytes)
{
    return format_rounded(bytes, binary_units);
}
