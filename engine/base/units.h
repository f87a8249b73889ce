/* Durations and sizes as people write them: 250ms, 1.5s, 1h30m; 64KiB, 100MB. */
#ifndef ENGINE_BASE_UNITS_H
#define ENGINE_BASE_UNITS_H

#include "engine/base/common.h"

/* Each parser returns NULL, or a constant that says what is wrong and completes "'12x' ...". Neither accepts
 * a negative amount. */

/* Units: ns, us, ms, s, m, h, d. Only 0 needs none. */
const char *parse_duration(const char *text, int64_t *duration_ns) MUST_CHECK;

/* Units: B or none, kB (or KB), MB, GB, TB, KiB, MiB, GiB, TiB. */
const char *parse_size(const char *text, int64_t *bytes) MUST_CHECK;

/* Returned by value, for use as an argument: printf("%s", format_size(bytes).text). */
struct amount_text {
    char text[32];
};

/* Exact, in the largest unit that divides the amount, so the parsers read it back. */
struct amount_text format_duration(int64_t duration_ns);
struct amount_text format_size(int64_t bytes);

/* Rounded to one decimal, for reports: 1.5s, 12.3MiB. */
struct amount_text format_duration_rounded(int64_t duration_ns);
struct amount_text format_size_rounded(int64_t bytes);

#endif
