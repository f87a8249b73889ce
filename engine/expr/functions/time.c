/* Functions of times, all in UTC. */
#include <math.h>
#include <strings.h>

#include "engine/base/clock.h"
#include "engine/expr/functions/functions.h"
#include "engine/expr/utf8.h"

#define MINUTE_NS (60 * SECOND_NS)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)

enum {
    MAX_FORMAT_BYTES = 200,
    MAX_FORMATTED_BYTES = 4096,
    DAYS_FROM_MONDAY_TO_EPOCH = 3,
    THURSDAY = 3,       /* from Monday; a week belongs to the year of that day */
    MAX_MONTHS = 12000, /* more than times span */
};

/* These round down, also before 1970. */
static int64_t whole_units(int64_t time, int64_t unit)
{
    return time / unit - (time % unit < 0);
}

static int64_t within_unit(int64_t time, int64_t unit)
{
    return time % unit + (time % unit < 0 ? unit : 0);
}

static struct tm calendar_at(time_t seconds)
{
    struct tm calendar = {0};
    gmtime_r(&seconds, &calendar);
    return calendar;
}

static struct tm calendar_of(int64_t time)
{
    return calendar_at(whole_units(time, SECOND_NS));
}

static struct tm calendar_of_day(int64_t day)
{
    return calendar_at(day * (DAY_NS / SECOND_NS));
}

static int64_t days_since_monday(int64_t time)
{
    return within_unit(whole_units(time, DAY_NS) + DAYS_FROM_MONDAY_TO_EPOCH, 7);
}

#define PART_OF_TIME(name, formula)           \
    static void name(struct call *call)       \
    {                                         \
        int64_t time = int_argument(call, 0); \
        give_int(call, formula);              \
    }

PART_OF_TIME(year, calendar_of(time).tm_year + 1900)
PART_OF_TIME(month, calendar_of(time).tm_mon + 1)
PART_OF_TIME(quarter, calendar_of(time).tm_mon / 3 + 1)
PART_OF_TIME(week,
             calendar_of_day(whole_units(time, DAY_NS) - days_since_monday(time) + THURSDAY).tm_yday / 7 + 1)
PART_OF_TIME(day, calendar_of(time).tm_mday)
PART_OF_TIME(day_of_year, calendar_of(time).tm_yday + 1)
PART_OF_TIME(day_of_week, days_since_monday(time) + 1)
PART_OF_TIME(hour, within_unit(time, DAY_NS) / HOUR_NS)
PART_OF_TIME(minute, within_unit(time, HOUR_NS) / MINUTE_NS)
PART_OF_TIME(second, within_unit(time, MINUTE_NS) / SECOND_NS)
PART_OF_TIME(epoch, whole_units(time, SECOND_NS))
PART_OF_TIME(epoch_ms, whole_units(time, MILLISECOND_NS))

static void give_time(struct call *call, __int128 time)
{
    if (time < INT64_MIN || time > INT64_MAX)
        fail_row(call, "the time is out of range");
    else
        give_int(call, (int64_t)time);
}

static void give_count_as_time(struct call *call, int64_t unit)
{
    if (call->term->arguments[0]->type == SPATE_INT) {
        give_time(call, (__int128)int_argument(call, 0) * unit);
        return;
    }
    /* For today's dates a float resolves a quarter of a microsecond, so finer digits would be noise. */
    double count = float_argument(call, 0), whole = floor(count);
    if (fabs(count) < 0x1p63)
        give_time(call,
                  (__int128)whole * unit + llround((count - whole) * (double)unit / 1e3) * MICROSECOND_NS);
    else
        fail_row(call, "the time is out of range");
}

static void from_epoch(struct call *call)
{
    give_count_as_time(call, SECOND_NS);
}

static void from_epoch_ms(struct call *call)
{
    give_count_as_time(call, MILLISECOND_NS);
}

static void time_bucket(struct call *call)
{
    int64_t width = int_argument(call, 0), time = int_argument(call, 1);
    if (width <= 0)
        fail_row(call, "the width must be more than zero");
    else
        give_time(call, (__int128)time - within_unit(time, width));
}

static void add_months(struct call *call)
{
    int64_t time = int_argument(call, 0);
    struct tm from = calendar_of(time);
    /* Day 0 of a month is the last of the one before. */
    struct tm last = {.tm_year = from.tm_year,
                      .tm_mon = from.tm_mon + (int)CLAMP(int_argument(call, 1), -MAX_MONTHS, MAX_MONTHS) + 1};
    __int128 midnight = (__int128)timegm(&last) * SECOND_NS;
    give_time(call, midnight - MAX_OF(last.tm_mday - from.tm_mday, 0) * DAY_NS + within_unit(time, DAY_NS));
}

/* A fixed length, or a number of months. */
static const struct calendar_unit {
    const char *name;
    int64_t length;
    int months;
} calendar_units[] = {
    {"second", SECOND_NS, 0}, {"minute", MINUTE_NS, 0}, {"hour", HOUR_NS, 0}, {"day", DAY_NS, 0},
    {"week", 7 * DAY_NS, 0},  {"month", 0, 1},          {"quarter", 0, 3},    {"year", 0, 12},
};

static void date_trunc(struct call *call)
{
    const struct calendar_unit *unit = call->term->prepared;
    int64_t time = int_argument(call, 0);
    if (unit->months) {
        struct tm within = calendar_of(time);
        struct tm start = {
            .tm_year = within.tm_year, .tm_mon = within.tm_mon / unit->months * unit->months, .tm_mday = 1};
        give_time(call, (__int128)timegm(&start) * SECOND_NS);
    } else if (unit->length > DAY_NS) {
        give_time(call, (__int128)(whole_units(time, DAY_NS) - days_since_monday(time)) * DAY_NS);
    } else {
        give_time(call, (__int128)time - within_unit(time, unit->length));
    }
}

