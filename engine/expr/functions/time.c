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

static struct tm calendar_of(int64_t time)
{
    time_t seconds = whole_units(time, SECOND_NS);
    struct tm calendar = {0};
    gmtime_r(&seconds, &calendar);
    return calendar;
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
    /* The format is the user's on purpose, and build_format_time has checked it. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    give_text(call, (spate_string){text, strftime(text, sizeof text, call->term->prepared, &calendar)});
#pragma GCC diagnostic pop
}

static struct term *build_format_time(struct compiler *compiler, const struct function *function,
                                      struct term_list arguments)
{
    /* The conversions that depend on neither the machine's time zone nor its locale's date order. */
    static const char conversions[] = "aAbBdDeFgGHIjmMpRSTuUVwWyYzZ%";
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
    {"format_time", "ts", SPATE_STRING, .method.each_row = format_time, .build = build_format_time},
    {0},
};
