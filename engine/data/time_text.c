/* Times to and from text. */
#include <strings.h>

#include "engine/base/clock.h"
#include "engine/data/convert.h"
#include "engine/data/digits.h"

enum {
    DAY_SECONDS = 86400,
    FRACTION_DIGITS = 9,
    ERA_DAYS = 146097,         /* in 400 years */
    DAYS_BEFORE_1970 = 719468, /* from 1 March of year 0: years that start in March end with the leap day */
};

const char time_order_is_ambiguous[] = "is ambiguous: the day or the month may come first";
const char time_unit_is_ambiguous[] = "is ambiguous: it may count seconds or a smaller unit";
static const char not_a_time[] = "is not a time such as 2020-01-31T12:00:00Z";
static const char out_of_range[] = "is outside the range of times, 1677-09-22 to 2262-04-10";

struct moment {
    int year, month, day, hour, minute, second;
    int64_t fraction_ns;
    int offset_minutes;
};

struct cursor {
    const char *at, *end;
};

static inline bool take(struct cursor *cursor, char byte)
{
    bool found = cursor->at < cursor->end && *cursor->at == byte;
    cursor->at += found;
    return found;
}

static bool take_word(struct cursor *cursor, const char *word, size_t size)
{
    bool found = (size_t)(cursor->end - cursor->at) >= size && strncasecmp(cursor->at, word, size) == 0;
    cursor->at += found ? size : 0;
    return found;
}

/* Takes up to `most` digits and returns how many there were. */
static inline int take_number(struct cursor *cursor, int most, int *value)
{
    int count = 0;
    for (*value = 0; count < most && cursor->at < cursor->end && is_digit(*cursor->at); count++)
        *value = *value * 10 + (*cursor->at++ - '0');
    return count;
}

/* Digits finer than a nanosecond are dropped. */
static bool take_fraction(struct cursor *cursor, int64_t *billionths)
{
    int value, count = take_number(cursor, FRACTION_DIGITS, &value);
    *billionths = value * (int64_t)power_of_ten((size_t)(FRACTION_DIGITS - count));
    while (cursor->at < cursor->end && is_digit(*cursor->at))
        cursor->at++;
    return count > 0;
}

/* Takes one of the names, or its first three letters, and returns its number from 1, or 0. */
static int take_name(struct cursor *cursor, const char *const *names, int count)
{
    for (int i = 0; i < count; i++) {
        if (take_word(cursor, names[i], strlen(names[i])) || take_word(cursor, names[i], 3))
            return i + 1;
    }
    return 0;
}

static int take_month_name(struct cursor *cursor)
{
    static const char *const names[] = {"january",   "february", "march",    "april",
                                        "may",       "june",     "july",     "august",
                                        "september", "october",  "november", "december"};
    return take_name(cursor, names, COUNT_OF(names));
}

static void skip_weekday(struct cursor *cursor)
{
    static const char *const names[] = {"monday", "tuesday",  "wednesday", "thursday",
                                        "friday", "saturday", "sunday"};
    if (take_name(cursor, names, COUNT_OF(names))) {
        take(cursor, ',');
        take(cursor, ' ');
    }
}

/* "Apr 3, 2024" */
static bool take_date_from_month_name(struct cursor *cursor, struct moment *moment)
{
    moment->month = take_month_name(cursor);
    if (!moment->month || !take(cursor, ' ') || !take_number(cursor, 2, &moment->day))
        return false;
    take(cursor, ',');
    return take(cursor, ' ') && take_number(cursor, 4, &moment->year) == 4;
}

/* What follows the first number of "3 Apr 2024", "03/04/2024" or "3.4.2024". */
static const char *take_date_with_year_last(struct cursor *cursor, char separator, int first,
                                            enum time_format format, struct moment *moment)
{
    moment->day = first;
    moment->month = take_month_name(cursor);
    bool named = moment->month > 0;
    if ((!named && !take_number(cursor, 2, &moment->month)) || !take(cursor, separator))
        return not_a_time;
    int year_digits = take_number(cursor, 4, &moment->year);
    if (year_digits != 2 && year_digits != 4)
        return not_a_time;
    if (!named && format == TIME_MONTH_FIRST) {
        moment->day = moment->month;
        moment->month = first;
    } else if (!named && format != TIME_DAY_FIRST && (separator != '.' || year_digits == 2)) {
        /* Also 25/12/2024: to take some days of a file and refuse others would hide the problem. */
        return time_order_is_ambiguous;
    }
    if (year_digits == 2)
        moment->year += moment->year < 69 ? 2000 : 1900; /* as POSIX has it */
    return NULL;
}

