#include <inttypes.h>
#include <poll.h>

#include "cli/output.h"
#include "cli/shared/asking.h"
#include "engine/base/log.h"
#include "engine/named/follower.h"
#include "engine/named/query.h"

enum {
    RETRY_MS = 500,
    PUMP_MS = 1000
};

struct options {
    struct asking_options asking;
    bool follows;
    const char *from, *join;
    int64_t count;
};

struct reader {
    struct asking *asking;
    struct follower follower;
    bool follows, is_cut_off;
    uint64_t failure_count;
    int64_t deadline_ns;
};

static void take_element(struct reader *reader, const struct answer *answer)
{
    spate_string text = buffer_view(&answer->text);
    if (answer->refusal) {
        log_line("spate: element %" PRIu64 " is left out: %.*s", reader->follower.next - 1,
                 SPATE_STRING_ARGS(text));
        reader->failure_count++;
    } else {
        printf("%.*s\n", SPATE_STRING_ARGS(text));
    }
    reader->is_cut_off = false;
    reader->deadline_ns = clock_steady_ns() + reader->asking->timeout_ns;
}

/* One who follows waits for a stream to begin, and for a node to come back. */
static int take_refusal(struct reader *reader, const struct answer *answer, struct error *error)
{
    if (!reader->follows || !refusal_may_pass(answer->refusal))
        return asking_explain(reader->asking, answer, error);
    if (!reader->is_cut_off)
        log_line("spate: %.*s; trying again", SPATE_STRING_ARGS(buffer_view(&answer->text)));
    reader->is_cut_off = true;
    poll(NULL, 0, RETRY_MS);
    return 0;
}

static int wait_for_more(struct reader *reader, struct error *error)
{
    int status = output_flush(error);
    if (!status && !reader->follows && clock_steady_ns() > reader->deadline_ns)
        return error_set(error, ERROR_FAILED, "no element came within --timeout, which is %s",
                         format_duration(reader->asking->timeout_ns).text);
    if (!status)
        consumer_pump(&reader->asking->consumer, PUMP_MS);
    return status;
}

static int read_elements(struct reader *reader, struct error *error)
{
    const struct answer *answer;
    int status = 0;
    reader->deadline_ns = clock_steady_ns() + reader->asking->timeout_ns;
    for (enum follow_event event;
         !status && (event = follower_next(&reader->follower, &answer)) != FOLLOW_END;) {
        if (event == FOLLOW_ELEMENT)
            take_element(reader, answer);
        else
            status =
                event == FOLLOW_REFUSED ? take_refusal(reader, answer, error) : wait_for_more(reader, error);
    }
    if (status || (status = output_flush(error)) || reader->failure_count == 0)
        return status;
    return error_set(error, ERROR_FAILED, "%s of the elements could not be had",
                     count_label(reader->failure_count).text);
}

static int print_stream(struct asking *asking, const struct options *options, const struct formula *stream,
                        struct error *error)
{
    struct reader *reader = memory_new(1, sizeof *reader);
    struct follower *follower = &reader->follower;
    reader->asking = asking;
    reader->follows = options->follows;
    follower->consumer = &asking->consumer;
    follower->stream = stream;
    follower->method = strcmp(options->join, "probe") == 0 ? JOIN_BY_PROBING : JOIN_BY_MANIFEST;
    follower->count = options->count ? (uint64_t)options->count : UINT64_MAX;
    follower->ends_at_latest = !options->follows;
    int status;
    if (!follow_start_parse(options->from, &follower->start, &follower->next))
        status = error_set(error, ERROR_INVALID, "--from must be start, latest or a number, not '%s'",
                           options->from);
    else if (follower->method == JOIN_BY_MANIFEST && strcmp(options->join, "manifest") != 0)
        status = error_set(error, ERROR_INVALID, "--join must be manifest or probe, not '%s'", options->join);
    else
        status = read_elements(reader, error);
    follower_fini(follower);
    free(reader);
    return status;
}

static int print_name(struct asking *asking, struct options options, spate_string name, struct error *error)
{
    struct query query;
    struct arena arena = {0};
    struct formula formula;
    query_parse(name, &query);
    bool may_be_stream = query.kind == QUERY_WHOLE || (query.kind == QUERY_ELEMENT && options.follows);
    int status;
    if (!may_be_stream || query_formula(&query, &arena, &formula, NULL) || query.code.size > 0 ||
        query.has_segment) {
        status = asking_print(asking, name, error);
    } else {
        if (query.kind == QUERY_ELEMENT)
            options.from = arena_format(&arena, "%" PRIu64, query.number);
        status = formula_make_stream(&formula, &arena, NULL)
                     ? asking_print(asking, name, error)
                     : print_stream(asking, &options, &formula, error);
    }
    arena_fini(&arena);
    return status;
}

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    const struct options *options = parsed;
    struct asking asking;
    struct buffer name = {0};
    int status = asking_init(&asking, &options->asking, error);
    if (!status && !(status = query_name_from_text(arguments[0], &name, error)))
        status = name.size > 0 ? print_name(&asking, *options, buffer_view(&name), error)
                               : error_set(error, ERROR_INVALID, "the name is empty");
    buffer_fini(&name);
    asking_fini(&asking);
    return status;
}

static const struct flag flags[] = {
    ASKING_FLAGS,
    {.name = "follow",
     .letter = 'f',
     .type = FLAG_SWITCH,
     .offset = offsetof(struct options, follows),
     .help = "Go on with each new element, however long it takes"},
    {.name = "from",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, from),
     .value = "WHERE",
     .fallback = "start",
     .help = "Begin at start, at latest, or at an element's number"},
    {.name = "count",
     .letter = 'n',
     .type = FLAG_NUMBER,
     .offset = offsetof(struct options, count),
     .value = "N",
     .minimum = 1,
     .maximum = INT64_MAX,
     .help = "End after this many elements"},
    {.name = "join",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, join),
     .value = "HOW",
     .fallback = "manifest",
     .help = "Find the latest element by manifest, or by probe"},
    {0},
};

const struct command get_command = {
    .name = "get",
    .arguments = "NAME",
    .summary = "Print the elements of a named stream, one JSON value a line",
    .details = "  /runner/ana               the elements that it has now\n"
               "  'origin(/runner/ana)'     those of a computed stream; see `spate call --help`\n"
               "  /runner/ana/seq=5         one element\n"
               "  /runner/ana/32=metadata   its manifest\n"
               "  /localhop/spate/status    the node's counters",
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = run,
};
