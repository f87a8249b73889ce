#include "cli/shared/asking.h"
#include "engine/named/query.h"

static int append_name(const char *text, struct buffer *name, struct error *error)
{
    struct arena arena = {0};
    struct formula call;
    int status = formula_parse(spate_text(text), NULL, &arena, &call, error);
    if (!status) {
        formula_append_name(&call, name);
        if (formula_is_stream(&call))
            tlv_append(name, TLV_KEYWORD, spate_text(KEYWORD_MANIFEST));
    }
    arena_fini(&arena);
    return status;
}

static int run(const void *options, char *const *arguments, struct error *error)
{
    struct asking asking;
    struct buffer name = {0};
    int status = asking_init(&asking, options, error);
    if (!status && !(status = append_name(arguments[0], &name, error)))
        status = asking_print(&asking, buffer_view(&name), error);
    buffer_fini(&name);
    asking_fini(&asking);
    return status;
}

static const struct flag flags[] = {ASKING_FLAGS, {0}};

const struct command call_command = {
    .name = "call",
    .arguments = "CALL",
    .summary = "Have a function computed next to its data, and print the result as JSON",
    .details =
        "  origin(stream[, seq])                    the track, moved to start at (0, 0)\n"
        "  distance(stream, from[, to])             its length in metres\n"
        "  average(stream, field, n[, seq])         the mean of each n elements\n"
        "  together(a, b, seq, metres[, seconds])   whether two tracks are that close at that moment\n"
        "  /fn/NAME(...)                            code from `spate function publish`\n"
        "Calls nest, as in 'distance(origin(/runner/ana), 0, 103)'. One that has * for an element's\n"
        "number, or leaves it out, is a stream: this prints its manifest, and `spate get` its elements.",
    .flags = flags,
    .options_size = sizeof(struct asking_options),
    .run = run,
};