static const char *take_date(struct cursor *cursor, enum time_format format, struct moment *moment)
{
    if (!is_digit(*cursor->at))
        skip_weekday(cursor);
    int first, digits = take_number(cursor, 8, &first);
    if (digits == 0)
        return take_date_from_month_name(cursor, moment) ? NULL : not_a_time;
    if (digits == 8) {
        *moment = (struct moment){.year = first / 10000, .month = first / 100 % 100, .day = first % 100};
        return NULL;
    }
    if (cursor->at == cursor->end)
        return not_a_time;
    char separator = *cursor->at++;
    if (separator != '-' && separator != '/' && separator != '.' && separator != ' ')
        return not_a_time;
    if (digits <= 2)
        return take_date_with_year_last(cursor, separator, first, format, moment);
    moment->year = first;
    bool whole = digits == 4 && take_number(cursor, 2, &moment->month) && take(cursor, separator) &&
                 take_number(cursor, 2, &moment->day);
    return whole ? NULL : not_a_time;
}

static bool take_clock(struct cursor *cursor, struct moment *moment)
{
    if (!take_number(cursor, 2, &moment->hour))
        return false;
    bool colons = take(cursor, ':');
    if (take_number(cursor, 2, &moment->minute) != 2)
        return false;
    if (colons ? !take(cursor, ':') : cursor->at == cursor->end || !is_digit(*cursor->at))
        return true;
    if (take_number(cursor, 2, &moment->second) != 2)
        return false;
    return !(take(cursor, '.') || take(cursor, ',')) || take_fraction(cursor, &moment->fraction_ns);
}

static bool take_half_of_day(struct cursor *cursor, struct moment *moment)
{
    take(cursor, ' ');
    bool afternoon = take_word(cursor, "pm", 2);
    if (!afternoon && !take_word(cursor, "am", 2))
        return true;
    bool valid = moment->hour >= 1 && moment->hour <= 12;
    moment->hour = moment->hour % 12 + (afternoon ? 12 : 0);
    take(cursor, ' ');
    return valid;
}

static bool take_zone(struct cursor *cursor, struct moment *moment)
{
    if (take_word(cursor, "z", 1))
        return true;
    if (!take_word(cursor, "utc", 3))
        take_word(cursor, "gmt", 3);
    bool west = take(cursor, '-');
    if (!west && !take(cursor, '+'))
        return true;
    int hours, minutes = 0;
    if (!take_number(cursor, 2, &hours))
        return false;
    if ((take(cursor, ':') || cursor->at < cursor->end) && take_number(cursor, 2, &minutes) != 2)
        return false;
    moment->offset_minutes = (west ? -1 : 1) * (hours * 60 + minutes);
    return hours < 24 && minutes < 60;
}

