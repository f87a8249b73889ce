#include "tests/fuzz/fuzz.h"

#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <xxhash.h>

#include "engine/base/memory.h"
#include "engine/data/json.h"
#include "tests/support/decoding.h"

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* libFuzzer's own limit goes by the clock, which says little on a busy machine. SIGUSR1 ends it cleanly. */
int LLVMFuzzerInitialize(int *count, char ***arguments) /* NOLINT(readability-non-const-parameter) */
{
    (void)count, (void)arguments;
    const char *seconds = getenv("SPATE_FUZZ_SECONDS");
    if (!seconds)
        return 0;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    struct itimerspec limit = {.it_value.tv_sec = strtol(seconds, NULL, 10)};
    timer_t timer;
    REQUIRE(limit.it_value.tv_sec > 0 && timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) == 0 &&
                timer_settime(timer, 0, &limit, NULL) == 0,
            "cannot set a limit of '%s' seconds", seconds);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_one(spate_bytes(bytes, size));
    return 0;
}

void fuzz_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    abort();
}

unsigned take_choice(spate_string *input)
{
    if (input->size == 0)
        return 0;
    input->size--;
    return (unsigned char)*input->data++;
}

struct format_options choose_options(enum format format, spate_string *input)
{
    static const spate_field fields[] = {
        {"s", SPATE_STRING, NULL}, {"f", SPATE_FLOAT, NULL}, {"i", SPATE_INT, NULL},  {"t", SPATE_TIME, NULL},
        {"b", SPATE_BOOL, NULL},   {"j", SPATE_JSON, NULL},  {"y", SPATE_BYTES, NULL}};
    static const spate_schema schemas[] = {{7, fields}, {1, fields}, {2, fields}, {2, fields + 2}};
    static const int time_formats[] = {TIME_AUTO, TIME_DAY_FIRST, TIME_MONTH_FIRST, TIME_UNIX_MILLISECONDS};
    unsigned choice = take_choice(input);
    return (struct format_options){.format = format,
                                   .fields = schemas[choice & 3],
                                   .time_format = time_formats[choice >> 2 & 3],
                                   .decimal = (int)(choice >> 4 & 3) % 3,
                                   .null = choice & 128 ? "NA" : NULL};
}

static void check_rows_are_json(spate_string rows)
{
    REQUIRE(utf8_valid_prefix(rows) == rows.size, "the rows are not UTF-8:\n%s", rows.data);
    for (const char *at = rows.data, *end; (end = strchr(at, '\n')); at = end + 1)
        REQUIRE(json_is_valid((spate_string){at, (size_t)(end - at)}), "a row is not JSON:\n%s", at);
}

static char *outcome(struct decoded decoded)
{
    return string_format("%s%s%s", decoded.rows, decoded.rejected, decoded.failure);
}

void fuzz_decoder(const struct format_options *options, spate_string input)
{
    struct decoded decoded = decode_in_pieces(options, input, 0);
    check_rows_are_json(string_of(decoded.rows));
    char *whole = outcome(decoded);
    char *cut = outcome(decode_in_pieces(options, input, XXH3_64bits(input.data, input.size) | 16));
    REQUIRE(strcmp(whole, cut) == 0, "in one piece it gave\n%s\nand in several\n%s", whole, cut);
    free(whole);
    free(cut);
}