static struct term *build_date_trunc(struct compiler *compiler, const struct function *function,
                                     struct term_list arguments)
{
    spate_string name;
    struct term *instead;
    if (!constant_argument(compiler, function, arguments.items[0], &name, &instead))
        return instead;
    for (size_t i = 0; i < COUNT_OF(calendar_units); i++) {
        const struct calendar_unit *unit = &calendar_units[i];
        if (strlen(unit->name) == name.size && strncasecmp(unit->name, name.data, name.size) == 0)
            return build_term(compiler, function->method, function->result, TERMS(arguments.items[1]), unit);
    }
    return compile_error(compiler, "'%.*s' is not second, minute, hour, day, week, month, quarter or year",
                         EXCERPT(name));
}

static void format_time(struct call *call)
{
    char text[MAX_FORMATTED_BYTES];
    struct tm calendar = calendar_of(int_argument(call, 0));
    calendar.tm_zone = "UTC";
    /* The format is the user's on purpose, and build_with_format has checked it. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    give_text(call, (spate_string){text, strftime(text, sizeof text, call->term->prepared, &calendar)});
#pragma GCC diagnostic pop
}

static void read_time(struct call *call)
{
    spate_string given = text_argument(call, 0);
    char text[MAX_FORMATTED_BYTES];
    size_t size = MIN_OF(given.size, sizeof text - 1);
    *(char *)mempcpy(text, given.data, size) = '\0';
    struct tm parsed = {.tm_year = 70, .tm_mday = 1};
    const char *end = strptime(text, call->term->prepared, &parsed);
    struct tm midnight = {.tm_year = parsed.tm_year, .tm_mon = parsed.tm_mon, .tm_mday = parsed.tm_mday};
    int64_t seconds = timegm(&midnight) + (parsed.tm_hour * 60 + parsed.tm_min) * 60L + parsed.tm_sec;
    if (!end || (size_t)(end - text) != given.size || midnight.tm_mday != parsed.tm_mday)
        fail_row(call, "'%.*s' is not a time in that format", EXCERPT(given));
    else
        give_time(call, (__int128)(seconds - parsed.tm_gmtoff) * SECOND_NS);
}

static struct term *build_with_format(struct compiler *compiler, const struct function *function,
                                      struct term_list arguments)
{
    /* The conversions that depend on neither the machine's time zone nor its locale's date order, and for
     * reading, that strptime does not ignore. */
    const char *conversions =
        function->result == SPATE_TIME ? "aAbBdDeFHImMpRSTyYz%" : "aAbBdDeFgGHIjmMpRSTuUVwWyYzZ%";
    spate_string given;
    struct term *instead;
    if (!constant_argument(compiler, function, arguments.items[1], &given, &instead))
        return instead;
    if (given.size > MAX_FORMAT_BYTES)
        return compile_error(compiler, "the format is longer than %d bytes", MAX_FORMAT_BYTES);
    const char *format = arena_string(&compiler->expr->arena, given.data, given.size);
    for (const char *at = strchr(format, '%'); at; at = strchr(at + 2, '%')) {
        if (!at[1] || !strchr(conversions, at[1]))
            return compile_error(compiler, "in a format, %% must be followed by one of %s", conversions);
    }
    if (!strchr(format, '%'))
        return compile_error(compiler, "the format has no conversion; write one such as '%%Y-%%m-%%d'");
    return build_term(compiler, function->method, function->result, TERMS(arguments.items[0]), format);
}

static struct value now(const struct term *term, const struct frame *frame, const struct row_set *needed)
{
    (void)needed;
    spate_column *scalar = spate_column_new(term->type, 1);
    scalar->ints[0] = frame->run->now;
    return (struct value){.column = scalar, .owned = true};
}

const struct function time_functions[] = {
    {"now", "", SPATE_TIME, .method = {.evaluate = now, .varies = true}},
    {"year", "t", SPATE_INT, .method.each_row = year},
    {"month", "t", SPATE_INT, .method.each_row = month},
    {"quarter", "t", SPATE_INT, .method.each_row = quarter},
    {"week", "t", SPATE_INT, .method.each_row = week},
    {"day", "t", SPATE_INT, .method.each_row = day},
    {"hour", "t", SPATE_INT, .method.each_row = hour},
    {"minute", "t", SPATE_INT, .method.each_row = minute},
    {"second", "t", SPATE_INT, .method.each_row = second},
    {"day_of_week", "t", SPATE_INT, .method.each_row = day_of_week},
    {"day_of_year", "t", SPATE_INT, .method.each_row = day_of_year},
    {"epoch", "t", SPATE_INT, .method.each_row = epoch},
    {"epoch_ms", "t", SPATE_INT, .method.each_row = epoch_ms},
    {"from_epoch", "i", SPATE_TIME, .method.each_row = from_epoch},
    {"from_epoch", "f", SPATE_TIME, .method.each_row = from_epoch},
    {"from_epoch_ms", "i", SPATE_TIME, .method.each_row = from_epoch_ms},
    {"from_epoch_ms", "f", SPATE_TIME, .method.each_row = from_epoch_ms},
    {"time_bucket", "it", SPATE_TIME, .method.each_row = time_bucket},
    {"date_trunc", "st", SPATE_TIME, .method.each_row = date_trunc, .build = build_date_trunc},
    {"format_time", "ts", SPATE_STRING, .method.each_row = format_time, .build = build_with_format},
    {"parse_time", "ss", SPATE_TIME, .method.each_row = read_time, .build = build_with_format},
    {"add_months", "ti", SPATE_TIME, .method.each_row = add_months},
    {0},
};