static inline bool exists(const struct moment *moment)
{
    static const uint8_t month_days[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (moment->month < 1 || moment->month > 12 || moment->day < 1 ||
        moment->day > month_days[moment->month - 1])
        return false;
    if (moment->month == 2 && moment->day == 29 && moment->year % (moment->year % 100 ? 4 : 400) != 0)
        return false;
    if (moment->hour == 24)
        return moment->minute == 0 && moment->second == 0 && moment->fraction_ns == 0;
    return moment->hour < 24 && moment->minute < 60 && moment->second <= 60; /* a leap second runs over */
}

static inline const char *narrow(__int128 time, int64_t *value)
{
    if (time < INT64_MIN || time > INT64_MAX)
        return out_of_range;
    *value = (int64_t)time;
    return NULL;
}

static inline const char *time_of_moment(const struct moment *moment, int64_t *value)
{
    if (!exists(moment))
        return "is not a date and time that exists";
    if (moment->year == 0)
        return out_of_range;
    unsigned year = (unsigned)moment->year - (moment->month <= 2);
    unsigned month = (unsigned)(moment->month <= 2 ? moment->month + 9 : moment->month - 3);
    int64_t days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5;
    days += moment->day - 1 - DAYS_BEFORE_1970;
    int64_t seconds = days * DAY_SECONDS + moment->hour * 3600 +
                      (moment->minute - moment->offset_minutes) * 60 + moment->second;
    return narrow((__int128)seconds * SECOND_NS + moment->fraction_ns, value);
}

static inline int digit_pair(const char *at, bool *valid)
{
    unsigned tens = (unsigned char)at[0] - (unsigned)'0', ones = (unsigned char)at[1] - (unsigned)'0';
    *valid &= (tens < 10) & (ones < 10);
    return (int)((tens * 10 + ones) & 0xff);
}

/* "2020-01-31T12:00:00", which nearly all times start with, read at fixed places. */
static inline bool take_usual_start(struct cursor *cursor, struct moment *moment)
{
    const char *at = cursor->at;
    if (cursor->end - at < 19 || at[4] != '-' || at[7] != '-' || (at[10] != 'T' && at[10] != ' ') ||
        at[13] != ':' || at[16] != ':')
        return false;
    bool valid = true;
    moment->year = digit_pair(at, &valid) * 100;
    moment->year += digit_pair(at + 2, &valid);
    moment->month = digit_pair(at + 5, &valid);
    moment->day = digit_pair(at + 8, &valid);
    moment->hour = digit_pair(at + 11, &valid);
    moment->minute = digit_pair(at + 14, &valid);
    moment->second = digit_pair(at + 17, &valid);
    cursor->at += 19;
    return valid && (!take(cursor, '.') || take_fraction(cursor, &moment->fraction_ns));
}

static inline bool is_usual(spate_string text, struct moment *moment)
{
    struct cursor cursor = {text.data, text.data + text.size};
    return take_usual_start(&cursor, moment) &&
           (cursor.at == cursor.end || (*cursor.at == 'Z' && cursor.at + 1 == cursor.end));
}

static const char *parse_calendar_time(spate_string text, enum time_format format, int64_t *value)
{
    struct cursor cursor = {text.data, text.data + text.size};
    struct moment moment = {0};
    const char *problem = take_date(&cursor, format, &moment);
    if (problem)
        return problem;
    if (cursor.at < cursor.end) {
        take(&cursor, ',');
        bool separated = take(&cursor, 'T') || take(&cursor, ' ') || take(&cursor, 't');
        if (!separated || !take_clock(&cursor, &moment) || !take_half_of_day(&cursor, &moment) ||
            !take_zone(&cursor, &moment) || cursor.at < cursor.end)
            return not_a_time;
    }
    return time_of_moment(&moment, value);
}

/* A number of some unit since 1970. */
struct count {
    bool negative;
    size_t digits;
    uint64_t whole;
    int64_t billionths;
};

static bool is_count(spate_string text, struct count *count)
{
    struct cursor cursor = {text.data, text.data + text.size};
    count->negative = take(&cursor, '-');
    const char *start = cursor.at;
    cursor.at = take_digits(start, cursor.end, &count->whole);
    count->digits = (size_t)(cursor.at - start);
    return count->digits > 0 && (!take(&cursor, '.') || take_fraction(&cursor, &count->billionths)) &&
           cursor.at == cursor.end;
}

static const char *time_of_count(const struct count *count, enum time_format format, int64_t *value)
{
    if (format < TIME_UNIX_SECONDS) {
        if (count->negative || count->digits < 10 || count->digits > 19 || count->digits % 3 != 1)
            return time_unit_is_ambiguous;
        format = TIME_UNIX_SECONDS + (count->digits - 10) / 3;
    }
    if (count->digits > 19)
        return out_of_range;
    int64_t unit_ns = (int64_t)power_of_ten((size_t)(TIME_UNIX_NANOSECONDS - format) * 3);
    __int128 time = (__int128)count->whole * unit_ns + count->billionths * unit_ns / SECOND_NS;
    return narrow(count->negative ? -time : time, value);
}

const char *parse_time(spate_string text, int64_t *value)
{
    return text.size ? parse_calendar_time(text, TIME_AUTO, value) : not_a_time;
}

const char *parse_time_as(spate_string text, enum time_format format, int64_t *value)
{
    if (text.size == 0)
        return not_a_time;
    struct moment moment = {0};
    if (is_usual(text, &moment))
        return time_of_moment(&moment, value);
    struct count count = {0};
    if (!is_count(text, &count))
        return parse_calendar_time(text, format, value);
    bool may_be_date = format < TIME_UNIX_SECONDS && count.digits == 8; /* 20200131 */
    if (may_be_date && !parse_calendar_time(text, format, value))
        return NULL;
    return time_of_count(&count, format, value);
}

static void put_date(char *text, int64_t days_since_1970)
{
    uint32_t days = (uint32_t)(days_since_1970 + DAYS_BEFORE_1970);
    uint32_t century = (4 * days + 3) / ERA_DAYS, day_of_century = (4 * days + 3) % ERA_DAYS / 4;
    uint32_t year = (4 * day_of_century + 3) / 1461, day_of_year = (4 * day_of_century + 3) % 1461 / 4;
    uint32_t month = (5 * day_of_year + 2) / 153;
    put_digits(text, century * 100 + year + (month >= 10), 4);
    put_digits(text + 5, month < 10 ? month + 3 : month - 9, 2);
    put_digits(text + 8, day_of_year - (153 * month + 2) / 5 + 1, 2);
    text[4] = text[7] = '-';
}

size_t format_time(char *text, int64_t value)
{
    const int64_t day_ns = DAY_SECONDS * SECOND_NS;
    int64_t rest = value % day_ns;
    put_date(text, value / day_ns - (rest < 0));
    uint64_t of_day_ns = (uint64_t)(rest < 0 ? rest + day_ns : rest);
    uint64_t seconds = of_day_ns / SECOND_NS, fraction = of_day_ns % SECOND_NS;
    text[10] = 'T';
    put_digits(text + 11, seconds / 3600, 2);
    put_digits(text + 14, seconds / 60 % 60, 2);
    put_digits(text + 17, seconds % 60, 2);
    text[13] = text[16] = ':';
    size_t size = 19;
    if (fraction) {
        text[size++] = '.';
        put_digits(text + size, fraction, FRACTION_DIGITS);
        for (size += FRACTION_DIGITS; text[size - 1] == '0';)
            size--;
    }
    text[size++] = 'Z';
    return size;
}
